//! The operators at work.

use std::{
    pin::pin,
    thread::sleep,
    time::{Duration, Instant},
};

use futures::TryStreamExt;
use k8s_openapi::api::apps::v1::Deployment;
use kube::api::{Api, ListParams, WatchEvent};
use serde_json::json;

use crate::{
    bare,
    sides::{Side, Sides, Tool},
    stage::{APPS, DEPLOYMENTS, MERGE, Stage, await_page, cpu_seconds, memory, send},
    table::{NO_GROWTH, Runs, column, in_turn, row, run_count},
};

const CHANGES: usize = 300;

struct Convergence {
    seconds: f64,
    /// Those that were sent within that time.
    events: usize,
    writes: usize,
    cpu_seconds: f64,
    peak_memory: f64,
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
    show("Idle memory", "MiB", Some(1.0 / 3.0), |it| it.idle_memory);
    show("1,000 objects: peak memory", "MiB", Some(0.5), |it| {
        it.convergence.peak_memory
    });
    show("1,000 objects: CPU time", "s", Some(0.5), |it| {
        it.convergence.cpu_seconds
    });
    show("1,000 objects: time to converge", "s", Some(1.0), |it| {
        it.convergence.seconds
    });
    let [ours, _] = column(&trials, |it| it.convergence.seconds);
    let [bare, _] = column(&trials, |it| it.bare_seconds);
    row(
        "The same, against a bare client",
        "s",
        &[ours, bare],
        Some(1.2),
    );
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

pub fn ten_thousand(sides: &Sides) {
    let runs = in_turn(sides.both(), |side| {
        converge(&mut Stage::quiet(side), 10_000)
    });
    row(
        "10,000 objects: peak memory",
        "MiB",
        &column(&runs, |it| it.peak_memory),
        Some(0.5),
    );
    row(
        "10,000 objects: CPU time",
        "s",
        &column(&runs, |it| it.cpu_seconds),
        None,
    );
    row(
        "10,000 objects: time to converge",
        "s",
        &column(&runs, |it| it.seconds),
        None,
    );

    let small = (0..run_count()).map(|_| converge(&mut Stage::quiet(&sides.ours), 1000));
    let [large, _] = runs;
    let sizes = [large, small.collect()];
    row(
        "10,000 objects against 1,000: peak memory",
        "MiB",
        &column(&sizes, |it| it.peak_memory),
        Some(10.0),
    );
    row(
        "10,000 objects against 1,000: time to converge",
        "s",
        &column(&sizes, |it| it.seconds),
        Some(10.0),
    );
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
    await_page(operator.metrics, "/metrics", |page| {
        reconciles(page) >= count
    });
    let restart_writes = stage.writes_until_quiet().all;
    let latencies = stage.runtime.block_on(latencies(&stage));
    drop((operator, stage));

    Trial {
        bare_seconds: match side.tool {
            Tool::Opgen => bare::converge(&Stage::quiet(side), count, convergence.events),
            Tool::Kubebuilder => f64::NAN,
        },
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

fn converge(stage: &mut Stage, count: usize) -> Convergence {
    stage.create_apps(count);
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
        peak_memory: memory(&operator, "VmHWM"),
    }
}

fn reconciles(metrics: &str) -> usize {
    let series = metrics
        .lines()
        .filter(|it| it.starts_with("controller_runtime_reconcile_total"));
    series
        .filter_map(|it| it.rsplit(' ').next()?.parse::<usize>().ok())
        .sum()
}

/// In milliseconds, from sending a new image until a watch shows it in the Deployment.
async fn latencies(stage: &Stage<'_>) -> Runs {
    let deployments = Api::<Deployment>::default_namespaced(stage.admin.clone());
    let listed = deployments.list(&ListParams::default().limit(1)).await;
    let version = listed.ok().and_then(|it| it.metadata.resource_version);
    let changes = deployments
        .watch(&Default::default(), &version.expect("cannot list"))
        .await;
    let mut changes = pin!(changes.expect("cannot watch"));
    let mut latencies = Vec::new();
    for index in 0..CHANGES {
        let (path, patch) = (
            format!("{APPS}/app-{index}"),
            json!({"spec": {"image": "nginx:1.23"}}),
        );
        let (child, started) = (Some(format!("app-{index}-deployment")), Instant::now());
        send(&stage.admin, "PATCH", &path, MERGE, patch).await;
        loop {
            let change = changes
                .try_next()
                .await
                .ok()
                .flatten()
                .expect("the watch ended");
            if matches!(change, WatchEvent::Modified(it) if it.metadata.name == child) {
                break;
            }
        }
        latencies.push(started.elapsed().as_secs_f64() * 1000.0);
        // Lets the status write finish, so that changes do not queue behind each other.
        tokio::time::sleep(Duration::from_millis(15)).await;
    }
    latencies.into_iter().collect()
}
