//! Generated operators and their manifests, against a real API server and under their own roles.

use opgen_test_support as support;

mod admission;
mod adoption;
mod applications;
mod chart;
mod children;
mod connecting;
mod daily;
mod deletion;
mod differential;
mod docs;
mod drift;
mod dropped_fields;
mod evidence;
mod failover;
mod failures;
mod finalizers;
mod granting;
mod import;
mod irreplaceable;
mod leaks;
mod library;
mod limits;
mod managed;
mod outages;
mod outside;
mod overrides;
mod partial_status;
mod plan;
mod powers;
mod priority;
mod process;
mod readiness;
mod reading;
mod refusals;
mod renamed;
mod render;
mod replaced_children;
mod replacing;
mod reporting;
mod restoring;
mod schemas;
mod silence;
mod smoke_test;
mod stale_views;
mod stand_in;
mod start_up;
mod stateful;
mod status;
mod steering;
mod unknown_inputs;
mod values;
mod verify;
mod webhooks;
mod writing;

use std::sync::LazyLock;

use support::{
    Account, Cluster, Running,
    operators::{ANNEX, Built, DATABASE, LAB, MYAPP, STUDIO},
    workshop::{Bench, WORKSHOP},
};

/// One control plane for all: each test has its own namespace, account and operator process.
/// No two of its kinds may share a name, even briefly: kubectl caches which group a name means.
static CLUSTER: LazyLock<Cluster> = LazyLock::new(|| {
    let cluster = Cluster::start(
        &[&MYAPP, &DATABASE, &LAB, &ANNEX, &STUDIO, &WORKSHOP].map(|it| &it.project),
    );
    let others = support::fixture("other-operators-crds.yaml");
    cluster.admin.install_crds(&others).unwrap();
    cluster
});

fn start(built: &'static Built, flags: &str) -> (support::Space, Account, Running) {
    let space = CLUSTER.new_space();
    let account = Account::new(built, &space);
    let operator = account.run(flags);
    (space, account, operator)
}

/// With only that one of its controllers.
fn start_annex(space: &support::Space, controller: &str) -> (Account, Running) {
    let account = Account::new(&ANNEX, space);
    let operator = account.launch_with(&space.name, "", &[("CONTROLLER", controller)]);
    operator.wait_until_ready();
    (account, operator)
}

fn bench(controller: &'static str) -> Bench {
    Bench::start(CLUSTER.new_space(), controller)
}
