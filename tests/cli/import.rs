use serde_json::json;

use crate::support::*;

#[test]
fn every_form_of_a_file_gives_the_same_project() {
    let crd = yaml_documents(&awkward_crd()).remove(0);
    let mut other = crd.clone();
    other["spec"]["names"] = json!({"kind": "Other", "plural": "others"});
    let import = |text: &str, flags: &str| {
        let project = Project::init("forms", "");
        let mut opgen = project.command(env!("CARGO_BIN_EXE_opgen"));
        local::output_of(
            opgen.args(format!("create api --from-crd - {flags}").split_whitespace()),
            text,
        )
        .unwrap();
        project.files()
    };
    let clean = import(&awkward_crd(), "");
    assert_has(
        &clean["opgen.toml"],
        &[
            "group = \"odd.example.org\"",
            "allow = [\"unconverted-versions\"]",
        ],
    );
    assert!(
        clean
            == import(
                &format!("\u{feff}---\n# a note\n---\n{}---\n", awkward_crd())
                    .replace('\n', "\r\n"),
                ""
            )
    );
    assert!(clean == import(&crd.to_string(), ""));
    assert!(
        clean
            == import(
                &json!({"kind": "List", "items": [other, crd]}).to_string(),
                "--kind Oddity"
            )
    );
}

#[test]
fn what_cannot_be_imported_is_said() {
    let project = Project::init("unimportable", "");
    let both = format!(
        "{}---\n{}",
        awkward_crd(),
        awkward_crd()
            .replace("Oddity", "Other")
            .replace("oddities", "others")
    );
    for (text, flags, part) in [
        (both.clone(), "", "several CRDs"),
        (both, "--kind Third", "no such CRD"),
        (
            awkward_crd().replace("storage: false", "storage: true"),
            "",
            "exactly one storage version",
        ),
        (
            awkward_crd().replace("group: odd.example.org", "group: ../up"),
            "",
            "not a valid group",
        ),
        (
            awkward_crd().replace("maxLength: 20", "maxLength: \"20\""),
            "",
            "invalid type: string \"20\"",
        ),
        (
            format!("{{{{- if .Values.crds }}}}\n{}", awkward_crd()),
            "",
            "Helm template",
        ),
    ] {
        project.write("crd.yaml", &text);
        project.refuses(&format!("create api --from-crd crd.yaml {flags}"), &[part]);
    }
    project.write(
        "crd.yaml",
        &awkward_crd().replace(
            "empty: {type: object}",
            "empty: {type: object, patternProperties: {a: {}}}",
        ),
    );
    let imported = project.opgen("create api --from-crd crd.yaml").ok();
    assert_has(
        imported.stderr,
        &["v1 .spec.empty: a v1 CRD cannot have `patternProperties`"],
    );
    project.refuses("create api --from-crd crd.yaml", &["already exists"]);
}

#[test]
fn an_opgen_project_is_replayed() {
    let old = Project::init(
        "replayed",
        "--domain example.org --kind MyApp --image redis:7",
    );
    for command in [
        "api --kind MyApp --version v2",
        "webhook --kind MyApp --defaulting --conversion --spoke v1",
        "api --group zoo --kind Zone --namespaced=false --template blank --controller=false",
        "api --group core --kind ConfigMap --resource=false",
    ] {
        old.opgen(&format!("create {command}")).ok();
    }
    let new = Project::init(
        "replayed",
        &format!("--from {}/opgen.toml", old.root.display()),
    );
    let replay = format!("init --from {}/opgen.toml", old.root.display());
    let files = [&old, &new].map(Project::files);
    old.replace(
        "src/api/apps/v1/my_app.rs",
        "pub port:",
        "pub colour: u8, pub port:",
    );
    let notes = Project::empty("replayed").opgen(&replay).ok().stderr;
    assert_has(&notes, &["left to port", "src/api/apps/v1/my_app.rs"]);
    assert_lacks(&notes, &["src/api/zoo"]);

    let [old, new] = files;
    // Registrations are made in another order.
    let differing = old
        .keys()
        .chain(new.keys())
        .filter(|it| old.get(*it) != new.get(*it) && *it != "src/lib.rs");
    assert_eq!(Vec::from_iter(differing), [""; 0]);
}

#[test]
fn a_status_that_is_no_object_is_reported() {
    let mut crd = yaml_documents(&awkward_crd()).remove(0);
    let status = json!({"type": "array", "items": {"type": "string"}});
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["status"] = status;
    let project = Project::init("listed-status", "");
    project.write("crd.json", &crd.to_string());
    let imported = project.opgen("create api --from-crd crd.json").ok();
    assert_has(imported.stderr, &["v1 .status: its type"]);
}
