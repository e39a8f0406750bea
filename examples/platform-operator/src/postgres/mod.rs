//! All that talks to PostgreSQL.

mod pools;
mod tenant;

use std::time::Duration;

pub use pools::{Pools, make_pools};
pub use tenant::Tenant;

/// No watch reports on PostgreSQL, so it is looked at this often. That is also the longest backoff.
pub const POLL: Duration = Duration::from_secs(60);
pub const FIRST_RETRY: Duration = Duration::from_secs(1);
