//! Where one case at a time runs: a namespace, an operator, and one object.

use std::{thread::sleep, time::Duration};

use opgen_fault_proxy::{self, Injection, Traffic, Verb};
use serde_json::{Value, json};

use super::{
    family::{Family, Territory},
    runner::{LANE_LABEL, Runner},
    settling::{Pace, Settling},
    site::{Outcome, Site},
    snapshot::{Health, Snapshot, Trouble},
    walk::{Fault, Step},
};
use crate::{
    cluster::{self, ApiClient},
    diagnostic::Result,
};

const WATCH_LAG: Duration = Duration::from_millis(300);
const INTERRUPTED_AFTER: Duration = Duration::from_millis(40);
/// A name this long is being tested for its length.
const LONG_NAME: usize = 50;

pub struct Lane<'a> {
    pub site: &'a Site<'a>,
    /// `None` in the sample's own place, with no other operator running.
    place: Option<Place>,
    api: ApiClient,
    runner: Runner<'a>,
    family: Family,
    /// As the server last returned it. Null if there is none.
    stored: Value,
    pub pace: Pace,
    /// Whether it goes on when the others are cancelled.
    pub is_needed: bool,
}

pub struct Place {
    pub letter: char,
    pub namespace: String,
}

pub enum Reply {
    Settled(Snapshot),
    /// The same, but the operator made too few requests to meet the fault.
    Undisturbed(Snapshot),
    Interrupted,
    /// By the server or a webhook.
    Refused,
}

impl<'a> Lane<'a> {
    pub fn new(site: &'a Site<'a>, place: Option<Place>) -> Result<Self> {
        Ok(Self {
            runner: Runner::new(site, place.as_ref().map(|it| &*it.namespace))?,
            api: site.cluster.api()?,
            site,
            place,
            family: Family::default(),
            stored: Value::Null,
            pace: Pace::QUICK,
            is_needed: false,
        })
    }

    /// With no object, and an operator that remembers none.
    pub fn reset(&mut self, needs_proxy: bool) -> Result<()> {
        self.remove()?;
        self.runner.use_proxy(needs_proxy)?;
        self.runner.restart(None)
    }

    /// Takes over the sample itself, in order to remove it.
    pub fn adopt(&mut self, stored: Value) {
        self.family = Family::new(self.site.mirror, Territory::Nowhere);
        self.family.found_with(&stored);
        self.stored = stored;
    }

    pub fn take(&mut self, step: &Step, expects_ready: bool) -> Outcome<Reply> {
        let injection = step.fault.and_then(|it| self.inject(it));
        let left = if step.is_recreated {
            self.remove()?
        } else {
            Vec::new()
        };
        if !left.is_empty() {
            let trouble = Some(Trouble::Leftovers(left));
            return Ok(Reply::Settled(Snapshot {
                trouble,
                ..Snapshot::default()
            }));
        }
        let crash_after = match step.fault {
            Some(Fault::KilledAtWrite(number)) => Some(number),
            _ => None,
        };
        let is_down = crash_after.is_some() || step.fault == Some(Fault::Down);
        if is_down {
            self.runner.stop();
        }
        let is_stored = self.write(&step.object)?;
        if is_down {
            self.runner.restart(crash_after.filter(|_| is_stored))?;
        }
        if !is_stored {
            return Ok(Reply::Refused);
        }
        let is_met = match step.fault {
            Some(Fault::Interrupted) => {
                sleep(INTERRUPTED_AFTER);
                return Ok(Reply::Interrupted);
            }
            Some(Fault::LateWatches) => {
                sleep(WATCH_LAG * 3);
                true
            }
            Some(Fault::KilledAtWrite(_)) => {
                self.settle(expects_ready)?;
                let has_crashed = !self.runner.is_running();
                self.runner.restart(None)?;
                has_crashed
            }
            Some(Fault::FailedRequest(number) | Fault::LostReply(number)) => {
                let snapshot = self.settle(expects_ready)?;
                return Ok(match injection.is_some_and(|it| it.hits() >= number) {
                    true => Reply::Settled(snapshot),
                    false => Reply::Undisturbed(snapshot),
                });
            }
            Some(Fault::Down) | None => true,
        };
        drop(injection);
        let snapshot = self.settle(expects_ready)?;
        Ok(if is_met {
            Reply::Settled(snapshot)
        } else {
            Reply::Undisturbed(snapshot)
        })
    }

    /// Creates the sample, learns how long it may stand still, and returns whether it became ready.
    pub fn try_sample(&mut self) -> bool {
        self.pace = Pace::MEASURING;
        let step = Step::to(self.site.sample);
        let is_ready = self.reset(false).is_ok()
            && matches!(self.take(&step, true), Ok(Reply::Settled(it)) if it.health == Health::Ready);
        self.pace = Pace::QUICK;
        is_ready
    }

    /// Has a new process reconcile the object again.
    pub fn reconcile_again(&mut self) -> Outcome<Snapshot> {
        self.runner.restart(None)?;
        self.settle(true)
    }

    fn inject(&self, fault: Fault) -> Option<Injection> {
        let proxy = self.runner.proxy.as_ref()?;
        let once = |number, fault, verbs| {
            Some(proxy.inject_into_request(number, fault, Traffic::of(verbs)))
        };
        match fault {
            Fault::FailedRequest(number) => once(
                number,
                opgen_fault_proxy::Fault::Status(500),
                &[Verb::Get, Verb::Write],
            ),
            Fault::LostReply(number) => {
                once(number, opgen_fault_proxy::Fault::LoseReply, &[Verb::Write])
            }
            Fault::LateWatches => Some(proxy.inject(
                opgen_fault_proxy::Fault::Delay(WATCH_LAG),
                Traffic::of(&[Verb::Watch]),
            )),
            _ => None,
        }
    }

    /// Returns whether the server took it.
    fn write(&mut self, object: &Value) -> Result<bool> {
        if !self.stored.is_null() {
            return self.edit("/spec", object.get("spec"));
        }
        let (object, resource) = (self.placed(object), &self.site.resource);
        let territory = match &self.place {
            Some(place) if resource.namespaced => Territory::Namespace(place.namespace.clone()),
            Some(_) => Territory::Nowhere,
            None => Territory::Everywhere,
        };
        self.family = Family::new(self.site.mirror, territory);
        let collection = resource.collection_path(Some(cluster::namespace(&object)));
        self.stored = self
            .api
            .offer("POST", &collection, &object)?
            .unwrap_or_default();
        self.family.found_with(&self.stored);
        Ok(!self.stored.is_null())
    }

    fn edit(&mut self, pointer: &str, value: Option<&Value>) -> Result<bool> {
        let patch = match value {
            Some(value) => json!([{"op": "add", "path": pointer, "value": value}]),
            None => json!([{"op": "remove", "path": pointer}]),
        };
        let path = self.site.resource.path_of(&self.stored);
        let stored = self.api.offer("PATCH", &path, &patch)?.unwrap_or_default();
        let is_stored = !stored.is_null();
        if is_stored {
            self.stored = stored;
        }
        Ok(is_stored)
    }

    fn placed(&self, object: &Value) -> Value {
        let (mut object, is_namespaced) = (object.clone(), self.site.resource.namespaced);
        let (mut name, metadata) = (cluster::name(&object).to_owned(), &mut object["metadata"]);
        match &self.place {
            None if is_namespaced && metadata["namespace"].is_null() => {
                metadata["namespace"] = "default".into()
            }
            None => {}
            Some(place) => {
                metadata["labels"][LANE_LABEL] = place.namespace.as_str().into();
                if is_namespaced {
                    metadata["namespace"] = place.namespace.as_str().into();
                } else {
                    if name.len() >= LONG_NAME {
                        name.pop();
                    }
                    metadata["name"] = format!("{name}{}", place.letter).into();
                }
            }
        }
        object
    }

    fn settling(&mut self) -> Settling<'_, 'a> {
        Settling {
            site: self.site,
            api: &self.api,
            runner: &mut self.runner,
            family: &mut self.family,
            pace: self.pace,
            is_needed: self.is_needed,
        }
    }

    fn settle(&mut self, expects_ready: bool) -> Outcome<Snapshot> {
        let revision = cluster::revision(&self.stored);
        let mut snapshot = self.settling().snapshot(revision, expects_ready)?;
        if let Some(exit) = self.runner.exit() {
            snapshot.trouble = Some(Trouble::Exit(exit));
        }
        Ok(snapshot)
    }

    /// Deletes the object, and returns what did not go with it. That is then removed by force.
    pub fn remove(&mut self) -> Result<Vec<String>> {
        if self.stored.is_null() {
            return Ok(Vec::new());
        }
        if self.place.is_none() {
            self.restore_sample()?;
        }
        let stored = std::mem::take(&mut self.stored);
        self.settling().remove(&stored)
    }

    /// Copies could not run side by side, so they share something outside the cluster. A spec such as
    /// `deletionPolicy: Retain` would leave that in the way of all later cases.
    fn restore_sample(&mut self) -> Result<()> {
        let spec = &self.site.sample["spec"];
        if self.stored["spec"] != *spec && !self.edit("/spec", Some(spec))? {
            for (name, value) in spec.as_object().into_iter().flatten() {
                self.edit(&super::draw::pointer::below("/spec", name), Some(value))?;
            }
        }
        Ok(())
    }
}

impl Drop for Lane<'_> {
    fn drop(&mut self) {
        self.pace = Pace::QUICK;
        // The control plane goes soon anyway. This is for what the operator has made elsewhere.
        let _ = self.remove();
    }
}
