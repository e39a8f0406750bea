//! What a release promised and takes a compiler or a cluster to see.

use opgen_test_support as support;

#[path = "../surface/help.rs"]
mod help;
#[path = "../surface/releases.rs"]
mod releases;

mod api_listing;
mod install;
mod metrics;
mod owners;
mod project;
mod rollout;
mod rust_api;
mod stored;
mod upgrade;
