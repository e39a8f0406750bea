//! `render` and `plan`, which run only the WebCluster controller.

use crate::support::{differential::*, platform::PLATFORM, *};

#[test]
fn render_and_plan_say_what_a_web_cluster_then_gets() {
    let mut trial = Trial::start(&PLATFORM, &WEB_CLUSTER_EDITS);
    trial.compare_render();
    let planned = trial.compare_plans(0..30).join("\n");
    let expected = [
        "replace StatefulSet",
        "change PersistentVolumeClaim",
        "create Job",
        "delete Job",
        "restarts",
        "stopped",
        "failed",
    ];
    assert_has(planned, &expected);
}

#[test]
fn the_controllers_that_call_postgresql_do_not_run() {
    let unmarked = [
        "the Database controller does not run",
        "the PostgresServer controller does not run",
    ];
    let rendered = PLATFORM.project.opgen("render").failed(&unmarked);
    assert_has(rendered.stdout, &["kind: StatefulSet"]);
}
