use crate::support::*;

#[test]
fn impossible_webhooks_are_refused() {
    let project = Project::init("impossible", "--kind MyApp");
    for command in [
        "api --version v2",
        "api --version v3",
        "webhook --defaulting --conversion --spoke v1",
    ] {
        project
            .opgen(&format!("create {command} --kind MyApp"))
            .ok();
    }
    for (command, part) in [
        (
            "webhook --kind Nothing --defaulting",
            "create api --kind Nothing",
        ),
        (
            "webhook --kind MyApp --version v1 --defaulting",
            "already has a defaulting webhook",
        ),
        (
            "webhook --kind MyApp --conversion --spoke v1",
            "already has a conversion",
        ),
        (
            "webhook --kind MyApp --conversion --spoke v3",
            "both the hub and a spoke",
        ),
        (
            "webhook --kind MyApp --conversion --spoke v9",
            "defines no MyApp in v9",
        ),
        (
            "webhook --kind MyApp --version v1 --conversion --spoke v2",
            "--version v3",
        ),
        (
            "webhook --kind Pod --conversion --spoke v2",
            "defines no Pod",
        ),
        (
            "api --kind MyApp --version v4 --plural others",
            "starts as a copy of v3",
        ),
        (
            "api --kind MyApp --version v2 --resource=false",
            "already has a controller",
        ),
    ] {
        project.refuses(&format!("create {command}"), &[part]);
    }
    assert_eq!(project.opgen("create webhook --kind MyApp").code, Some(2));
}

#[test]
fn a_new_webhook_registers_for_what_it_uses() {
    let project = Project::init("registered", "--kind MyApp");
    project.write(
        "ferries.yaml",
        &std::fs::read_to_string(fixture("crds/ferries.yaml")).unwrap(),
    );
    project
        .opgen("create api --external --from-crd ferries.yaml")
        .ok();
    project
        .opgen("create api --kind Plain --template blank")
        .ok();
    for kind in ["MyApp", "Plain", "Ferry --version v1", "Pod --group core"] {
        let command =
            format!("create webhook --defaulting --programmatic-validation --kind {kind}");
        project.opgen(&command).ok();
    }
    let objects = yaml_documents(&project.read("config/manager/webhooks.yaml"));
    let entries = objects.iter().flat_map(|it| items(&it["webhooks"]));
    let rules = entries.map(|it| {
        format!(
            "{} {}",
            it["rules"][0]["resources"][0], it["rules"][0]["operations"]
        )
    });
    let mut rules = Vec::from_iter(rules.map(|it| it.replace('"', "")));
    rules.sort();
    rules.dedup();
    let expected = [
        "ferries [CREATE,UPDATE]",
        "ferries/scale [UPDATE]",
        "myapps [CREATE,UPDATE]",
        "myapps/scale [UPDATE]",
        "plains [CREATE,UPDATE]",
        "pods [CREATE]",
    ];
    assert_eq!(rules, expected);
    assert_has(
        project.read("src/webhooks/ferry/validation.rs"),
        &["with_scale_at(\".spec.boats\")"],
    );
}
