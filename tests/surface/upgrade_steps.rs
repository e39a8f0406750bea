//! What `opgen upgrade` tells the author of a released project.

use crate::{releases::Release, support::*};

const OF_0_2_0: &str = "steps for 0.2.0";
const OF_0_3_0: &str = "steps for 0.3.0";

fn project_of(version: &str) -> Project {
    let mut releases = Release::all().into_iter();
    let release = releases.find(|release| release.version == version);
    release.unwrap().project()
}

#[test]
fn an_upgrade_prints_the_steps_of_each_later_release_once() {
    let oldest = project_of("0.1.0");
    for command in ["upgrade --dry-run", "upgrade"] {
        let printed = oldest.opgen(command).ok().stderr;
        assert_has(&printed, &[OF_0_2_0, "Deploy at a quiet time", OF_0_3_0]);
        assert_lacks(&printed, &["<!--"]);
    }
    assert_lacks(oldest.opgen("upgrade").ok().stderr, &["steps for"]);

    let printed = project_of("0.2.0").opgen("upgrade").ok().stderr;
    assert_has(&printed, &[OF_0_3_0]);
    assert_lacks(&printed, &[OF_0_2_0]);
}

#[test]
fn an_upgrade_leaves_out_the_steps_that_do_not_apply() {
    let project = project_of("0.1.0");
    // The steps are chosen by the recorded description, so this stands for an operator without webhooks.
    let record = ".opgen/description.json";
    let mut description: serde_json::Value = project.read(record).parse().unwrap();
    description["webhooks"] = serde_json::json!([]);
    project.write(record, &description.to_string());
    std::fs::remove_dir_all(project.root.join(".github")).unwrap();
    let printed = project.opgen("upgrade").ok().stderr;
    assert_has(&printed, &["Sync once with Argo CD"]);
    assert_lacks(printed, &[OF_0_2_0, "OPGEN_GIT_URL"]);
}

#[test]
fn the_workflow_pins_this_opgen_after_an_init_or_an_upgrade() {
    let pin = format!("--tag v{} opgen", env!("CARGO_PKG_VERSION"));
    let older_pin = Project::init("pinned", "");
    older_pin.age(".github/workflows/ci.yml", &pin, "--tag v0.0.1 opgen");
    let upgraded = Release::all().into_iter().map(|release| release.project());
    let upgraded = upgraded.chain([older_pin]).inspect(|project| {
        project.opgen("upgrade").ok();
    });
    for project in upgraded.chain([Project::init("new", "")]) {
        let workflow = project.read(".github/workflows/ci.yml");
        assert_eq!(workflow.matches("cargo install").count(), 2);
        assert_eq!(workflow.matches(&pin).count(), 2, "{workflow}");
    }
}

#[test]
fn an_upgrade_takes_away_the_powers_that_a_released_install_had() {
    let project = project_of("0.2.0");
    let printed = project.opgen("upgrade").ok().stderr;
    assert_has(printed, &["ValidatingAdmissionPolicies", "local-config"]);
    let chart = "charts/released-operator";
    for (path, correction) in [
        ("config/manager/admission_policies.yaml", "caBundle"),
        ("config/manager/webhooks.yaml", "labelled.default.v1.pods"),
        ("config/crd/kustomization.yaml", "Prune=false"),
        (&format!("{chart}/files/bundle.yaml"), "is-the-operator"),
        (&format!("{chart}/templates/crds.yaml"), "Prune=false"),
        ("Makefile", "delete-objects: sole-install"),
    ] {
        assert_has(project.read(path), &[correction]);
    }
}
