//! Generated operators and their manifests, against a real API server and under their own roles.

#[path = "../support/mod.rs"]
mod support;

mod chart;
mod children;
mod daily;
mod deletion;
mod drift;
mod failover;
mod failures;
mod import;
mod outside;
mod schemas;
mod start_up;
mod status;
mod webhooks;

use std::sync::LazyLock;

use support::{
    Account, Cluster, Running,
    operators::{Built, DATABASE, LAB, MYAPP},
};

/// One control plane for all: each test has its own namespace, account and operator process.
static CLUSTER: LazyLock<Cluster> =
    LazyLock::new(|| Cluster::start(&[&MYAPP.project, &DATABASE.project, &LAB.project]));

fn start(built: &'static Built, flags: &str) -> (support::Space, Account, Running) {
    let space = CLUSTER.new_space();
    let account = Account::new(built, &space);
    let operator = account.run(flags);
    (space, account, operator)
}
