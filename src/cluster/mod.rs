//! The commands that work against an API server, and the local cluster under them.
//!
//! Take `opgen verify` on a new project:
//!
//! 1. `dev_cluster` starts a throwaway control plane, installs the project's CRDs and role, and runs the
//!    operator as an account that has only that role. `opgen dev` stops here, and leaves it running.
//! 2. `verify::harness` applies the samples. It watches the operator from outside, through the API server
//!    and its audit log. So the operator can also be a program that opgen has not built.
//! 3. `verify::checks` waits until the samples are ready. Then it restarts the operator, edits and deletes
//!    children, and kills the operator after each write. Each check adds a row to the report.
//! 4. With `--explore`, `verify::explore` goes on to specs that it draws from the schema.
//!
//! `doctor` starts nothing. It reads somebody's cluster, and reports each problem with a cure.

mod client;
mod dev_cluster;
mod discovery;
pub mod doctor;
mod object;
mod outcome;
mod table;
pub mod verify;

pub use client::ApiClient;
pub use dev_cluster::{DevCluster, Launch};
pub use object::{
    READY_CONDITIONS, condition, content, is_content, is_deleting, is_of_operator, name, namespace,
    outdated_readiness, revision, title, uid,
};
pub use opgen_common::discovery::Resource;
pub use outcome::Outcome;
pub use table::{Row, Verdict};
// The runtime judges by the same function, so `doctor` and a `Ready` condition never disagree.
pub use opgen_common::readiness::{Verdict as Readiness, judge as readiness};
