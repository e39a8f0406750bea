use std::time::Instant;

use serde_json::json;

use crate::{
    install::{Install, SHARED},
    site::{AT_ONCE, OPERATOR, Site},
    support::{
        local::faults::{Fault, FaultProxy, Traffic, Verb},
        platform::{PLATFORM, object},
        postgres::*,
        workshop::secret,
        *,
    },
};

#[track_caller]
fn assert_both_say_at_once(site: &Site, reason: &str) {
    let started = Instant::now();
    for object in [&site.server, "database/orders"] {
        site.space.wait_reason(object, reason, "");
    }
    assert!(started.elapsed() < AT_ONCE, "{:?}", started.elapsed());
}

/// The seconds between the first `count` failures of the Database, as the operator's log shows them.
fn gaps_between_failures(site: &Site, text: &str, count: usize) -> Vec<f64> {
    let object = format!("{}/orders", site.space.name);
    let times = || {
        let log = SHARED.operator.log();
        let lines = log.lines().filter(|it| it.contains(&object));
        let time = |line: &str| line.split(' ').next().unwrap().parse().unwrap();
        Vec::from_iter(lines.filter(|it| it.contains(text)).map(time))
    };
    let times: Vec<k8s_openapi::jiff::Timestamp> = until(times, |it| it.len() >= count);
    let gaps = times[..count].windows(2);
    gaps.map(|it| it[1].duration_since(it[0]).as_secs_f64())
        .collect()
}

#[track_caller]
fn assert_backs_off(gaps: &[f64]) {
    let [.., earlier, last] = gaps else {
        panic!("{gaps:?}");
    };
    assert!(*last > 7.0 && *last > earlier * 1.4, "{gaps:?}");
}

#[test]
fn a_change_of_the_admin_secret_in_another_namespace_is_acted_on_at_once() {
    let site = Site::new(&SHARED);
    assert_eq!(site.space.get(&site.server)["status"]["version"], VERSION);
    site.create_ready("orders");
    site.set_admin_password("wrong password");
    assert_both_say_at_once(&site, "AuthFailed");
    site.vault.run("delete secret admin");
    assert_both_say_at_once(&site, "AdminSecretMissing");
    site.set_admin_password(ADMIN_PASSWORD);
    assert_both_say_at_once(&site, "Reconciled");
    assert_lacks(SHARED.operator.log(), &["wrong password", ADMIN_PASSWORD]);
}

#[test]
fn a_refused_login_is_auth_failed_with_backoff_which_the_secret_cuts_short() {
    let site = Site::new(&SHARED);
    site.set_admin_password("wrong password");
    site.space.wait_reason(&site.server, "AuthFailed", "");
    site.space.apply(&site.database("orders", "orders"));
    let text = "password authentication failed";
    let orders = (site.space).wait_reason("database/orders", "AuthFailed", text);
    assert_eq!(condition(&orders, "Ready")["status"], "False");
    assert_backs_off(&gaps_between_failures(&site, text, 5));
    assert_has(
        site.space.events("orders").concat(),
        &["Warning AuthFailed"],
    );

    // The next retry is 16 s away.
    site.set_admin_password(ADMIN_PASSWORD);
    assert_both_say_at_once(&site, "Reconciled");
}

#[test]
fn a_server_that_is_down_is_unreachable_with_backoff_until_it_is_back() {
    let mut site = Site::new(&SHARED);
    site.postgres.stop();
    site.vault.run("annotate secret admin touched=yes");
    site.space
        .wait_reason(&site.server, "ServerUnreachable", "");
    site.space.apply(&site.database("orders", "orders"));
    let text = "Connection refused";
    let orders = (site.space).wait_reason("database/orders", "ServerUnreachable", text);
    assert_eq!(condition(&orders, "Ready")["status"], "False");
    assert_backs_off(&gaps_between_failures(&site, text, 5));

    site.postgres.resume();
    site.space.wait_ready("database/orders");
    site.space.wait_ready(&site.server);
}

#[test]
fn a_server_that_never_answers_is_unreachable() {
    let site = Site::new(&SHARED);
    site.create_ready("orders");
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = silent.local_addr().unwrap().port();
    (site.space).patch(&site.server, json!({"spec": {"port": port}}));
    (site.space).wait_reason("database/orders", "ServerUnreachable", "Timeout");
}

#[test]
fn a_server_is_held_while_any_namespace_has_a_database_on_it() {
    let site = Site::new(&SHARED);
    site.create_ready("orders");
    site.vault.apply(&site.database("audit", "audit"));
    site.vault.wait_ready("database/audit");

    (site.space).run(&format!("delete {} --wait=false", site.server));
    site.space.wait_reason(&site.server, "Waiting", "(2 left)");
    let late = site.database("late", "late").to_string();
    let refusal = site.space.attempt("create -f -", &late).unwrap_err();
    assert_has(refusal, &["is being deleted"]);
    site.delete("database/orders");
    site.space.wait_reason(&site.server, "Waiting", "(1 left)");

    site.vault.run("delete database/audit --wait=false");
    site.space.wait_gone(&site.server);
    site.assert_has_only(&[]);
    until(|| site.postgres.sessions(OPERATOR, "%"), |it| *it == 0);
}

#[test]
fn a_server_is_held_by_a_database_that_the_cache_has_not_seen() {
    let cluster = Cluster::start(&[&PLATFORM.project]);
    let space = cluster.new_space();
    let account = Account::powerless(&PLATFORM, &space);
    account.grant(None, &["role"], |_| true);
    let proxy = FaultProxy::start(&account.kubectl).unwrap();
    let operator = account.launch_as(proxy.account(), "", "", &[("ENABLE_WEBHOOKS", "false")]);
    operator.wait_until_ready();
    let secret = json!({"namespace": space.name, "name": "absent"});
    let spec = json!({"host": "127.0.0.1", "adminSecretRef": secret});
    space.apply(&object("PostgresServer", "main", spec));
    space.wait_reason("postgresserver/main", "AdminSecretMissing", "");

    let watch = Traffic::of(&[Verb::Watch]).to("databases");
    let _stalled = proxy.inject(Fault::Stall, watch);
    let spec = json!({"serverRef": "main", "name": "orders"});
    space.apply(&object("Database", "orders", spec));
    space.run("delete postgresserver/main --wait=false");
    space.wait_reason("postgresserver/main", "Waiting", "(1 left)");
}

#[test]
fn the_pool_size_is_the_most_connections_to_a_server() {
    let narrow = Install::start("--set flags.poolSize=2");
    for (install, size) in [(&narrow, 2), (&*SHARED, 4)] {
        let site = Site::new(install);
        let _lock = site.postgres.lock_comments();
        let names = ["a", "b", "c", "d", "e", "f"];
        (site.space).create_all(names.map(|it| site.database(it, it)));
        let blocked = || site.postgres.sessions(OPERATOR, "relation");
        until(blocked, |it| *it >= size);
        site.postgres.end_sessions("lock");
        for name in names {
            site.space.wait_ready(&format!("database/{name}"));
        }
        // A pool keeps every connection that it has opened.
        assert_eq!(site.postgres.sessions(OPERATOR, "%"), size);
    }
}

#[test]
fn other_secrets_are_neither_fetched_nor_kept() {
    let mut install = Install::start("");
    let site = Site::new(&install);
    site.create_ready("orders");
    let memory = |it: &Install| it.operator.metric("process_resident_memory_bytes") / 1e6;
    let before = memory(&install);

    let filling = "x".repeat(500_000);
    (site.vault).create_all((0..100).map(|it| secret(&format!("other-{it}"), &filling)));
    // One watch reports them all, so the operator has now heard of the others too.
    site.set_admin_password("wrong password");
    assert_both_say_at_once(&site, "AuthFailed");
    let watching = memory(&install);
    install.kill();
    install.restart();
    site.set_admin_password(ADMIN_PASSWORD);
    site.space.wait_ready("database/orders");
    for after in [watching, memory(&install)] {
        assert!(
            before > 0.0 && after < before + 15.0,
            "{before} MB, then {after}"
        );
    }

    let mut requests = install.requests();
    assert!(
        requests
            .iter()
            .all(|it| it["responseStatus"]["code"] != 403)
    );
    requests.retain(|it| it["objectRef"]["resource"] == "secrets");
    assert!(requests.iter().any(|it| it["verb"] == "list"));
    for request in requests {
        let address = request["requestURI"].as_str().unwrap();
        assert_lacks(address, &["other-"]);
        let is_narrow = |it: &str| it == "limit=1" || it.contains("Selector=");
        let is_narrow = address.split(['?', '&']).any(is_narrow);
        assert!(request["verb"] != "list" || is_narrow, "{address}");
    }
}
