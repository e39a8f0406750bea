use serde_json::json;

use crate::support::{differential::*, operators::*, planning::Planner, *};

#[test]
fn plan_says_what_the_example_then_does() {
    let mut trial = Trial::start(&MYAPP, &MYAPP_EDITS);
    trial.compare_render();
    let planned = trial.compare_plans(0..30).join("\n") + "\n";
    assert_has(
        planned,
        &[
            "-deployment restarts\n",
            "-deployment\n",
            "change Service",
            "create Service",
        ],
    );
}

#[test]
fn plan_says_what_the_database_operator_then_does() {
    let mut trial = Trial::start(&DATABASE, &DATABASE_EDITS);
    trial.compare_render();
    let planned = trial.compare_plans(0..30).join("\n");
    assert_has(
        planned,
        &[
            "create StatefulSet",
            "delete StatefulSet",
            "replace StatefulSet",
            "restarts",
            "stopped",
            "failed",
        ],
    );
}

#[test]
fn a_plan_of_a_fleet_shows_progress_and_says_each_change_once() {
    let mut cluster = Cluster::start(&[&MYAPP.project]);
    cluster
        .control_plane
        .as_mut()
        .unwrap()
        .stop_controller_manager();
    let space = cluster.new_space();
    space.create_all((0..1000).map(|it| myapp(&format!("app-{it}"), json!({}))));

    let planned = Planner::in_space(&MYAPP, &space).run("plan", None);
    assert_has(
        &planned.stderr,
        &["planned 100 of 1000", "planned 1000 of 1000"],
    );
    let expected = [
        "+ create Deployment x 1000",
        "+ create Service x 1000",
        "and 995 more",
        "2000 to create",
    ];
    assert_has(&planned.stdout, &expected);
    assert!(planned.stdout.lines().count() < 40, "{}", planned.stdout);
    assert_eq!(space.names("deployments,services"), [""; 0]);
}
