//! 10,000 objects: converging them, a restart over them and a failover.

use std::{
    thread::sleep,
    time::{Duration, Instant},
};

use crate::{
    bare,
    edits::latencies,
    fleet::{Convergence, converge},
    sides::{SLOW, Side, Sides},
    stage::{CONCURRENCY, Stage, await_page, await_reconciles},
    support::{PATIENCE, polling},
    table::{Runs, column, in_turn, row, seconds},
};

const COUNT: usize = 10_000;
const EDITS: usize = 100;
const FAILOVERS: usize = 5;

struct Trial {
    convergence: Convergence,
    tenth: Convergence,
    bare_seconds: f64,
    failover_seconds: f64,
    restart_latencies: Runs,
    backlog_seconds: f64,
}

pub fn run(sides: &Sides) {
    // One operator throughout, as one of another name would first have to adopt every child.
    let trials = in_turn(sides.variants(), |side| trial(side));
    let show = |measure: &str, unit, target, value: fn(&Trial) -> f64| {
        row(
            &format!("10,000 objects: {measure}"),
            unit,
            &column(&trials, value),
            target,
        );
    };
    show("peak memory", "MiB", Some(0.25), |it| {
        it.convergence.peak_memory
    });
    show("CPU time", "s", None, |it| it.convergence.cpu_seconds);
    show("the API server's CPU time", "s", Some(1.0), |it| {
        it.convergence.server_cpu_seconds
    });
    show("time to converge", "s", None, |it| it.convergence.seconds);
    bare::compare(&trials[0], |it| [it.convergence.seconds, it.bare_seconds]);
    show("an edit during a restart, p50", "ms", Some(1.0), |it| {
        it.restart_latencies.percentile(50)
    });
    show("until that restart has reconciled all", "s", None, |it| {
        it.backlog_seconds
    });
    show("failover", "s", Some(1.0), |it| it.failover_seconds);

    let growth = |measure: &str, unit, side: usize, target, value: fn(&Convergence) -> f64| {
        let sizes = [
            trials[side]
                .iter()
                .map(|it| value(&it.convergence))
                .collect(),
            trials[side].iter().map(|it| value(&it.tenth)).collect(),
        ];
        row(measure, unit, &sizes, target);
    };
    let measure = "10,000 objects against 1,000: peak memory";
    growth(measure, "MiB", 0, Some(10.0), |it| it.peak_memory);
    let measure = "10,000 objects against 1,000: CPU time";
    growth(measure, "s", 0, Some(10.0), |it| it.cpu_seconds);
    let measure = "The same for the peer, against itself";
    growth(measure, "s", 1, None, |it| it.cpu_seconds);
}

fn trial(side: &Side) -> Trial {
    // Next to the large run, as the machine's speed drifts.
    let tenth = converge(&mut Stage::quiet(side), COUNT / 10);
    let mut stage = Stage::quiet(side);
    let convergence = converge(&mut stage, COUNT);
    let failover_seconds = failover(&stage);

    let operator = stage.launch_with(Some(SLOW), "");
    await_page(operator.health, "/readyz", |_| true);
    let started = Instant::now();
    // The peer takes an edit that comes before its first reconcile for part of the backlog.
    await_reconciles(&operator, CONCURRENCY);
    // Both sides would come to these last.
    let restart_latencies = latencies(&stage, COUNT - EDITS..COUNT);
    await_reconciles(&operator, COUNT);
    let backlog_seconds = started.elapsed().as_secs_f64();
    drop((operator, stage));

    Trial {
        bare_seconds: bare::seconds_beside(side, COUNT, convergence.events),
        convergence,
        tenth,
        failover_seconds,
        restart_latencies,
        backlog_seconds,
    }
}

/// The mean of several, as each depends on where SIGTERM falls between a standby's looks at the Lease.
fn failover(stage: &Stage) -> f64 {
    stage.allow_election();
    let launch = || stage.launch_with(None, "--leader-elect");
    let (mut leader, mut total) = (launch(), 0.0);
    for round in 0..FAILOVERS {
        await_reconciles(&leader, COUNT);
        let standby = launch();
        await_page(standby.health, "/readyz", |_| true);
        sleep(Duration::from_secs_f64(1.0 + 0.8 * round as f64));
        // The edit is made once the leader has gone, so that it is the standby that serves it.
        total += seconds(|| {
            leader.signal("TERM");
            let exit = || leader.process.exit_status();
            polling(Duration::from_millis(2), PATIENCE, exit, Option::is_some);
            latencies(stage, [COUNT - EDITS - 1 - round].into_iter())
        });
        leader = standby;
    }
    total / FAILOVERS as f64
}
