//! The faults that are in force, and the connections that they can reach.

use std::sync::{
    Arc, Weak,
    atomic::{AtomicUsize, Ordering},
};

use parking_lot::Mutex;
use tokio::sync::watch;

use super::fault::{Call, Fault, Traffic, Verb};

#[derive(Default)]
pub(super) struct Injected {
    rules: watch::Sender<Vec<Arc<Rule>>>,
    connections: Mutex<Vec<Weak<Connection>>>,
    pub late_writes: AtomicUsize,
}

struct Rule {
    fault: Fault,
    traffic: Traffic,
    hits: AtomicUsize,
    /// If only one request is to meet it, which, counting from 1.
    only: Option<usize>,
    kill: Option<Kill>,
}

/// Ends the client's process.
type Kill = Box<dyn Fn() + Send + Sync>;

/// One connection from the client.
#[derive(Default)]
pub(super) struct Connection {
    pub fate: watch::Sender<Fate>,
    pub watching: Mutex<Option<Call>>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Fate {
    #[default]
    Open,
    Silent,
    Closed,
}

/// A fault that is in force until this is dropped.
#[must_use]
pub struct Injection {
    injected: Arc<Injected>,
    rule: Arc<Rule>,
}

impl Injected {
    pub fn add(
        self: &Arc<Self>,
        fault: Fault,
        traffic: Traffic,
        only: Option<usize>,
        kill: Option<Kill>,
    ) -> Injection {
        let rule = Arc::new(Rule {
            fault,
            traffic,
            hits: AtomicUsize::new(0),
            only,
            kill,
        });
        self.rules.send_modify(|rules| rules.push(rule.clone()));
        for connection in self.connections.lock().iter().filter_map(Weak::upgrade) {
            rule.strike(&connection);
        }
        Injection {
            injected: self.clone(),
            rule,
        }
    }

    pub fn accept(&self) -> Arc<Connection> {
        let mut all = self.connections.lock();
        let connection = Arc::default();
        all.retain(|rule| rule.strong_count() > 0);
        all.push(Arc::downgrade(&connection));
        connection
    }

    /// The latest fault that includes `call`.
    pub fn fault_for(&self, call: &Call) -> Option<Fault> {
        let rules = self.rules.borrow();
        let rule = rules.iter().rfind(|rule| rule.traffic.includes(call))?;
        let number = rule.hits.fetch_add(1, Ordering::Relaxed) + 1;
        rule.only
            .is_none_or(|only| only == number)
            .then_some(rule.fault)
    }

    /// Ends the client, if a rule asks for that and has met its request.
    pub fn kill_if_due(&self) {
        let rules = self.rules.borrow().clone();
        let due = rules
            .iter()
            .filter(|rule| rule.only <= Some(rule.hits.load(Ordering::Relaxed)));
        due.filter_map(|rule| rule.kill.as_ref())
            .for_each(|kill| kill());
    }

    pub async fn stall(&self, call: &Call) {
        let stalls = |rule: &Arc<Rule>| rule.fault == Fault::Stall && rule.traffic.includes(call);
        let mut rules = self.rules.subscribe();
        let _ = rules.wait_for(|rules| !rules.iter().any(stalls)).await;
    }
}

impl Rule {
    /// Only a fault of all traffic reaches a connection that is idle or awaits a reply.
    fn strike(&self, connection: &Connection) {
        let is_included = match &*connection.watching.lock() {
            Some(call) => self.traffic.includes(call),
            None => self.traffic == Traffic::default(),
        };
        match self.fault {
            Fault::HalfOpen if is_included => connection.end(Fate::Silent),
            Fault::Cut | Fault::Status(_) | Fault::Expire if is_included => {
                connection.end(Fate::Closed);
            }
            _ => {}
        }
    }
}

impl Connection {
    pub fn end(&self, fate: Fate) {
        self.fate.send_modify(|known| {
            if *known == Fate::Open {
                *known = fate;
            }
        });
    }

    pub fn begin(&self, call: &Call) {
        *self.watching.lock() = (call.verb == Verb::Watch).then(|| call.clone());
    }
}

impl Injection {
    /// How many requests, and pieces of watches, it has met.
    pub fn hits(&self) -> usize {
        self.rule.hits.load(Ordering::Relaxed)
    }
}

impl Drop for Injection {
    fn drop(&mut self) {
        let is_other = |other: &Arc<Rule>| !Arc::ptr_eq(other, &self.rule);
        self.injected
            .rules
            .send_modify(|rules| rules.retain(is_other));
    }
}
