//! Imported kinds that are compiled apart from the operator.

use crate::support::*;

const CONTROLLER: &str = "src/controllers/my_app.rs";

#[test]
fn a_reconciler_owns_them_and_an_edit_to_it_does_not_compile_them_again() {
    let project = Project::init("compiled-apart", "--kind MyApp");
    for crd in ["awkward-crd.yaml", "crds/ferries.yaml"].map(fixture) {
        let flags = format!("--from-crd {} --external --separate-crate", crd.display());
        project.opgen(&format!("create api {flags}")).ok();
    }
    let ferries = "_ferries: Owns<crate::api::harbour_example_org::v1::ferry::Ferry>,";
    project.replace(
        CONTROLLER,
        "services: Owns",
        &format!("{ferries}\n    services: Owns"),
    );
    project.opgen("gen").ok();
    assert_has(project.read("config/rbac/role.yaml"), &["- ferries"]);
    project.lint();

    let compiled_after = |path, old, new| {
        project.replace(path, old, new);
        let mut build = project.command("cargo");
        Outcome::of(
            build
                .args(["build", "--locked"])
                .env("CARGO_TERM_QUIET", "false"),
        )
        .ok()
        .stderr
    };
    let compiled = compiled_after(CONTROLLER, "svc.cluster", "svc.other");
    assert_has(&compiled, &["Compiling compiled-apart v"]);
    assert_lacks(compiled, &["Compiling compiled-apart-imported"]);
    let types = "src/api/harbour_example_org/v1/ferry.rs";
    let compiled = compiled_after(types, "//! Imported", "//! Once imported");
    assert_has(compiled, &["Compiling compiled-apart-imported"]);

    project.make("fmt lint").ok();
    project.replace(types, "use kube", "use   kube");
    project.make("lint").failed(&[]);
}
