//! The databases of examples/platform-operator, against a real API server and a real PostgreSQL.
//! Its WebClusters need pods, and are in tests/e2e.

#[path = "../support/mod.rs"]
mod support;

use support::{postgres::*, *};

#[test]
fn the_server_of_these_tests_asks_for_a_password() {
    let postgres = Postgres::start();
    assert_eq!(postgres.sql("SHOW server_version"), VERSION);
    let refused = postgres.query(ADMIN, "wrong", "postgres", "");
    assert_has(refused.unwrap_err(), &["password authentication failed"]);
}
