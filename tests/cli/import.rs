use serde_json::json;

use crate::support::*;

fn awkward() -> String {
    std::fs::read_to_string(repository().join("tests/fixtures/awkward-crd.yaml")).unwrap()
}

#[test]
fn every_form_of_a_file_gives_the_same_project() {
    let crd = yaml_documents(&awkward()).remove(0);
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
    let clean = import(&awkward(), "");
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
                &format!("\u{feff}---\n# a note\n---\n{}---\n", awkward()).replace('\n', "\r\n"),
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
        awkward(),
        awkward()
            .replace("Oddity", "Other")
            .replace("oddities", "others")
    );
    for (text, flags, part) in [
        (both.clone(), "", "several CRDs"),
        (both, "--kind Third", "no such CRD"),
        (
            awkward().replace("storage: false", "storage: true"),
            "",
            "exactly one storage version",
        ),
        (
            awkward().replace("group: odd.example.org", "group: ../up"),
            "",
            "not a valid group",
        ),
        (
            awkward().replace("maxLength: 20", "maxLength: \"20\""),
            "",
            "invalid type: string \"20\"",
        ),
        (
            format!("{{{{- if .Values.crds }}}}\n{}", awkward()),
            "",
            "Helm template",
        ),
    ] {
        project.write("crd.yaml", &text);
        project.refuses(&format!("create api --from-crd crd.yaml {flags}"), &[part]);
    }
    project.write(
        "crd.yaml",
        &awkward().replace(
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
fn a_kubebuilder_project_is_replayed_with_its_crds_and_samples() {
    let old = Project::empty("go");
    let (crd, sample) = awkward()
        .split_once("---\n")
        .map(|(a, b)| (a.to_owned(), b.to_owned()))
        .unwrap();
    old.write("config/crd/bases/odd.yaml", &crd);
    old.write("config/samples/odd_v1_oddity.yaml", &sample);
    old.write("config/crd/bases/.gitkeep", "");
    old.write(
        "config/crd/bases/kustomization.yaml",
        "resources: [odd.yaml]",
    );
    let more_samples = [
        "config/samples/a/it.yaml",
        "config/samples/b/it.yaml",
        "config/samples/it.yml",
    ];
    more_samples.iter().for_each(|it| old.write(it, &sample));
    old.write(
        "config/samples/odd_v1_lost.yaml",
        "apiVersion: odd.example.org/v1\nkind: Lost\nspec:\n  # Add fields here\n",
    );
    old.write("internal/controller/oddity_controller.go", "");
    let resource = |more: &str| {
        format!("- {{domain: example.org, group: odd, api: {{namespaced: true}}, {more}}}\n")
    };
    let resources = [
        resource("kind: Oddity, version: v1, controller: true, webhooks: {validation: true, conversion: true, spoke: [v1alpha1]}"),
        resource("kind: Oddity, version: v1alpha1, webhooks: {conversion: true}"),
        resource("kind: Lost, version: v1, controller: true"),
        "- {core: true, group: core, domain: k8s.io, kind: Pod, version: v1, webhooks: {defaulting: true}}\n".to_owned(),
        "- {external: true, group: cert-manager, domain: io, kind: Certificate, version: v1, controller: true}\n".to_owned(),
    ];
    old.write(
        "PROJECT",
        &format!(
            "domain: example.org\nprojectName: go\nversion: \"3\"\nresources:\n{}",
            resources.concat()
        ),
    );

    let new = Project::empty("ported");
    new.refuses("init --from ../nothing", &["there is no file"]);
    let started = new
        .opgen(&format!("init --from {}/PROJECT", old.root.display()))
        .ok();
    assert_has(
        started.stderr,
        &[
            "oddity_controller.go",
            "the fields of Lost",
            "Certificate of cert-manager.io",
        ],
    );
    assert_eq!(new.read("config/samples/odd_v1_oddity.yaml"), sample);
    assert_has(
        new.read("config/samples/odd_v1_lost.yaml"),
        &["lost-sample"],
    );
    assert_eq!(more_samples.map(|it| new.read(it)), [&*sample; 3]);
    new.backdate_runtime();
    new.opgen("gen").ok();
    assert_has(
        new.read("config/manager/webhooks.yaml"),
        &["/validate-odd-example-org-v1-oddity", "/mutate--v1-pod"],
    );
    assert_has(
        new.read("config/crd/bases/odd.example.org_oddities.yaml"),
        &["strategy: Webhook"],
    );
}

#[test]
fn a_status_that_is_no_object_is_reported() {
    let mut crd = yaml_documents(&awkward()).remove(0);
    let status = json!({"type": "array", "items": {"type": "string"}});
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["status"] = status;
    let project = Project::init("listed-status", "");
    project.write("crd.json", &crd.to_string());
    let imported = project.opgen("create api --from-crd crd.json").ok();
    assert_has(imported.stderr, &["v1 .status: its type"]);
}
