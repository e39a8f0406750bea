//! What the operator did not create for an object, it neither alters nor drops.

use crate::{
    install::{Install, SHARED},
    site::{OPERATOR, Site},
    support::{workshop::uid, *},
};

/// Any change to a row gives it a new `xmin`.
fn catalog(site: &Site) -> String {
    site.postgres.sql(
        "SELECT xmin, * FROM pg_authid ORDER BY oid;
         SELECT xmin, oid, datname, datdba, datacl FROM pg_database ORDER BY oid;
         SELECT xmin, * FROM pg_shdescription ORDER BY objoid",
    )
}

#[track_caller]
fn assert_conflicts_and_changes_nothing(site: &Site, name: &str, what: &str) {
    let before = catalog(site);
    site.space.apply(&site.database("intruder", name));
    (site.space).wait_reason("database/intruder", "NameConflict", what);
    assert!(site.space.get("secret/intruder-credentials").is_null());
    site.delete("database/intruder");
    assert_eq!(catalog(site), before);
}

#[test]
fn somebody_elses_role_or_database_is_neither_altered_nor_dropped() {
    let site = Site::new(&SHARED);
    site.postgres.sql(
        "CREATE ROLE only_role LOGIN PASSWORD 'theirs';
         CREATE DATABASE only_database;
         CREATE ROLE commented;
         CREATE DATABASE commented OWNER commented;
         COMMENT ON ROLE commented IS 'platform-operator';
         COMMENT ON DATABASE commented IS 'platform-operator'",
    );
    assert_conflicts_and_changes_nothing(&site, "only_role", "the role only_role");
    assert_conflicts_and_changes_nothing(&site, "only_database", "the database only_database");
    assert_conflicts_and_changes_nothing(&site, "commented", "the role commented");
    assert_conflicts_and_changes_nothing(&site, "template1", "the database template1");
    assert_conflicts_and_changes_nothing(&site, postgres::ADMIN, "the role");
}

#[test]
fn the_owner_is_recorded_and_another_object_gets_nothing_of_it() {
    let site = Site::new(&SHARED);
    let comment = format!("platform-operator {}", uid(&site.create_ready("orders")));
    let recorded = site.postgres.sql(&format!(
        "SELECT classoid::regclass::text FROM pg_shdescription
         WHERE starts_with(description, '{comment}') ORDER BY 1"
    ));
    assert_eq!(recorded, "pg_authid\npg_database");
    // Its own repairs would show in the catalog.
    site.pause("orders");
    assert_conflicts_and_changes_nothing(&site, "orders", "the role orders");
    site.query("orders", "").unwrap();
}

#[test]
fn a_tenant_cannot_disown_its_database() {
    let site = Site::new(&SHARED);
    site.create_ready("orders");
    let mischief =
        "COMMENT ON DATABASE orders IS 'Order data'; ALTER DATABASE orders IS_TEMPLATE true";
    site.query("orders", mischief).unwrap();
    site.delete("database/orders");
    site.assert_has_only(&[]);
}

#[test]
fn a_retained_database_goes_to_a_namesake_only_when_the_administrator_says_so() {
    let site = Site::new(&SHARED);
    let mut orders = site.database("orders", "orders");
    orders["spec"]["deletionPolicy"] = "Retain".into();
    site.space.apply(&orders);
    site.space.wait_ready("database/orders");
    (site.query("orders", "CREATE TABLE kept AS SELECT 7")).unwrap();
    site.delete("database/orders");
    site.space.wait_gone("secret/orders-credentials");

    let before = catalog(&site);
    site.space.apply(&orders);
    let namesake = (site.space).wait_reason("database/orders", "NameConflict", "");
    assert_eq!(catalog(&site), before);
    let hand_over = doc_blocks("docs/platform-operator.md", "sql").concat();
    (site.postgres).sql(&hand_over.replace("UID", &uid(&namesake)));
    site.space.wait_ready("database/orders");
    assert_eq!(site.query("orders", "TABLE kept").unwrap(), "7");
}

#[test]
fn a_database_that_somebody_made_in_place_of_ours_is_theirs() {
    let site = Site::new(&SHARED);
    site.create_ready("orders");
    site.pause("orders");
    (site.postgres).sql("DROP DATABASE orders; CREATE DATABASE orders OWNER orders");
    let before = catalog(&site);
    site.annotate("orders", "paused-");
    (site.space).wait_reason("database/orders", "NameConflict", "the database orders");

    // Our role cannot go while it owns their database.
    site.space.run("delete database/orders --wait=false");
    (site.space).wait_reason("database/orders", "ReconcileError", "cannot be dropped");
    assert_eq!(catalog(&site), before);
    (site.postgres).sql("ALTER DATABASE orders OWNER TO CURRENT_USER");
    site.space.wait_gone("database/orders");
    assert_eq!(site.postgres.databases(), ["orders"]);
    assert_eq!(site.postgres.roles(), [""; 0]);
}

#[test]
fn of_objects_that_ask_for_one_name_together_one_gets_it() {
    let site = Site::new(&SHARED);
    let lock = site.postgres.lock_comments();
    let rivals = ["a", "b", "c"];
    (site.space).create_all(rivals.map(|it| site.database(it, "orders")));
    // The first waits for the lock, and the others for the first.
    let waiting = || site.postgres.sessions(OPERATOR, "transactionid");
    until(waiting, |it| *it == 2);
    site.postgres.end_sessions("lock");
    drop(lock);

    let reasons = || {
        let all = site.space.list("databases");
        let reason = |it| condition(it, "Ready")["reason"].to_string();
        let mut reasons = Vec::from_iter(all.iter().map(reason));
        reasons.sort();
        reasons.concat()
    };
    until(reasons, |it| {
        it == r#""NameConflict""NameConflict""Reconciled""#
    });
    site.assert_has_only(&["orders"]);
    assert_eq!(site.space.names("secrets").len(), 1);
}

#[test]
fn a_crash_between_creating_and_recording_the_owner_loses_nothing_and_leaves_nothing() {
    let mut install = Install::start("");
    let site = Site::new(&install);
    let crash_at_the_comment = |install: &mut Install, cause: &dyn Fn()| {
        let _lock = site.postgres.lock_comments();
        cause();
        until(
            || site.postgres.sessions(OPERATOR, "relation"),
            |it| *it == 1,
        );
        install.kill();
        // Or else the server would finish what it had been sent.
        site.postgres.end_sessions(OPERATOR);
        site.postgres.end_sessions("lock");
    };
    let crash_after_create_database = |install: &mut Install| {
        site.pause("orders");
        site.postgres.sql("DROP DATABASE orders");
        crash_at_the_comment(install, &|| site.annotate("orders", "paused-"));
        let draft = format!("pg_draft_{}", uid(&site.space.get("database/orders")));
        assert_eq!(site.postgres.databases(), [draft]);
    };

    let orders = site.database("orders", "orders");
    crash_at_the_comment(&mut install, &|| site.space.apply(&orders));
    site.assert_has_only(&[]);
    install.restart();
    site.space.wait_ready("database/orders");

    crash_after_create_database(&mut install);
    install.restart();
    until(|| site.query("orders", ""), Result::is_ok).unwrap();
    site.assert_has_only(&["orders"]);

    // The pause of the last round must not be taken for the next one's.
    (site.space).wait("database/orders", |it| condition(it, "Paused").is_null());
    crash_after_create_database(&mut install);
    site.space.run("delete database/orders --wait=false");
    install.restart();
    site.space.wait_gone("database/orders");
    site.assert_has_only(&[]);
}
