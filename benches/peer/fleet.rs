//! The operators at work.

use std::{
    thread::sleep,
    time::{Duration, Instant},
};

use serde_json::json;

use crate::{
    bare,
    edits::latencies,
    sides::{Side, Sides},
    stage::{DEPLOYMENTS, Stage, await_page, await_reconciles, cpu_seconds, memory},
    table::{NO_GROWTH, Runs, column, in_turn, row, run_count},
};

const CHANGES: usize = 300;

pub struct Convergence {
    pub seconds: f64,
    /// Those that were sent within that time.
    pub events: usize,
    pub writes: usize,
    pub cpu_seconds: f64,
    pub server_cpu_seconds: f64,
    pub peak_memory: f64,
}

struct Trial {
    idle_memory: f64,
    convergence: Convergence,
    bare_seconds: f64,
    ready_seconds: f64,
    restart_writes: usize,
    latencies: Runs,
}

pub fn thousand(sides: &Sides) {
    let trials = in_turn(sides.both(), |side| trial(side, 1000));
    let show = |measure, unit, target, value: fn(&Trial) -> f64| {
        row(measure, unit, &column(&trials, value), target);
    };
    show("Idle memory", "MiB", Some(0.2), |it| it.idle_memory);
    show("1,000 objects: peak memory", "MiB", Some(0.5), |it| {
        it.convergence.peak_memory
    });
    show("1,000 objects: CPU time", "s", Some(0.4), |it| {
        it.convergence.cpu_seconds
    });
    show(
        "1,000 objects: the API server's CPU time",
        "s",
        Some(1.0),
        |it| it.convergence.server_cpu_seconds,
    );
    show("1,000 objects: time to converge", "s", Some(1.0), |it| {
        it.convergence.seconds
    });
    bare::compare(&trials[0], |it| [it.convergence.seconds, it.bare_seconds]);
    show("1,000 objects: writes", "", None, |it| {
        it.convergence.writes as f64
    });
    show("Restart: writes", "", Some(0.0), |it| {
        it.restart_writes as f64
    });
    show("Restart: time until ready", "s", Some(1.0), |it| {
        it.ready_seconds
    });
    show("Spec change to child, p50", "ms", Some(1.0), |it| {
        it.latencies.percentile(50)
    });
    show("Spec change to child, p99", "ms", Some(1.0), |it| {
        it.latencies.percentile(99)
    });
}

pub fn unrelated(sides: &Sides) {
    let stage = Stage::quiet(&sides.ours);
    let idle = || -> Runs { (0..run_count()).map(|_| idle_memory(&stage)).collect() };
    let alone = idle();
    let names = || (0..5000).map(|it| format!("other-{it}"));
    stage.create(
        DEPLOYMENTS,
        names().map(|name| bare::deployment(&name, json!({"name": name}))),
    );
    let secret =
        |name| json!({"metadata": {"name": name}, "stringData": {"key": "x".repeat(1000)}});
    stage.create("/api/v1/namespaces/default/secrets", names().map(secret));
    let measure = "Idle memory beside 5,000 other Deployments and 5,000 Secrets, against none";
    row(measure, "MiB", &[idle(), alone], Some(NO_GROWTH));
}

fn trial(side: &Side, count: usize) -> Trial {
    let mut stage = Stage::quiet(side);
    let idle_memory = idle_memory(&stage);
    let convergence = converge(&mut stage, count);

    let started = Instant::now();
    let operator = stage.launch();
    await_page(operator.health, "/readyz", |_| true);
    let ready_seconds = started.elapsed().as_secs_f64();
    await_reconciles(&operator, count);
    let restart_writes = stage.writes_until_quiet().all;
    let latencies = latencies(&stage, 0..CHANGES);
    drop((operator, stage));

    Trial {
        bare_seconds: bare::seconds_beside(side, count, convergence.events),
        idle_memory,
        convergence,
        ready_seconds,
        restart_writes,
        latencies,
    }
}

fn idle_memory(stage: &Stage) -> f64 {
    let operator = stage.launch();
    await_page(operator.health, "/readyz", |_| true);
    sleep(Duration::from_secs(2));
    await_page(operator.metrics, "/metrics", |_| true);
    memory(&operator, "VmRSS")
}

pub fn converge(stage: &mut Stage, count: usize) -> Convergence {
    stage.create_apps(count);
    let server_before = stage.server_cpu_seconds();
    let started = Instant::now();
    let operator = stage.launch();
    let during = stage.writes_until(|writes, _| writes.reported.len() == count);
    let seconds = started.elapsed().as_secs_f64();
    let after = stage.writes_until_quiet();
    Convergence {
        seconds,
        events: during.events,
        writes: during.all + after.all,
        cpu_seconds: cpu_seconds(&operator),
        server_cpu_seconds: stage.server_cpu_seconds() - server_before,
        peak_memory: memory(&operator, "VmHWM"),
    }
}
