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
    old.write("../crd.yaml", &awkward_crd());
    for command in [
        "api --kind MyApp --version v2",
        "webhook --kind MyApp --defaulting --conversion --spoke v1",
        "api --group zoo --kind Zone --namespaced=false --template blank --controller=false",
        "api --group core --kind ConfigMap --resource=false",
        "api --external --controller --from-crd ../crd.yaml",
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

const FIXTURE: &str = "config/fixtures/odd.example.org_oddities.yaml";
const IMPORT: &str = "create api --from-crd ../crd.json";

/// With a CRD beside it as `kubectl get` would print it.
fn borrower() -> (Project, serde_json::Value) {
    let project = Project::init("borrower", "");
    let crd = yaml_documents(&awkward_crd()).remove(0);
    let mut live = crd.clone();
    live["metadata"]["resourceVersion"] = json!("7");
    live["status"] = json!({"storedVersions": ["v1"]});
    let webhook = json!({"clientConfig": {"service": {"namespace": "a", "name": "b"}}});
    live["spec"]["conversion"] = json!({"strategy": "Webhook", "webhook": webhook});
    project.write("../crd.json", &live.to_string());
    (project, crd)
}

#[test]
fn an_external_crd_is_a_fixture_for_as_long_as_it_is_external() {
    let (project, crd) = borrower();
    let holders = || {
        let mut files = project.files();
        files.retain(|_, text| text.contains("name: oddities.odd.example.org"));
        Vec::from_iter(files.into_keys())
    };
    let planned = project
        .opgen(&format!("{IMPORT} --external --dry-run"))
        .ok();
    assert_has(planned.stdout, &[FIXTURE]);
    assert_eq!(holders(), [""; 0]);

    project.opgen(&format!("{IMPORT} --external")).ok();
    assert_eq!(holders(), [FIXTURE]);
    let written = project.read(FIXTURE);
    assert_eq!(yaml_documents(&written)[0]["spec"], crd["spec"]);
    assert_lacks(&written, &["resourceVersion", "storedVersions"]);

    project.write(FIXTURE, &format!("{written}# Mine.\n"));
    project.opgen("upgrade --allow-dirty").ok();
    assert_has(project.read(FIXTURE), &["# Mine."]);
    project.opgen(&format!("{IMPORT} --external --force")).ok();
    assert_eq!(project.read(FIXTURE), written);

    project
        .opgen(&format!("{IMPORT} --force --controller=false"))
        .ok();
    assert!(!holders().is_empty() && !project.root.join(FIXTURE).exists());
    project.opgen(&format!("{IMPORT} --external --force")).ok();
    assert_eq!(holders(), [FIXTURE]);
    assert_lacks(project.read("src/lib.rs"), &["Oddity"]);

    project
        .opgen("delete api --kind Oddity --version v1alpha1")
        .ok();
    assert_eq!(holders(), [FIXTURE]);
    project.write(FIXTURE, &format!("{written}# Mine.\n"));
    let deleted = project.opgen("delete api --kind Oddity").ok();
    assert_has(deleted.stderr, &["were kept", FIXTURE]);
    assert_eq!(holders(), [FIXTURE]);
}

#[test]
fn a_fixture_of_the_authors_is_neither_doubled_nor_deleted() {
    let (project, _) = borrower();
    project.write("config/fixtures/theirs/all.yaml", &awkward_crd());
    let before = project.files();
    let imported = project.opgen(&format!("{IMPORT} --external")).ok();
    assert_has(imported.stderr, &["theirs/all.yaml has this CRD already"]);
    assert!(!project.root.join(FIXTURE).exists());
    project.opgen("delete api --kind Oddity --force").ok();
    assert_same_files(&project.files(), &before, "delete");

    let owned = project.opgen(IMPORT).ok();
    assert_has(
        owned.stderr,
        &["take it out of config/fixtures/theirs/all.yaml"],
    );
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
