//! Leader election on a Lease, judged only by this process's monotonic clock.
//!
//! A leader may write until `RENEW_DEADLINE` after it *sent* its last successful renewal. Another
//! replica takes over `LEASE_SECONDS` after it *saw* that renewal. The first always ends sooner,
//! whatever the two wall clocks say.

mod candidate;
mod elector;
mod leadership;

pub(crate) use candidate::Candidate;
pub(crate) use elector::Elector;
pub(crate) use leadership::Leadership;

#[cfg(test)]
mod tests;
