//! Whether memory grows while objects come, change and go.

use std::time::{Duration, Instant};

use serde_json::json;

use crate::{
    sides::Sides,
    stage::{APPS, JSON, MERGE, Stage, memory, send},
    support::{Cluster, operators::myapp},
    table::{NO_GROWTH, row},
};

const POPULATION: usize = 100;
const PAUSE: Duration = Duration::from_millis(200);

pub fn run(sides: &Sides) {
    let mut stage = Stage::on(Cluster::start(&[&sides.ours.project]), &sides.ours);
    let operator = stage.launch();
    operator.wait_until_ready();
    let (started, mut made) = (Instant::now(), 0_usize);
    let mut minutes = vec![Vec::new(); 10];
    while let Some(samples) = minutes.get_mut(started.elapsed().as_secs() as usize / 60) {
        let request = |method, path: &str, media, body| {
            stage
                .runtime
                .block_on(send(&stage.admin, method, path, media, body));
        };
        // Those with no pods become ready, and the others wait for ever.
        request(
            "POST",
            APPS,
            JSON,
            myapp(&format!("app-{made}"), json!({"replicas": made % 2})),
        );
        if let Some(older) = made.checked_sub(POPULATION / 2) {
            request(
                "PATCH",
                &format!("{APPS}/app-{older}"),
                MERGE,
                json!({"spec": {"port": 81}}),
            );
        }
        if let Some(oldest) = made.checked_sub(POPULATION) {
            request("DELETE", &format!("{APPS}/app-{oldest}"), JSON, json!({}));
        }
        made += 1;
        samples.push(memory(&operator, "VmRSS"));
        std::thread::sleep(PAUSE);
    }
    let served = stage.writes_until(|writes, _| writes.reported.len() >= made);
    let measure = format!(
        "Churn of {} objects: memory in minute 10, against minute 3",
        served.reported.len()
    );
    row(
        &measure,
        "MiB",
        &[9, 2].map(|it| minutes[it].iter().copied().collect()),
        Some(NO_GROWTH),
    );
}
