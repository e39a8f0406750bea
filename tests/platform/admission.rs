use serde_json::json;

use crate::{
    install::{Install, SHARED},
    site::Site,
    support::*,
};

#[track_caller]
fn assert_a_missing_server_is_refused(site: &Site) {
    let mut stray = site.database("stray", "stray");
    stray["spec"]["serverRef"] = "nowhere".into();
    let refusal = site.space.attempt("create -f -", &stray.to_string());
    assert_has(
        refusal.unwrap_err(),
        &["spec.serverRef: there is no PostgresServer nowhere"],
    );
}

#[test]
fn a_server_that_does_not_exist_is_refused_on_create_only() {
    let site = Site::new(&SHARED);
    assert_a_missing_server_is_refused(&site);
    let configuration = site.space.list("validatingwebhookconfigurations");
    let rule = &configuration[0]["webhooks"][0]["rules"][0];
    assert_eq!(rule["operations"], json!(["CREATE"]));

    site.create_ready("orders");
    (site.space).run(&format!("delete {} --wait=false", site.server));
    site.space.wait_reason(&site.server, "Waiting", "");
    (site.space).patch(&site.server, json!({"metadata": {"finalizers": null}}));
    (site.space).wait_reason("database/orders", "ServerNotFound", "");
    let retain = json!({"spec": {"deletionPolicy": "Retain"}});
    site.space.patch("database/orders", retain);
    site.delete("database/orders");
}

#[test]
fn the_webhook_answers_while_postgresql_is_down_even_after_a_restart() {
    let mut install = Install::start("");
    let mut site = Site::new(&install);
    site.postgres.stop();
    install.kill();
    install.restart();
    site.space
        .wait_reason(&site.server, "ServerUnreachable", "");

    assert_a_missing_server_is_refused(&site);
    site.space.create_all([site.database("orders", "orders")]);
    (site.space).wait_reason("database/orders", "ServerUnreachable", "");
    assert_eq!(install.operator.probe("/readyz").0, 200);
}

#[test]
fn the_name_and_the_server_cannot_be_changed() {
    let site = Site::new(&SHARED);
    site.create_ready("orders");
    for field in ["name", "serverRef"] {
        let patch = json!({"spec": {field: "other"}});
        let patch = format!("patch database/orders --type=merge -p {patch}");
        let refusal = site.space.attempt(&patch, "").unwrap_err();
        assert_has(refusal, &[&format!("spec.{field}"), "cannot be changed"]);
    }
}

#[test]
fn a_name_that_postgresql_would_cut_or_refuse_is_refused() {
    let site = Site::new(&SHARED);
    for (name, why) in [
        ("é".repeat(32).as_str(), "is over 63 bytes"),
        ("pg_draft_1", "pg_ is reserved"),
        ("a\0b", "should match"),
        ("", "should match"),
    ] {
        let database = site.database("odd", name).to_string();
        let refusal = site.space.attempt("create -f -", &database).unwrap_err();
        assert_has(refusal, &["spec.name", why]);
    }
}
