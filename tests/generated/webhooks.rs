use crate::support::*;

const V1: &str = "src/api/apps/v1/my_app.rs";
const V2: &str = "src/api/apps/v2/my_app.rs";

#[test]
fn scaffolded_webhooks_and_versions_compile_and_survive_gen() {
    let project = Project::init("hooked", "--kind MyApp");
    project
        .opgen("create webhook --kind MyApp --defaulting")
        .ok();
    let defaulter = "src/webhooks/my_app/defaulting.rs";
    project.replace(defaulter, "\"true\"", "\"edited\"");
    let edited = project.read(defaulter);
    for command in [
        "webhook --kind MyApp --programmatic-validation",
        "webhook --group core --kind Pod --defaulting --programmatic-validation",
        "api --group core --kind Pod --resource=false",
        "api --kind MyApp --version v1beta1",
        "api --kind MyApp --version v2",
        "webhook --kind MyApp --version v2 --conversion --spoke v1,v1beta1",
        "api --group other --kind MyApp --template blank --namespaced=false",
        "api --kind MyApp --version v2",
        "webhook --group other --kind MyApp --defaulting --conversion --spoke v1",
    ] {
        project.opgen(&format!("create {command}")).ok();
    }
    assert_eq!(project.read(defaulter), edited);
    project.opgen("gen --check").ok();
    project.lint();
    assert_has(
        project.run("cargo", "test --lib").ok().stdout,
        &["6 passed"],
    );

    let crd =
        yaml_documents(&project.read("config/crd/bases/apps.example.com_myapps.yaml")).remove(0);
    let stored = items(&crd["spec"]["versions"])
        .iter()
        .map(|it| it["storage"] == true);
    assert_eq!(Vec::from_iter(stored), [true, false, false]);
    assert_eq!(
        project.read("src/lib.rs").matches(".controller(").count(),
        3
    );

    project.replace(
        "src/webhooks/my_app/conversion_v1.rs",
        "from.spec.port",
        "1",
    );
    project
        .run("cargo", "test --lib")
        .failed(&["the_sample_survives_a_round_trip ... FAILED"]);
    let created = project
        .opgen("create api --group apps --kind MyApp --version v3")
        .ok();
    assert_has(created.stderr, &["does not cover v3"]);
    project.refuses("gen", &["--version v2 --spoke v3"]);
}

#[test]
fn versions_that_differ_need_a_conversion_or_an_allowance() {
    let project = Project::init("differing", "--kind MyApp");
    project.replace(
        V1,
        "pub port: i32,",
        "pub port: i32,\n    pub mine: Option<bool>,",
    );
    project.opgen("gen").ok();
    project.opgen("create api --kind MyApp --version v2").ok();
    project.opgen("gen --check").ok();
    project.replace(V2, "How many pods to run", "Other words");
    project.opgen("gen").ok();

    project.replace(V2, "pub mine", "pub renamed");
    project.refuses(
        "gen",
        &[
            "different schemas in v1 and v2",
            "--conversion",
            "unconverted-versions",
        ],
    );
    project.replace(
        "opgen.toml",
        "name =",
        "allow = [\"unconverted-versions\"]\nname =",
    );
    project.opgen("gen").ok();
    project
        .opgen("create webhook --kind MyApp --conversion --spoke v1")
        .ok();
    project.opgen("gen --check").ok();

    project.replace(V2, "storage = false", "served = false");
    project.refuses("gen", &["more than one version", "storage = false"]);
}
