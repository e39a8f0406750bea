//! The databases of examples/platform-operator, against a real API server and a real PostgreSQL.
//! Its WebClusters need pods, and are in tests/e2e.

use opgen_test_support as support;

mod admission;
mod databases;
mod install;
mod ownership;
mod previews;
mod project;
mod servers;
mod site;
mod unit_tests;
