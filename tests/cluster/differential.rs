//! A few edits. tests/stress has many, and tests/platform those of a WebCluster.

use crate::support::{
    differential::*,
    operators::{DATABASE, MYAPP},
};

#[test]
fn render_and_plan_say_what_the_example_then_does() {
    let mut trial = Trial::start(&MYAPP, &MYAPP_EDITS);
    trial.compare_render();
    assert!(!trial.compare_plans(0..2).is_empty());
}

#[test]
fn render_and_plan_say_what_the_database_operator_then_does() {
    let mut trial = Trial::start(&DATABASE, &DATABASE_EDITS);
    trial.compare_render();
    assert!(!trial.compare_plans(0..2).is_empty());
}
