//! Whether a plan takes longer than doing what it says.

use std::{process::Command, time::Instant};

use serde_json::{Value, json};

use crate::{
    sides::{Side, Sides},
    stage::{APPS, MERGE, Stage, send},
    support::Outcome,
    table::{row, run_count},
};

const COUNT: usize = 1000;

pub fn run(sides: &Sides) {
    let trials = Vec::from_iter((0..run_count()).map(|_| trial(&sides.ours)));
    let measures = [
        "`plan` for 1,000 new objects, against converging them",
        "The same after a new image for each",
    ];
    for (index, measure) in measures.into_iter().enumerate() {
        let times = [0, 1].map(|side| trials.iter().map(|it| it[index][side]).collect());
        row(measure, "s", &times, Some(1.0));
    }
}

fn trial(side: &Side) -> [[f64; 2]; 2] {
    let mut stage = Stage::quiet(side);
    stage.create_apps(COUNT);
    let created = plan_and_converge(side, &mut stage, ("create", 2 * COUNT));
    for index in 0..COUNT {
        let (path, patch) = (
            format!("{APPS}/app-{index}"),
            json!({"spec": {"image": "nginx:1.23"}}),
        );
        (stage.runtime).block_on(send(&stage.admin, "PATCH", &path, MERGE, patch));
    }
    [
        created,
        plan_and_converge(side, &mut stage, ("change", COUNT)),
    ]
}

fn plan_and_converge(
    side: &Side,
    stage: &mut Stage,
    (action, expected): (&str, usize),
) -> [f64; 2] {
    let mut plan = Command::new(&side.executable);
    plan.args(["plan", "--output=json"])
        .env("KUBECONFIG", stage.account.kubeconfig());
    let started = Instant::now();
    let planned = Outcome::of(&mut plan);
    let planning = started.elapsed().as_secs_f64();
    let planned: Value = planned.stdout.parse().expect("no plan");
    assert_eq!(planned["summary"][action], expected);
    stage.writes_until_quiet();

    let started = Instant::now();
    let _operator = stage.launch();
    stage.writes_until(|writes, _| writes.reported.len() == COUNT);
    let converging = started.elapsed().as_secs_f64();
    stage.writes_until_quiet();
    [planning, converging]
}
