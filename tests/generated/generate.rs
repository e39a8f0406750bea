use serde_json::{Value, json};

use crate::support::*;

const CONTROLLER: &str = "src/controllers/my_app.rs";
const TYPES: &str = "src/api/apps/v1/my_app.rs";
const CRD: &str = "config/crd/bases/apps.example.com_myapps.yaml";

fn rules(project: &Project) -> Vec<Value> {
    items(&yaml_documents(&project.read("config/rbac/role.yaml"))[0]["rules"]).to_vec()
}

fn add_field(project: &Project, field: &str) {
    project.replace(
        TYPES,
        "pub port: i32,",
        &format!("pub port: i32,\n    {field},"),
    );
}

#[test]
fn a_parameter_adds_exactly_its_rule_and_create_keeps_it() {
    let project = Project::init("one-rule", "--kind MyApp");
    let before = rules(&project);
    let parameter = "_secrets: opgen_runtime::Reads<k8s_openapi::api::core::v1::Secret>";
    project.replace(
        CONTROLLER,
        "services: Owns<Service>,",
        &format!("services: Owns<Service>, {parameter},"),
    );
    add_field(&project, "pub colour: Option<String>");

    let untouched = project.files();
    project
        .opgen("gen --check")
        .failed(&["out of date", "config/rbac/role.yaml", "+  - secrets"]);
    assert_has(
        project.opgen("gen --dry-run").ok().stdout,
        &["+  - secrets"],
    );
    assert!(project.files() == untouched);

    project.opgen("gen").ok();
    let secrets = json!({"apiGroups": [""], "resources": ["secrets"], "verbs": ["get"]});
    assert_eq!(rules(&project), [vec![secrets.clone()], before].concat());

    project.opgen("create api --kind Other").ok();
    assert!(rules(&project).contains(&secrets));
    assert_has(project.read(CRD), &["colour:"]);
    assert_has(project.opgen("gen").ok().stderr, &["Fresh"]);
    project.opgen("gen --check").ok();
}

#[test]
fn gen_builds_only_when_an_input_has_changed() {
    let project = Project::init("inputs", "--kind MyApp");
    let without_cargo = || {
        let mut opgen = project.command(env!("CARGO_BIN_EXE_opgen"));
        Outcome::of(opgen.env("PATH", "").arg("gen"))
    };
    std::fs::remove_file(project.root.join(CRD)).unwrap();
    without_cargo().ok();
    assert_has(project.read(CRD), &["myapps"]);

    project.write("help text.txt", "First words");
    add_field(
        &project,
        "#[doc = include_str!(\"../../../../help text.txt\")] pub extra: Option<u16>",
    );
    without_cargo().failed(&["cannot run cargo"]);
    assert_has(
        project.opgen("create api --kind Other").ok().stderr,
        &["run `opgen gen`"],
    );
    assert_has(project.opgen("gen").ok().stderr, &["Compiling inputs"]);
    without_cargo().ok();

    project.write("help text.txt", "Second words");
    project.opgen("gen").ok();
    assert_has(project.read(CRD), &["Second words"]);

    project.write("build.rs", "fn main() {}\n");
    project.opgen("gen").ok();
    without_cargo().failed(&["cannot run cargo"]);
}

#[test]
fn faults_in_the_code_pass_through_and_nothing_is_written() {
    let project = Project::init("faulty", "--kind MyApp");
    add_field(&project, "pub size: Missing");
    project.refuses(
        "gen",
        &[
            "error[E0425]",
            "src/api/apps/v1/my_app.rs:",
            "nothing was written",
        ],
    );

    project.replace(TYPES, "Missing", "Store");
    let store = "#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]\n#[serde(tag = \"driver\")]\n\
                 pub enum Store { Disk { path: String }, Cloud { bucket: String } }\n";
    project.write(TYPES, &(project.read(TYPES) + store));
    project.refuses(
        "gen",
        &["error[schema-shape]", "serde(tag)", "pub size: Store"],
    );

    project.replace(
        CONTROLLER,
        "services: Owns<Service>,",
        "services: Owns<Service>, _: String,",
    );
    project.refuses(
        "gen",
        &[
            "String` cannot be a reconciler's parameter",
            "`opgen_runtime::Param` lists the types",
        ],
    );
    project.replace(CONTROLLER, "_: String", "_: opgen_runtime::State<u8>");
    project.refuses("gen", &["State<u8>", "Operator::state"]);
}

#[test]
fn a_namesake_in_a_shared_target_folder_is_never_described() {
    let older = Project::init("namesake", "--kind Older");
    let newer = Project::init("namesake", "--kind Newer");
    newer.opgen("gen --check").ok();
    older.opgen("gen --check").ok();
}

#[test]
fn a_hand_edit_to_a_generated_file_stops_gen() {
    let project = Project::init("hand-edit", "--kind MyApp");
    let role = project.read("config/rbac/role.yaml");
    project.replace(
        "config/rbac/role.yaml",
        "- services",
        "- services\n  - secrets",
    );
    for command in ["gen", "create api --kind Other"] {
        project.refuses(
            command,
            &["config/rbac/role.yaml", "Controller::rule", "--force"],
        );
    }
    project.opgen("gen --force").ok();
    assert_eq!(project.read("config/rbac/role.yaml"), role);
}

#[test]
fn the_crd_of_an_unregistered_kind_is_removed() {
    let project = Project::init("unregistered", "--kind MyApp --controller=false");
    project.replace("src/lib.rs", ".crd::<api::apps::v1::my_app::MyApp>()", "");
    project.opgen("gen").ok();
    assert!(
        !project
            .files()
            .keys()
            .any(|path| path.ends_with("myapps.yaml"))
    );
}

#[test]
fn gen_keeps_what_former_finalizers_need_until_they_are_retired() {
    let project = Project::init("former-finalizers", "--kind MyApp");
    let controller = "src/controllers/my_app.rs";
    let (scaffold, plain_role) = (
        project.read(controller),
        project.read("config/rbac/role.yaml"),
    );
    let parameter = "_: opgen_runtime::Manages<k8s_openapi::api::core::v1::Secret>";
    let cleanup = format!(".cleanup(|_: Arc<MyApp>, {parameter}| async {{ Ok(()) }})");
    project.replace(
        controller,
        "Controller::typed(reconcile)",
        &format!("Controller::typed(reconcile){cleanup}"),
    );
    project.opgen("gen").ok();

    project.write(controller, &scaffold);
    assert_has(
        project.opgen("gen").ok().stderr,
        &["opgen gen --retire-finalizers MyApp"],
    );
    let role = yaml_documents(&project.read("config/rbac/role.yaml")).remove(0);
    let verbs = |resource: &str| {
        let mut rules = items(&role["rules"]).iter();
        let rule = rules.find(|rule| items(&rule["resources"]).contains(&resource.into()));
        rule.unwrap()["verbs"].to_string()
    };
    assert_eq!(verbs("myapps"), r#"["get","list","patch","watch"]"#);
    assert_eq!(verbs("secrets"), r#"["delete","get","list","patch"]"#);
    project.opgen("gen --check").ok();

    project
        .opgen("gen --retire-finalizers Other")
        .failed(&["Other has no controller", "MyApp"]);
    project.opgen("gen --retire-finalizers MyApp").ok();
    assert_eq!(project.read("config/rbac/role.yaml"), plain_role);
}
