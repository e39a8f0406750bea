//! The lab's operator behind the fault proxy.

use super::{
    Account, Running, Space,
    local::faults::{Fault, FaultProxy, Injection, Traffic, Verb},
    operators::LAB,
};

/// How many times faster than a real one's its deadlines pass.
pub const SPEED: &str = "5";

pub struct Behind {
    pub operator: Running,
    pub proxy: FaultProxy,
    pub account: Account,
}

impl Behind {
    /// Returns once it is ready.
    pub fn start(space: &Space, flags: &str) -> Self {
        Self::at_speed(space, flags, SPEED)
    }

    pub fn at_speed(space: &Space, flags: &str, speed: &str) -> Self {
        let this = Self::launch(space, flags, speed, |_| ()).0;
        this.operator.wait_until_ready();
        this
    }

    /// A replica of it that stands for election. Any faster, and a busy machine costs it the Lease.
    pub fn replica(space: &Space) -> Self {
        let flags = format!("--leader-elect --leader-election-namespace={}", space.name);
        Self::at_speed(space, &flags, "2")
    }

    pub fn launch<T>(
        space: &Space,
        flags: &str,
        speed: &str,
        first: impl FnOnce(&FaultProxy) -> T,
    ) -> (Self, T) {
        let account = Account::powerless(&LAB, space);
        account.grant(Some(&space.name), &["role", "leader_election"], |_| true);
        let proxy = FaultProxy::start(&account.kubectl).unwrap();
        let (prepared, speed) = (first(&proxy), [("OPGEN_TIMER_SPEED", speed)]);
        let this = Self {
            operator: account.launch_as(proxy.account(), &space.name, flags, &speed),
            proxy,
            account,
        };
        (this, prepared)
    }

    pub fn inject(&self, fault: Fault, verbs: &[Verb], resource: &str) -> Injection {
        self.proxy.inject(fault, Traffic::of(verbs).to(resource))
    }

    /// Its open watches of `resource` never deliver again. New ones work.
    pub fn silence(&self, resource: &str) {
        let has_opened = |it: &serde_json::Value| {
            it["verb"] == "watch" && it["objectRef"]["resource"] == resource
        };
        super::until(|| self.account.requests().iter().any(has_opened), |it| *it);
        drop(self.inject(Fault::HalfOpen, &[Verb::Watch], resource));
    }

    pub fn leads(&self) -> bool {
        self.operator.metric("leader_election_master_status") == 1.0
    }

    /// How many of its writes have `text` in them.
    pub fn count(&self, text: &str) -> usize {
        let writes = self.account.writes();
        writes.iter().filter(|it| it.contains(text)).count()
    }
}
