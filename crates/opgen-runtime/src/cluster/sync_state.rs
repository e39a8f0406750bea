//! What is known of how closely one watch follows the API server.

use std::time::Duration;

use tokio::time::Instant;

/// Why a cache must be listed again before it is used.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum RelistReason {
    /// The process has started, or has taken the Lease.
    Starting,
    /// The server has forgotten the version that the watch had reached.
    Expired,
    /// The watch has outlived the time at which the server was to end it.
    Silent,
    /// The watch does not show a change that the server has told us of.
    UnmetExpectation,
    /// Watches keep failing, or a write may have landed and its object cannot be read.
    Failing,
}

impl RelistReason {
    pub const ALL_RESTARTS: [Self; 4] = [
        Self::Expired,
        Self::Silent,
        Self::UnmetExpectation,
        Self::Failing,
    ];

    /// The value of the `reason` label of `opgen_watch_restarts_total`.
    pub fn label(self) -> &'static str {
        match self {
            Self::Starting => "starting",
            Self::Expired => "expired",
            Self::Silent => "silent",
            Self::UnmetExpectation => "unechoed",
            Self::Failing => "failing",
        }
    }
}

/// The server's own refusal of a list or a watch, which every replica would get.
#[derive(Clone)]
pub(super) struct Refusal {
    pub code: u16,
    pub message: String,
}

pub(super) struct SyncState {
    /// Why a list is wanted, until that list begins.
    pub requested_relist: Option<RelistReason>,
    /// When the list that is wanted or under way last made progress.
    behind_since: Option<Instant>,
    /// The most pages that one attempt at that list has got.
    furthest_page: u32,
    /// The longest wait for a page of the last whole list. It keeps a server that is always slow from
    /// being taken for one that does not answer.
    pub slowest_page: Duration,
    pub refusal: Option<Refusal>,
    /// Why lists keep failing, until one has ended. Its readers are told so instead of being held up.
    pub outage: Option<String>,
    /// Whether its kind is optional, so that a 404 is no problem.
    pub may_be_absent: bool,
    /// Every change up to this `resourceVersion` has been announced.
    pub revision: u64,
    /// How many events its watches have delivered.
    pub deliveries: u64,
    pub lists_begun: u64,
    /// The number of the latest list that ended well, counted as `lists_begun` is. It is zero until one has.
    pub last_whole_list: u64,
}

impl SyncState {
    pub fn new() -> Self {
        Self {
            requested_relist: Some(RelistReason::Starting),
            behind_since: Some(Instant::now()),
            furthest_page: 0,
            slowest_page: Duration::ZERO,
            refusal: None,
            outage: None,
            may_be_absent: false,
            revision: 0,
            deliveries: 0,
            lists_begun: 0,
            last_whole_list: 0,
        }
    }

    pub fn suspend(&mut self) {
        self.refusal = Some(Refusal {
            code: 404,
            message: "its kind is not installed".to_owned(),
        });
        self.may_be_absent = true;
        self.outage = None;
    }

    /// Starts afresh, as its kind has been installed. Nobody waits for it until its first page has come.
    pub fn resume(&mut self) {
        *self = Self {
            refusal: self.refusal.take(),
            may_be_absent: true,
            lists_begun: self.lists_begun,
            ..Self::new()
        };
    }

    /// Whether its kind is optional, and has given no page since it was found to be installed.
    pub fn is_awaited(&self) -> bool {
        self.may_be_absent && self.last_whole_list == 0 && self.refusal.is_some()
    }

    pub fn request_relist(&mut self, reason: RelistReason) {
        self.requested_relist.get_or_insert(reason);
        self.behind_since.get_or_insert_with(Instant::now);
    }

    /// Whether its readers should wait for a list. They do not if the server refuses it or keeps failing,
    /// as that would hold up every reconcile of their controller.
    pub fn is_behind(&self) -> bool {
        self.behind_since.is_some() && self.refusal.is_none() && self.outage.is_none()
    }

    /// Whether it has been listed, or is known not to answer.
    pub fn is_settled(&self) -> bool {
        self.last_whole_list > 0 || self.outage.is_some()
    }

    pub fn unlistable_for(&self) -> Duration {
        let since = self.behind_since.filter(|_| self.refusal.is_none());
        since.map_or(Duration::ZERO, |since| {
            since.elapsed().saturating_sub(2 * self.slowest_page)
        })
    }

    /// Notes a list that has failed. It is an outage once there has been no progress for `grace`.
    pub fn list_failed(&mut self, why: &str, grace: Duration) {
        if self.outage.is_some()
            || self
                .behind_since
                .is_some_and(|since| since.elapsed() >= grace)
        {
            self.outage = Some(why.to_owned());
            // An optional kind that fails to answer no longer reads as empty.
            self.refusal.take_if(|refusal| refusal.code == 404);
        }
    }

    pub fn begin_list(&mut self) {
        self.requested_relist = None;
        self.lists_begun += 1;
    }

    /// Notes that the page with this number, counted from 1, has come.
    pub fn got_page(&mut self, number: u32) {
        self.refusal = None;
        if number > self.furthest_page {
            self.furthest_page = number;
            self.behind_since = Some(Instant::now());
        }
    }

    /// Forgets how far a list of metadata got, so that the first pages of the full list count as progress.
    pub fn abandon_list(&mut self) {
        self.furthest_page = 0;
    }

    /// A relist that was requested meanwhile is still wanted, as this list may be older than its cause.
    pub fn end_list(&mut self, revision: u64) {
        self.revision = revision;
        self.last_whole_list = self.lists_begun;
        self.furthest_page = 0;
        if self.requested_relist.is_none() {
            self.behind_since = None;
            self.outage = None;
        }
    }

    pub fn delivered(&mut self, revision: u64) {
        self.revision = self.revision.max(revision);
        self.deliveries += 1;
    }
}
