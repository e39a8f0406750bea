use serde_json::json;

use crate::{
    install::SHARED,
    site::{AT_ONCE, Site},
    support::{platform::object, workshop::uid, *},
};

#[test]
fn a_database_and_its_role_are_created_and_the_password_is_in_an_owned_secret() {
    let site = Site::new(&SHARED);
    let orders = site.create_ready("orders");
    site.create_ready("billing");
    site.assert_has_only(&["billing", "orders"]);

    assert_eq!(orders["status"]["secretName"], "orders-credentials");
    let secret = site.space.get("secret/orders-credentials");
    let owner = &secret["metadata"]["ownerReferences"][0];
    assert_eq!(owner["uid"], uid(&orders));
    let address = ["host", "port"].map(|key| site.credential("orders", key));
    assert_eq!(address, ["127.0.0.1", &site.postgres.port.to_string()]);
    let used = "CREATE TABLE lines (); SELECT current_user, current_database()";
    assert_eq!(site.query("orders", used).unwrap(), "orders|orders");

    let password = site.credential("orders", "password");
    assert_ne!(password, site.credential("billing", "password"));
    let next_door = site.postgres.query("orders", &password, "billing", "");
    assert_has(next_door.unwrap_err(), &["permission denied"]);
    assert_has(site.postgres.log(), &["PASSWORD 'SCRAM-SHA-256$"]);
    assert_lacks(site.postgres.log() + &SHARED.operator.log(), &[&password]);
}

#[test]
fn odd_names_stay_names() {
    let site = Site::new(&SHARED);
    site.postgres.sql("CREATE DATABASE bystander");
    let longest = "é".repeat(31) + "x";
    let names = [
        "Mixed Case",
        "back\\slash's $1",
        "current_user",
        "x\"; DROP DATABASE bystander; --",
        &longest,
    ];
    for (index, name) in names.iter().enumerate() {
        site.space.apply(&site.database(&format!("d{index}"), name));
    }
    for (index, name) in names.iter().enumerate() {
        site.space.wait_ready(&format!("database/d{index}"));
        let found = site.query(&format!("d{index}"), "SELECT user, current_database()");
        assert_eq!(found.unwrap(), format!("{name}|{name}"));
    }
    assert_eq!(site.postgres.roles(), names);

    site.space.run("delete databases --all --timeout=90s");
    assert_eq!(site.postgres.databases(), ["bystander"]);
    assert_eq!(site.postgres.roles(), [""; 0]);
}

#[test]
fn each_change_of_the_annotation_rotates_the_password_once_and_is_counted() {
    let site = Site::new(&SHARED);
    site.create_ready("orders");
    let rotations = || {
        let scrape = SHARED.operator.scrape();
        let mut lines = scrape.lines().filter(|it| it.contains(&site.space.name));
        let line = lines.find(|it| it.starts_with("platform_password_rotations_total{"))?;
        assert_has(line, &["name=\"orders\""]);
        line.rsplit(' ').next()?.parse::<f64>().ok()
    };
    assert_eq!(rotations(), None);

    let password = || site.credential("orders", "password");
    for (count, request) in [(1.0, "monday"), (2.0, "friday")] {
        let old = password();
        site.annotate("orders", &format!("rotate-password={request}"));
        let new = within(AT_ONCE, password, |it| *it != old);
        within(AT_ONCE, || site.query("orders", ""), Result::is_ok).unwrap();
        let refused = site.postgres.query("orders", &old, "orders", "");
        assert_has(refused.unwrap_err(), &["password authentication failed"]);

        // A reconcile for any other cause keeps it.
        let policy = if count == 1.0 { "Retain" } else { "Delete" };
        (site.space).patch(
            "database/orders",
            json!({"spec": {"deletionPolicy": policy}}),
        );
        site.space.wait_ready("database/orders");
        assert_eq!((password(), rotations()), (new, Some(count)));
    }
    site.delete("database/orders");
    until(rotations, Option::is_none);
}

#[test]
fn drift_in_postgresql_is_repaired_within_a_minute() {
    let site = Site::new(&SHARED);
    let names = ["altered", "dropped"];
    names.iter().for_each(|it| drop(site.create_ready(it)));
    let passwords = || names.map(|it| site.credential(it, "password"));
    let state = || {
        site.postgres.sql(
            "SELECT rolname, rolcanlogin, rolsuper, rolcreatedb, rolvaliduntil, datallowconn, datacl
             FROM pg_roles JOIN pg_database ON datdba = pg_roles.oid AND datname = rolname
             ORDER BY 1",
        )
    };
    let before = (state(), passwords());
    assert_eq!(before.0.lines().count(), 2);

    site.postgres.sql(
        "ALTER ROLE altered NOLOGIN SUPERUSER CREATEDB PASSWORD 'other' VALID UNTIL '2000-01-01';
         ALTER DATABASE altered OWNER TO CURRENT_USER;
         ALTER DATABASE altered ALLOW_CONNECTIONS false;
         GRANT ALL ON DATABASE altered TO PUBLIC;
         DROP DATABASE dropped;
         DROP ROLE dropped",
    );
    assert_eq!(state(), "");
    let limit = seconds(60) + AT_ONCE;
    polling(seconds(1), limit, state, |it| *it == before.0);
    for name in names {
        within(AT_ONCE, || site.query(name, ""), Result::is_ok).unwrap();
    }
    assert_eq!(passwords(), before.1);
}

#[test]
fn a_deleted_secret_comes_back_with_a_password_that_works() {
    let site = Site::new(&SHARED);
    site.create_ready("orders");
    let old = site.credential("orders", "password");
    site.space.run("delete secret orders-credentials");
    within(AT_ONCE, || site.query("orders", ""), Result::is_ok).unwrap();
    assert_ne!(site.credential("orders", "password"), old);
}

#[test]
fn the_policy_says_whether_the_database_is_dropped() {
    let mut site = Site::new(&SHARED);
    let mut retained = site.database("retained", "retained");
    retained["spec"]["deletionPolicy"].take();
    site.space.create_all([retained]);
    let retained = site.space.wait_ready("database/retained");
    assert_eq!(retained["spec"]["deletionPolicy"], "Retain");
    site.create_ready("deleted");
    let password = site.credential("retained", "password");
    let fill = "CREATE TABLE kept AS SELECT 7";
    site.query("retained", fill).unwrap();

    // Only a drop needs the server.
    site.postgres.stop();
    site.space.run("delete database/deleted --wait=false");
    site.delete("database/retained");
    (site.space).wait_reason("database/deleted", "ServerUnreachable", "");
    site.postgres.resume();
    site.space.wait_gone("database/deleted");

    site.assert_has_only(&["retained"]);
    let kept = (site.postgres).query("retained", &password, "retained", "TABLE kept");
    assert_eq!(kept.unwrap(), "7");
    until(|| site.space.names("secrets"), Vec::is_empty);
}

#[test]
fn a_database_is_dropped_under_its_sessions() {
    let site = Site::new(&SHARED);
    site.create_ready("orders");
    std::thread::scope(|scope| {
        let session = scope.spawn(|| site.query("orders", "SELECT pg_sleep(90)"));
        until(|| site.postgres.sessions("psql", "PgSleep"), |it| *it == 1);
        site.delete("database/orders");
        let ended = session.join().unwrap().unwrap_err();
        assert_has(ended, &["terminating connection"]);
    });
    site.assert_has_only(&[]);
}

#[test]
fn a_paused_database_is_left_alone_until_it_is_resumed() {
    let site = Site::new(&SHARED);
    site.create_ready("orders");
    let secret = site.space.get("secret/orders-credentials");
    site.pause("orders");

    site.postgres.sql("ALTER ROLE orders NOLOGIN");
    site.annotate("orders", "rotate-password=now");
    // The queue is in order, so this one's reconcile began after the other's.
    site.create_ready("later");
    assert_eq!(site.space.get("secret/orders-credentials"), secret);
    let refused = site.query("orders", "").unwrap_err();
    assert_has(refused, &["not permitted to log in"]);

    site.annotate("orders", "paused-");
    within(AT_ONCE, || site.query("orders", ""), Result::is_ok).unwrap();
    let rotated = site.space.get("secret/orders-credentials");
    assert_ne!(rotated["data"]["password"], secret["data"]["password"]);
    (site.space).wait("database/orders", |it| condition(it, "Paused").is_null());
}

#[test]
fn the_other_kinds_pause_too() {
    let site = Site::new(&SHARED);
    let paused = json!({"metadata": {"annotations": {"platform.example.com/paused": "true"}}});
    site.space.patch(&site.server, paused.clone());
    let spec = json!({"version": "1.22", "storage": {"size": "1Gi"}});
    let mut web = object("WebCluster", "shop", spec);
    json_patch::merge(&mut web, &paused);
    site.space.apply(&web);
    for object in [&site.server, "webcluster/shop"] {
        let is_paused = |it: &_| condition(it, "Paused")["status"] == "True";
        site.space.wait(object, is_paused);
    }
    assert_eq!(site.space.names("configmaps,services,jobs"), [""; 0]);
}
