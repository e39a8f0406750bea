//! All that talks to PostgreSQL.

#[cfg(test)]
pub mod fake;
mod login;
mod pools;
mod tenant;

use std::time::Duration;

use opgen_runtime::Result;

use crate::api::platform::v1::database::Database;

pub use login::Login;
pub use pools::{Pools, make_pools};

/// No watch reports on PostgreSQL, so it is looked at this often. That is also the longest backoff.
pub const POLL: Duration = Duration::from_secs(60);
pub const FIRST_RETRY: Duration = Duration::from_secs(1);

/// What the reconcilers ask of PostgreSQL. Their unit tests answer with a fake.
pub trait Postgres: Send + Sync + 'static {
    fn version(&self, login: &Login) -> impl Future<Output = Result<String>> + Send;

    /// Creates or repairs the database and its role, unless either name is somebody else's.
    fn ensure(&self, login: &Login, database: &Database)
    -> impl Future<Output = Result<()>> + Send;

    /// Call it after [`Self::ensure`].
    fn set_password(
        &self,
        login: &Login,
        database: &Database,
        password: &[u8],
    ) -> impl Future<Output = Result<()>> + Send;

    fn remove(&self, login: &Login, database: &Database)
    -> impl Future<Output = Result<()>> + Send;

    /// Lets go of the connections to the PostgresServer of that name.
    fn close(&self, server: &str) -> impl Future<Output = ()> + Send;
}
