//! A kind that does not answer stops only the reconciles that read it, and is not taken for absent.

use serde_json::{Value, json};

use crate::{
    CLUSTER,
    support::{
        local::{
            faults::{Fault, Traffic, Verb},
            free_port,
        },
        operators::*,
        workshop::{Bench, uid},
        *,
    },
};

/// A third party's kind that is stored as v1 and read as v2, and an operator that reads it.
struct ThirdParty {
    operator: Running,
    account: Account,
    space: Space,
    /// Its own, as a kind that cannot be listed holds up every namespace's deletion.
    _cluster: Cluster,
}

impl ThirdParty {
    fn start() -> Self {
        let cluster = Cluster::start(&[&ANNEX.project]);
        let space = cluster.new_space();
        space.apply(&sensor_crd());
        space.run("wait --for=condition=Established crd/sensors.third.example.com");
        space.apply(&custom("third", "Sensor", "door", json!({})));
        let account = Account::powerless(&ANNEX, &space);
        account.grant(Some(&space.name), &["role", "leader_election"], |_| true);
        let operator = launch(&account, "senses");
        space.apply(&roster("reader", json!({"action": "read"})));
        space.wait_ready("roster/reader");
        Self {
            operator,
            account,
            space,
            _cluster: cluster,
        }
    }

    fn set_conversion(&self, conversion: Value) {
        let change = json!([{"op": "replace", "path": "/spec/conversion", "value": conversion}]);
        self.space.patch("crd/sensors.third.example.com", change);
    }

    /// Nothing listens on that port.
    fn break_the_webhook(&self) {
        let url = format!("https://127.0.0.1:{}/convert", free_port().unwrap());
        let webhook = json!({"conversionReviewVersions": ["v1"], "clientConfig": {"url": url}});
        self.set_conversion(json!({"strategy": "Webhook", "webhook": webhook}));
    }

    fn assert_only_the_reader_waits(&self) {
        let space = &self.space;
        space.apply(&roster(
            "reader",
            json!({"action": "read", "names": ["again"]}),
        ));
        space.wait_reason("roster/reader", "Unavailable", "sensors.third.example.com");
        space.apply(&roster("bystander", json!({})));
        space.apply(&custom("annex", "Strict", "unrelated", json!({})));
        space.wait_ready("roster/bystander");
        space.wait("strict/unrelated", |strict| {
            condition(strict, "Ready")["status"] == "True"
        });
    }
}

fn launch(account: &Account, controller: &str) -> Running {
    let namespace = &account.space.name;
    let flags = format!("--leader-elect --leader-election-namespace={namespace}");
    let controllers = format!("{controller},strict");
    let variables = [("CONTROLLER", &*controllers), ("OPGEN_TIMER_SPEED", "2")];
    account.launch_with(namespace, &flags, &variables)
}

fn sensor_crd() -> Value {
    let schema = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let version = |name: &str| json!({"name": name, "served": true, "storage": name == "v1", "schema": {"openAPIV3Schema": schema}});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "sensors.third.example.com"},
        "spec": {
            "group": "third.example.com",
            "names": {"kind": "Sensor", "plural": "sensors"},
            "scope": "Namespaced",
            "versions": [version("v1"), version("v2")],
        },
    })
}

#[test]
fn a_broken_conversion_webhook_stops_only_the_reconciles_that_read_its_kind() {
    let third = ThirdParty::start();
    third.break_the_webhook();
    until(
        || third.operator.metric("opgen_blind_watches"),
        |kinds| *kinds > 0.0,
    );
    third.assert_only_the_reader_waits();
    assert_lacks(third.operator.log(), &["giving up the lease"]);

    third.set_conversion(json!({"strategy": "None"}));
    third.space.wait_ready("roster/reader");
}

#[test]
fn a_restart_during_the_outage_of_an_optional_kind_prunes_nothing() {
    let mut third = ThirdParty::start();
    let child = uid(&third.space.get("configmap/door"));
    third.operator.signal("TERM");
    third.operator.wait_for_log("stopped");
    third.break_the_webhook();
    let list = "get --raw /apis/third.example.com/v2/sensors --request-timeout=3s";
    until(|| third.space.attempt(list, "").is_err(), |is_out| *is_out);

    third.operator = launch(&third.account, "senses");
    third.assert_only_the_reader_waits();
    assert_eq!(uid(&third.space.get("configmap/door")), child);
}

#[test]
fn a_required_kind_that_cannot_be_listed_at_start_up_holds_up_only_its_readers() {
    let space = CLUSTER.new_space();
    let flags = format!("--leader-elect --leader-election-namespace={}", space.name);
    let lists = Traffic::of(&[Verb::List]).to("secrets");
    let (_behind, failing) = Behind::launch(&space, &flags, "2", |proxy| {
        proxy.inject(Fault::Status(500), lists)
    });
    space.create_all([trial("needy", &["password-once p"]), trial("modest", &[])]);
    space.wait_reason("trial/needy", "Unavailable", "secrets");
    space.wait_ready("trial/modest");
    drop(failing);
    space.wait_ready("trial/needy");
}

#[test]
fn an_optional_kind_that_cannot_be_listed_is_not_taken_for_one_that_is_not_installed() {
    for code in [403, 500] {
        let lists = Traffic::of(&[Verb::List]).to("configmaps");
        let (bench, _proxy, _failing) =
            Bench::behind(CLUSTER.new_space(), "optional-maps", |proxy| {
                proxy.inject(Fault::Status(code), lists)
            });
        bench.ask("a", json!({}));
        let task = bench
            .space
            .wait("task/a", |task| !condition(task, "Ready").is_null());
        assert_eq!(task["status"]["seen"], "installed");
        if code == 500 {
            bench.operator.wait_until_ready();
        }
    }
}

#[test]
fn a_kind_whose_api_service_is_down_at_start_up_is_waited_for_and_stops_no_other_controller() {
    for controller in ["senses", "needs-sensors"] {
        let mut third = ThirdParty::start();
        third.operator.signal("TERM");
        third.operator.wait_for_log("stopped");
        let space = &third.space;
        space.run("delete crd sensors.third.example.com");
        until(
            || space.names("apiservices"),
            |names| !names.concat().contains("third"),
        );
        space.apply(&json!({
            "apiVersion": "apiregistration.k8s.io/v1",
            "kind": "APIService",
            "metadata": {"name": "v2.third.example.com"},
            "spec": {
                "group": "third.example.com",
                "version": "v2",
                "service": {"namespace": space.name, "name": "absent"},
                "insecureSkipTLSVerify": true,
                "groupPriorityMinimum": 100,
                "versionPriority": 100,
            },
        }));
        space.run("wait --for=condition=Available=false apiservice/v2.third.example.com");

        third.operator = launch(&third.account, controller);
        space.wait_reason("roster/reader", "Unavailable", "sensors.third.example.com");
        space.apply(&custom("annex", "Strict", "unrelated", json!({})));
        space.wait("strict/unrelated", |strict| {
            condition(strict, "Ready")["status"] == "True"
        });
        assert_eq!(space.names("configmaps"), ["door"]);
    }
}
