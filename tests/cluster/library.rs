//! `Operator::start`: operators as parts of this very process, under the example's generated role.

use std::{net::TcpListener, sync::Arc};

use k8s_openapi::api::core::v1::Service;
use kube::{CustomResource, ResourceExt};
use opgen_runtime::{
    Controller, Endpoints, Gauge, Operator, Options, Owns, Result, RunningOperator,
};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::{runtime::Runtime, sync::Notify};

use crate::{
    CLUSTER,
    support::{
        Account, assert_has, assert_lacks, http,
        local::free_port,
        operators::{MYAPP, myapp},
        sum_of, until,
    },
};

const RECONCILES: &str = "controller_runtime_reconcile_total{controller=\"myapp\"";

static SEEN: Gauge = Gauge::new("library_seen", "Whether the object has been reconciled");

#[derive(CustomResource, Clone, Debug, Deserialize, Serialize)]
#[kube(
    group = "apps.example.com",
    version = "v1",
    kind = "MyApp",
    namespaced,
    schema = "disabled"
)]
struct MyAppSpec {}

async fn reconcile(app: Arc<MyApp>, services: Owns<Service>) -> Result<()> {
    SEEN.of(&*app).set(1.0);
    let spec = json!({"clusterIP": "None"});
    let service = json!({"metadata": {"name": app.name_any()}, "spec": spec});
    services.apply(serde_json::from_value(service)?).await?;
    Ok(())
}

/// One operator on a namespace and a tokio runtime of its own, so that its tasks can be counted.
struct Embedded {
    account: Account,
    stop: Arc<Notify>,
    runtime: Runtime,
}

impl Embedded {
    fn new() -> Self {
        let account = Account::powerless(&MYAPP, &CLUSTER.new_space());
        account.grant(
            Some(&account.space.name),
            &["role", "leader_election"],
            |_| true,
        );
        Self {
            account,
            stop: Arc::default(),
            runtime: Runtime::new().unwrap(),
        }
    }

    fn try_start(&self, options: Options) -> Result<RunningOperator> {
        let namespace = &self.account.space.name;
        let options = options
            .watch_namespaces([namespace])
            .leader_election_namespace(namespace);
        let config = self.account.kubectl.client_config().unwrap();
        let operator = Operator::new("embedded").controller(Controller::new(reconcile));
        let stop = self.stop.clone();
        self.runtime
            .block_on(operator.start(config, options, async move { stop.notified().await }))
    }

    fn start(&self, options: Options) -> RunningOperator {
        let running = self.try_start(options).unwrap();
        until(|| running.endpoints().problems(), Vec::is_empty);
        running
    }

    fn stop(&self, mut running: RunningOperator) {
        self.stop.notify_one();
        self.runtime.block_on(running.stopped());
    }

    fn assert_reconciles(&self, name: &str) {
        self.account.space.apply(&myapp(name, json!({})));
        self.account.space.wait_for(&format!("service/{name}"));
    }

    fn assert_no_task_is_left(&self) {
        until(
            || self.runtime.metrics().num_alive_tasks(),
            |count| *count == 0,
        );
    }
}

fn get(endpoints: &Endpoints, path: &str) -> (u16, String) {
    let response = endpoints.respond(&path.parse().unwrap());
    (response.status().as_u16(), response.into_body())
}

fn with_probes(port: u16) -> Options {
    Options::default().health_probe_bind_address(([127, 0, 0, 1], port).into())
}

#[test]
fn two_operators_in_one_process_count_their_own_reconciles() {
    let [busy, idle] = [Embedded::new(), Embedded::new()];
    let running = [&busy, &idle].map(|operator| operator.start(Options::default()));
    busy.assert_reconciles("counted");
    let reconciles =
        |running: &RunningOperator| sum_of(&get(&running.endpoints(), "/metrics").1, RECONCILES);
    until(|| reconciles(&running[0]), |count| *count >= Some(1.0));
    assert_eq!(reconciles(&running[1]), Some(0.0));
}

#[test]
fn one_operator_drops_no_series_about_an_object_of_another() {
    let [holder, other] = [Embedded::new(), Embedded::new()];
    let running = [&holder, &other].map(|operator| operator.start(Options::default()));
    holder.assert_reconciles("shared-series");
    let page = || get(&running[1].endpoints(), "/metrics").1;
    assert_has(page(), &["shared-series"]);
    holder.account.space.run("delete myapp shared-series");
    until(page, |page| !page.contains("shared-series"));
}

#[test]
fn an_operator_goes_on_when_another_in_its_process_stops() {
    let [leaving, staying] = [Embedded::new(), Embedded::new()];
    let first = leaving.start(Options::default());
    let second = staying.start(Options::default());
    leaving.stop(first);
    staying.assert_reconciles("after");
    assert_eq!(
        get(&second.endpoints(), "/readyz"),
        (200, "ok\n".to_owned())
    );
}

#[test]
fn a_stopped_operator_leaves_no_lease_port_or_task_behind() {
    let operator = Embedded::new();
    let port = free_port().unwrap();
    let running = operator.start(with_probes(port).leader_elect(true));
    operator.assert_reconciles("led");
    let endpoints = running.endpoints();
    operator.stop(running);

    TcpListener::bind(("127.0.0.1", port)).unwrap();
    let lease = operator.account.space.get("lease/embedded");
    assert_eq!(
        lease["spec"]["holderIdentity"].as_str().unwrap_or_default(),
        ""
    );
    operator.assert_no_task_is_left();
    for probe in ["/healthz", "/readyz"] {
        assert_eq!(
            get(&endpoints, probe),
            (503, "the operator has stopped\n".to_owned())
        );
    }
}

#[test]
fn an_operator_goes_on_when_the_wait_for_its_end_is_given_up() {
    let operator = Embedded::new();
    let mut running = operator.start(Options::default());
    assert!(futures::FutureExt::now_or_never(running.stopped()).is_none());
    operator.assert_reconciles("later");
    operator.stop(running);
}

#[test]
fn an_operator_that_is_dropped_leaves_no_task_behind() {
    let operator = Embedded::new();
    let running = operator.start(with_probes(free_port().unwrap()));
    operator.assert_reconciles("aborted");
    drop(running);
    operator.assert_no_task_is_left();
}

#[test]
fn a_start_that_fails_half_way_leaves_no_task_behind() {
    let operator = Embedded::new();
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let options =
        with_probes(free_port().unwrap()).metrics_bind_address(taken.local_addr().unwrap());
    let error = operator.try_start(options).err().unwrap();
    assert_has(error.to_string(), &["cannot listen on port"]);
    operator.assert_no_task_is_left();
}

#[test]
fn the_port_of_the_probes_does_not_show_the_metrics() {
    let operator = Embedded::new();
    let port = free_port().unwrap();
    let _running = operator.start(with_probes(port));
    assert_eq!(http(&format!("http://127.0.0.1:{port}/readyz"), &[]).0, 200);
    let (status, body) = http(&format!("http://127.0.0.1:{port}/metrics"), &[]);
    assert_eq!(status, 404);
    assert_lacks(body, &[RECONCILES]);
}
