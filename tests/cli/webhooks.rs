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
