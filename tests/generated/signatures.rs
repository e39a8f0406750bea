//! What the compiler and `gen` say about a reconciler that is wrong.

use crate::support::*;

const CONTROLLER: &str = "src/controllers/my_app.rs";
const LAST: &str = "services: Owns<Service>,";

#[test]
fn the_compiler_names_the_mistake() {
    let project = Project::init("mistaken", "--kind MyApp");
    project
        .opgen("create api --kind Other --template blank")
        .ok();
    let other = "src/controllers/other.rs";
    let borrowed_status = project
        .read(other)
        .replace("OtherStatus};", "OtherStatus as _};")
        .replace(
            "Result<OtherStatus>",
            "Result<crate::api::apps::v1::my_app::MyAppStatus>",
        );
    let with = |new: &str| {
        project
            .read(CONTROLLER)
            .replace(LAST, &format!("{LAST} _: {new},"))
    };
    let first_line = "    let service = ";
    let held = format!("    let _held = std::rc::Rc::new(());\n{first_line}");
    for (path, text, message) in [
        (
            CONTROLLER,
            with("kube::Api<Service>"),
            "Service>` cannot be a reconciler's parameter",
        ),
        (
            CONTROLLER,
            with("Option<opgen_runtime::Events>"),
            "Events` is not a parameter that has to do with one kind",
        ),
        (
            CONTROLLER,
            project.read(CONTROLLER).replace(first_line, &held),
            "Rc<()>",
        ),
        (
            CONTROLLER,
            project.read(CONTROLLER)
                + "async fn t(_: Owns<Service>) -> Result<()> { Ok(()) }\n\
                pub fn task() { let _ = opgen_runtime::Task::on_leader(t); }",
            "Service>` cannot be a task's parameter",
        ),
        (
            CONTROLLER,
            project.read(CONTROLLER)
                + "async fn d(it: MyApp, _: Owns<Service>) -> Result<MyApp> { Ok(it) }\n\
                pub fn hook() { let _ = opgen_runtime::Webhook::async_defaulting(d); }",
            "Service>` cannot be a webhook's parameter",
        ),
        (
            other,
            borrowed_status.replace("OtherStatus::default()", "Default::default()"),
            "`MyAppStatus` is not the status of",
        ),
    ] {
        let good = project.read(path);
        project.write(path, &text);
        project.run("cargo", "check --lib").failed(&[message]);
        project.write(path, &good);
    }
}

#[test]
fn gen_refuses_a_limit_that_no_role_can_say() {
    let project = Project::init("mislimited", "--kind MyApp");
    let good = project.read(CONTROLLER);
    for (setting, message) in [
        (
            "limit::<Owns<Service>>(Limit::names(&[]))",
            "it has no name",
        ),
        (
            "limit::<Reads<Service>>(Limit::own_namespace())",
            "limits Reads<Service>, which it does not take",
        ),
    ] {
        let limited = good.replace("typed(reconcile)", &format!("typed(reconcile).{setting}"));
        project.write(CONTROLLER, &format!("use opgen_runtime::*;\n{limited}"));
        project.refuses("gen", &[message]);
    }
}

#[test]
fn websockets_are_built_only_for_those_who_exec() {
    let project = Project::init("lean", "--kind MyApp");
    let crates = || {
        project
            .run("cargo", "tree --workspace --prefix none")
            .ok()
            .stdout
    };
    assert_lacks(crates(), &["tungstenite"]);
    project.replace("Cargo.toml", "[\"mimalloc\"]", "[\"exec\"]");
    assert_has(crates(), &["tungstenite"]);
}
