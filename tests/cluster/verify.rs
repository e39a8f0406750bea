//! `opgen verify` on what real operators do. tests/explore has the long runs.

use crate::support::{verifying::*, *};

#[test]
fn the_checks_know_what_the_author_asked_for_and_can_be_chosen_or_waived() {
    let project = Project::init("deliberate", "--kind Thing --template blank");
    project.overlay("deliberate");
    let run = verify(&project, "none", "").passes();
    assert_eq!(run.named("passed").split(' ').count(), 7, "{run}");
    let left_out = run.evidence("untested");
    assert_has(left_out, &["Job default/kept: it is meant to run once"]);

    let run = verify(&project, "no-login", "--only status,deletes --timeout=6").fails("deletes");
    assert_eq!(run.named("passed"), "status");
    assert_has(
        run.evidence("deletes"),
        &["there is no login to clean up with"],
    );

    let waiver = "\n[[verify.waive]]\ncheck = \"deletes\"\nreason = \"It needs a real login.\"\n";
    let settings = project.read("opgen.toml");
    project.write("opgen.toml", &format!("{settings}{waiver}"));
    let run = verify(&project, "none", "--skip settles,repairs,recovers").passes();
    assert_eq!(run.named("passed"), "converges status permitted");
    assert_eq!(run.named("waived"), "deletes");
    assert_eq!(run.evidence("deletes"), "It needs a real login.\n");

    let values = "\n[verify.values]\n\"Thing.spec.nothing\" = []\n";
    project.write("opgen.toml", &format!("{settings}{values}"));
    let refusal = ["\"Thing.spec.nothing\", which is no field", "did you mean"];
    project.opgen("verify --explore").failed(&refusal);
    for misuse in ["--only edits", "--only upgrades", "--seed 1", "--skip none"] {
        assert_eq!(project.opgen(&format!("verify {misuse}")).code, Some(2));
    }
}

#[test]
fn a_finding_is_shrunk_and_its_command_replays_it() {
    let project = zoo("small-zoo");
    let fields = [
        "image", "tier", "ports", "queues", "settings", "metrics", "comment", "replicas",
    ];
    let fixed = fields
        .map(|it| format!("\"Shop.spec.{it}\" = []\n"))
        .concat();
    let settings = format!("{}\n[verify.values]\n{fixed}", project.read("opgen.toml"));
    project.write("opgen.toml", &settings);
    let explore = "--explore --fail-fast --jobs 2 --budget 600 --only edits";
    let run = verify(&project, "keeps-removed-field", explore).fails("edits");
    let finding = run.findings()[0].1;
    assert_eq!(finding["field"], "Shop.spec.title");
    let evidence = finding["evidence"].to_string();
    assert_has(evidence, &["ConfigMap corner-settings has", "/data/title"]);
    let steps = yaml_documents(finding["yaml"].as_str().unwrap());
    let titles = Vec::from_iter(steps.iter().map(|it| it["spec"]["title"].as_str()));
    assert_eq!(titles, [Some("Corner"), None]);

    let replay = finding["replay"].as_str().unwrap();
    let replay = replay.strip_prefix("opgen verify").unwrap();
    verify(&project, "keeps-removed-field", replay).fails("edits");
    assert_has(
        verify(&project, "none", replay).passes().named("passed"),
        &["edits"],
    );
}
