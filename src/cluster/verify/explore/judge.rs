//! Runs a walk, and holds each of its steps against a new object of the same spec.

use std::collections::HashMap;

use serde_json::Value;

use super::{
    data_loss,
    flaw::{Flaw, Judgement, Remark, changes_between, flaw_in},
    history::History,
    lane::{Lane, Reply},
    site::Outcome,
    snapshot::{Health, Noise, Snapshot, Trouble},
    walk::Step,
};
use crate::model::verify::Check;

pub struct Judge<'a> {
    pub lane: Lane<'a>,
    /// By the text of the object. `None` if the server refuses it.
    references: HashMap<String, Option<Reference>>,
    pub noise: Noise,
    /// False if even the sample does not go.
    pub judges_cleanup: bool,
}

/// What becomes of a new object, under an operator that has just started.
#[derive(Clone)]
struct Reference {
    snapshot: Snapshot,
    flaws: Vec<(Check, Vec<String>)>,
    is_measured_twice: bool,
}

impl<'a> Judge<'a> {
    pub fn new(lane: Lane<'a>) -> Self {
        Self {
            lane,
            references: HashMap::new(),
            noise: Noise::default(),
            judges_cleanup: true,
        }
    }

    pub fn forget(&mut self, walk: &[Step]) {
        for step in walk {
            self.references.remove(&step.object.to_string());
        }
    }

    /// `None` if the server refuses it.
    pub fn reference(&mut self, object: &Value) -> Outcome<Option<Snapshot>> {
        if !self.references.contains_key(&object.to_string()) {
            self.lane.reset(false)?;
            self.create_reference(object)?;
            self.remove_reference(object)?;
        }
        Ok(self.known(object).map(|it| it.snapshot.clone()))
    }

    fn known(&self, object: &Value) -> Option<&Reference> {
        self.references.get(&object.to_string())?.as_ref()
    }

    fn create_reference(&mut self, object: &Value) -> Outcome {
        let is_sample = object == self.lane.site.sample;
        let Reply::Settled(snapshot) = self.lane.take(&Step::to(object), is_sample)? else {
            self.references.insert(object.to_string(), None);
            return Ok(());
        };
        let mut flaws = Vec::from_iter(snapshot.trouble.as_ref().map(flaw_in));
        for _ in (0..self.lane.pace.restarts).filter(|_| snapshot.is_sound()) {
            let changes = changes_between(&snapshot, &self.lane.reconcile_again()?);
            if !changes.is_empty() {
                flaws.push((Check::Rests, changes));
                break;
            }
        }
        let reference = Reference {
            snapshot,
            flaws,
            is_measured_twice: false,
        };
        self.references.insert(object.to_string(), Some(reference));
        Ok(())
    }

    fn remove_reference(&mut self, object: &Value) -> Outcome {
        let left = self.lane.remove()?;
        if let Some(Some(reference)) = self.references.get_mut(&object.to_string())
            && self.judges_cleanup
            && reference.snapshot.is_sound()
            && !left.is_empty()
        {
            reference.flaws.push((Check::Cleanup, left));
        }
        Ok(())
    }

    pub fn judge(&mut self, walk: &[Step]) -> Outcome<Judgement> {
        let dropped = Judgement {
            is_dropped: true,
            ..Judgement::default()
        };
        // Creating and deleting take most of the time, so the first step can stand for its own reference.
        let unmeasured = walk.first().filter(|it| {
            self.lane.pace.is_quick
                && walk.len() > 1
                && it.fault.is_none()
                && !self.references.contains_key(&it.object.to_string())
        });
        for step in walk
            .iter()
            .filter(|it| Some(&it.object) != unmeasured.map(|it| &it.object))
        {
            if self.reference(&step.object)?.is_none() {
                return Ok(dropped);
            }
        }
        let (snapshots, left) = match walk {
            [only] if only.fault.is_none() => Default::default(),
            _ => self.go_through(walk, unmeasured.is_some())?,
        };

        let (mut judgement, mut references) = (Judgement::default(), Vec::new());
        for (index, step) in walk.iter().enumerate() {
            let Some(reference) = self.known(&step.object) else {
                return Ok(dropped);
            };
            let is_repeated = walk[..index].iter().any(|it| it.object == step.object);
            let flaws = reference.flaws.iter().filter(|_| !is_repeated);
            judgement
                .flaws
                .extend(flaws.map(|(symptom, evidence)| Flaw {
                    symptom: *symptom,
                    walk: vec![Step::to(&step.object)],
                    evidence: evidence.clone(),
                }));
            references.push(reference.snapshot.clone());
        }
        judgement.tested.extend([Check::Panics, Check::Accepted]);
        if references.iter().any(Snapshot::is_sound) {
            judgement.tested.insert(Check::Rests);
            judgement
                .tested
                .extend(self.judges_cleanup.then_some(Check::Cleanup));
        }
        judgement.was_cut_short = snapshots.len() < walk.len();
        for (index, (found, new)) in snapshots.iter().zip(&references).enumerate() {
            let Some(found) = found else {
                continue;
            };
            if index == 0 && walk[0].fault.is_none() {
                self.noise.learn(new, found);
                continue;
            }
            let history = History {
                walk: &walk[..=index],
                references: &references[..=index],
                snapshots: &snapshots[..=index],
            };
            if let Some((symptom, evidence)) = self.flaw_at(&history, new, found, &mut judgement)? {
                let walk = history.walk.to_vec();
                judgement.flaws.push(Flaw {
                    symptom,
                    walk,
                    evidence,
                });
                return Ok(judgement);
            }
        }
        let has_worked = snapshots
            .last()
            .is_some_and(|it| it.as_ref().is_some_and(Snapshot::is_sound));
        if has_worked && self.judges_cleanup && !left.is_empty() {
            judgement.flaws.push(Flaw {
                symptom: Check::Cleanup,
                walk: walk[..snapshots.len()].to_vec(),
                evidence: left,
            });
        }
        Ok(judgement)
    }

    /// Stops at a step that the server refuses. One that was interrupted has no snapshot. Also returns
    /// what was left when the object was deleted.
    fn go_through(
        &mut self,
        walk: &[Step],
        measures_first: bool,
    ) -> Outcome<(Vec<Option<Snapshot>>, Vec<String>)> {
        (self.lane).reset(
            walk.iter()
                .any(|it| it.fault.is_some_and(|it| it.needs_proxy())),
        )?;
        let (mut snapshots, mut undisturbed) = (Vec::new(), 0);
        for step in walk {
            let is_reference = measures_first && snapshots.is_empty();
            if is_reference {
                self.create_reference(&step.object)?;
            }
            let Some(new) = self.known(&step.object).map(|it| it.snapshot.clone()) else {
                break;
            };
            let expects_ready = new.health == Health::Ready;
            let reply = match is_reference {
                true => Reply::Settled(new),
                false => self.lane.take(step, expects_ready)?,
            };
            let snapshot;
            (snapshot, undisturbed) = match reply {
                Reply::Refused => break,
                Reply::Interrupted => (None, 0),
                Reply::Settled(snapshot) => (Some(snapshot), 0),
                Reply::Undisturbed(snapshot) => (Some(snapshot), undisturbed + 1),
            };
            let is_stuck = snapshot.as_ref().is_some_and(|it| {
                matches!(
                    it.health,
                    Health::Unready {
                        is_terminal: false,
                        ..
                    }
                ) && expects_ready
                    || it.trouble.as_ref().is_some_and(Trouble::is_fatal)
            });
            snapshots.push(snapshot);
            // A sweep is over once its fault comes too late in both directions.
            if is_stuck || undisturbed == 2 && walk.len() > 4 {
                break;
            }
        }
        Ok((snapshots, self.lane.remove()?))
    }

    fn flaw_at(
        &mut self,
        history: &History,
        new: &Snapshot,
        found: &Snapshot,
        judgement: &mut Judgement,
    ) -> Outcome<Option<(Check, Vec<String>)>> {
        judgement.tested.insert(Check::KeepsData);
        if let Some(trouble) = found.trouble.as_ref().filter(|_| new.trouble.is_none()) {
            let flaw = Some(flaw_in(trouble));
            return Ok(flaw.filter(|it| it.0 != Check::Cleanup || self.judges_cleanup));
        }
        for (step, earlier) in history.since_creation() {
            if data_loss::may_have_lost(earlier, found) {
                self.learn_noise(&step.object)?;
                let lost = data_loss::lost(earlier, found, &self.noise);
                if !lost.is_empty() {
                    return Ok(Some((Check::KeepsData, lost)));
                }
            }
        }
        if new.health != Health::Ready || new.trouble.is_some() {
            return Ok(None);
        }
        let symptom = if history.follows_bad_spec() {
            Check::Undo
        } else {
            Check::Edits
        };
        judgement.tested.insert(if history.has_faults() {
            Check::Faults
        } else {
            symptom
        });
        let remarks = &mut judgement.remarks;
        let stuck = |why: &str| {
            Some((
                symptom,
                vec![format!(
                    "a new object becomes ready, and this one does not: {why}"
                )],
            ))
        };
        match &found.health {
            Health::Ready => {}
            Health::LeftAlone => return Ok(stuck("it is paused, or has gone")),
            Health::Unready { why, is_terminal } => {
                // Going back to smaller volumes is no way to undo anything.
                let is_declined = why.contains("cannot shrink")
                    || !history.is_revert()
                        && (why.contains("resize")
                            || *is_terminal && self.is_declined_anyway(history)?);
                if is_declined {
                    judgement.was_cut_short = true;
                    remarks.push(Remark::Declined(why.clone()));
                    return Ok(None);
                }
                return Ok(stuck(why));
            }
        }
        if !self.noise.differences(new, found).is_empty()
            || !self.noise.status_differences(new, found).is_empty()
        {
            history
                .walk
                .last()
                .map(|it| self.learn_noise(&it.object))
                .transpose()?;
        }
        let differences = self.noise.differences(new, found).into_iter();
        let (asked_for, wrong): (Vec<_>, Vec<_>) = differences.partition(|it| it.is_created_once);
        remarks.extend(
            asked_for
                .into_iter()
                .map(|it| Remark::CreatedOnce(it.title)),
        );
        if wrong.is_empty() {
            let places = self.noise.status_differences(new, found).into_iter();
            remarks.extend(places.map(Remark::Status));
            return Ok(None);
        }
        Ok(Some((
            symptom,
            wrong.into_iter().map(|it| it.text).collect(),
        )))
    }

    /// Whether the reconciler turns that edit down with no fault, too.
    fn is_declined_anyway(&mut self, history: &History) -> Outcome<bool> {
        if history.since_creation().next().is_none() {
            return Ok(false);
        } else if !history.has_faults() {
            return Ok(true);
        }
        let calm = Vec::from_iter(history.walk.iter().map(|it| Step::to(&it.object)));
        let remarks = self.judge(&calm)?.remarks;
        Ok(remarks.iter().any(|it| matches!(it, Remark::Declined(_))))
    }

    /// Makes a second new object, once for each spec.
    pub fn learn_noise(&mut self, object: &Value) -> Outcome {
        let known = self.references.get_mut(&object.to_string());
        let Some(Some(reference)) =
            known.filter(|it| it.as_ref().is_some_and(|it| !it.is_measured_twice))
        else {
            return Ok(());
        };
        reference.is_measured_twice = true;
        self.lane.reset(false)?;
        let is_ready = reference.snapshot.health == Health::Ready;
        if let Reply::Settled(second) = self.lane.take(&Step::to(object), is_ready)? {
            self.noise.learn(&reference.snapshot, &second);
        }
        self.lane.remove()?;
        Ok(())
    }
}
