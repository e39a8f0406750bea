//! Runs a walk, and compares each of its steps with a new object of the same spec.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::{
    data_loss,
    flaw::{Defect, Flaw, Judgement, Remark, changes_between},
    halt::CaseResult,
    history::History,
    maintained::Maintained,
    snapshot::{Difference, Health, Noise, Snapshot, Trouble},
    walk::Step,
    worker::{Reply, Worker},
};
use crate::model::verify::Check;

pub struct Judge<'a> {
    pub worker: Worker<'a>,
    /// What became of each new object so far, by its JSON text. It is `None` if the server refused the object.
    references: HashMap<String, Option<Reference>>,
    pub noise: Noise,
    maintained: Maintained,
    /// The edits that have been made backwards, to see what the operator maintains. Each is its two objects' JSON.
    reversed: HashSet<[String; 2]>,
    /// Whether leftovers count as a flaw. They do not if even the unchanged sample leaves some.
    pub judges_cleanup: bool,
}

/// What becomes of a new object, under an operator that has just started.
#[derive(Clone)]
struct Reference {
    snapshot: Snapshot,
    defects: Vec<Defect>,
    is_measured_twice: bool,
}

/// What became of the object that went through a walk.
#[derive(Default)]
struct Walked {
    /// There is one for each step that was taken. It is `None` if the step was interrupted.
    snapshots: Vec<Option<Snapshot>>,
    /// What stayed behind when the object was deleted.
    left: Vec<String>,
    /// Whether some step has met its fault.
    was_disturbed: bool,
}

impl<'a> Judge<'a> {
    pub fn new(worker: Worker<'a>) -> Self {
        let mut noise = Noise::default();
        noise.ignores_order = !worker.environment.has_transcript;
        Self {
            worker,
            references: HashMap::new(),
            noise,
            maintained: Maintained::default(),
            reversed: HashSet::new(),
            judges_cleanup: true,
        }
    }

    pub fn forget(&mut self, walk: &[Step]) {
        for step in walk {
            self.references.remove(&step.object.to_string());
        }
    }

    /// Returns what a new `object` comes to, creating it the first time. That is `None` if the server refuses it.
    pub fn reference(&mut self, object: &Value) -> CaseResult<Option<Snapshot>> {
        if !self.references.contains_key(&object.to_string()) {
            self.worker.reset(false)?;
            self.create_reference(object)?;
            self.remove_reference(object)?;
        }
        Ok(self
            .known(object)
            .map(|reference| reference.snapshot.clone()))
    }

    fn known(&self, object: &Value) -> Option<&Reference> {
        self.references.get(&object.to_string())?.as_ref()
    }

    fn create_reference(&mut self, object: &Value) -> CaseResult {
        let is_sample = object == self.worker.environment.sample;
        let Reply::Settled(snapshot) = self.worker.take(&Step::to(object), is_sample)? else {
            self.references.insert(object.to_string(), None);
            return Ok(());
        };
        let mut defects = Vec::from_iter(snapshot.trouble.as_ref().map(Defect::of));
        for _ in (0..self.worker.pace.restarts).filter(|_| snapshot.is_sound()) {
            let changes = changes_between(&snapshot, &self.worker.reconcile_again()?);
            if !changes.is_empty() {
                defects.push(Defect::new(Check::Rests, changes));
                break;
            }
        }
        let reference = Reference {
            snapshot,
            defects,
            is_measured_twice: false,
        };
        self.references.insert(object.to_string(), Some(reference));
        Ok(())
    }

    fn remove_reference(&mut self, object: &Value) -> CaseResult {
        let left = self.worker.remove()?;
        if let Some(Some(reference)) = self.references.get_mut(&object.to_string())
            && self.judges_cleanup
            && reference.snapshot.is_sound()
            && !left.is_empty()
        {
            reference.defects.push(Defect::new(Check::Cleanup, left));
        }
        Ok(())
    }

    pub fn judge(&mut self, walk: &[Step]) -> CaseResult<Judgement> {
        let dropped = Judgement {
            is_dropped: true,
            ..Judgement::default()
        };
        // Creating and deleting take most of the time, so the first step can stand for its own reference.
        let unmeasured = walk.first().filter(|first| {
            self.worker.pace.is_quick
                && walk.len() > 1
                && first.fault.is_none()
                && !self.references.contains_key(&first.object.to_string())
        });
        for step in walk
            .iter()
            .filter(|step| Some(&step.object) != unmeasured.map(|first| &first.object))
        {
            if self.reference(&step.object)?.is_none() {
                return Ok(dropped);
            }
        }
        let Walked {
            snapshots,
            left,
            was_disturbed,
        } = match walk {
            [only] if only.fault.is_none() => Default::default(),
            _ => self.go_through(walk, unmeasured.is_some())?,
        };

        let mut judgement = Judgement::default();
        let mut references = Vec::new();
        for (index, step) in walk.iter().enumerate() {
            let Some(reference) = self.known(&step.object) else {
                return Ok(dropped);
            };
            let is_repeated = walk[..index]
                .iter()
                .any(|earlier| earlier.object == step.object);
            if !is_repeated {
                let defects = reference.defects.iter().cloned();
                judgement
                    .flaws
                    .extend(defects.map(|defect| defect.shown_by(vec![Step::to(&step.object)])));
            }
            references.push(reference.snapshot.clone());
        }
        judgement.tested.insert(Check::Panics);
        for reference in &references {
            let has_children = !reference.children.is_empty();
            let can_leave = self.judges_cleanup && (has_children || reference.has_finalizer);
            judgement
                .tested
                .extend(has_children.then_some(Check::Accepted));
            if reference.is_sound() {
                judgement.tested.insert(Check::Rests);
                judgement.tested.extend(can_leave.then_some(Check::Cleanup));
            }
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
                was_disturbed,
                references: &references[..=index],
                snapshots: &snapshots[..=index],
            };
            if let Some(defect) = self.defect_at(&history, new, found, &mut judgement)? {
                judgement.flaws.push(defect.shown_by(history.walk.to_vec()));
                return Ok(judgement);
            }
        }
        let has_worked = snapshots
            .last()
            .is_some_and(|last| last.as_ref().is_some_and(Snapshot::is_sound));
        if has_worked && self.judges_cleanup && !left.is_empty() {
            judgement.flaws.push(Flaw {
                symptom: Check::Cleanup,
                walk: walk[..snapshots.len()].to_vec(),
                evidence: left,
            });
        }
        Ok(judgement)
    }

    /// Takes the steps in turn, up to the first that the server refuses, and then deletes the object.
    fn go_through(&mut self, walk: &[Step], measures_first: bool) -> CaseResult<Walked> {
        self.worker.reset(
            walk.iter()
                .any(|step| step.fault.is_some_and(|fault| fault.needs_proxy())),
        )?;
        let mut snapshots = Vec::new();
        let mut undisturbed = 0;
        let mut was_disturbed = false;
        for step in walk {
            let is_reference = measures_first && snapshots.is_empty();
            if is_reference {
                self.create_reference(&step.object)?;
            }
            let Some(new) = self
                .known(&step.object)
                .map(|reference| reference.snapshot.clone())
            else {
                break;
            };
            let expects_ready = new.health == Health::Ready;
            let reply = if is_reference {
                Reply::Settled(new)
            } else {
                self.worker.take(step, expects_ready)?
            };
            was_disturbed |=
                step.fault.is_some() && !matches!(reply, Reply::Undisturbed(_) | Reply::Refused);
            undisturbed = match reply {
                Reply::Undisturbed(_) => undisturbed + 1,
                _ => 0,
            };
            let snapshot = match reply {
                Reply::Refused => break,
                Reply::Interrupted => None,
                Reply::Settled(snapshot) | Reply::Undisturbed(snapshot) => Some(snapshot),
            };
            let is_stuck = snapshot.as_ref().is_some_and(|snapshot| {
                matches!(
                    snapshot.health,
                    Health::Unready {
                        is_terminal: false,
                        ..
                    }
                ) && expects_ready
                    || snapshot.trouble.as_ref().is_some_and(Trouble::is_fatal)
            });
            if let (Some(Some(before)), Some(after), false) =
                (snapshots.last(), &snapshot, step.is_recreated)
            {
                self.maintained.learn(before, after);
            }
            snapshots.push(snapshot);
            // A sweep is over once the operator has made too few requests to meet the fault, on the way there and back.
            if is_stuck || undisturbed == 2 && walk.len() > 4 {
                break;
            }
        }
        let left = self.worker.remove()?;
        Ok(Walked {
            snapshots,
            left,
            was_disturbed,
        })
    }

    fn defect_at(
        &mut self,
        history: &History,
        new: &Snapshot,
        found: &Snapshot,
        judgement: &mut Judgement,
    ) -> CaseResult<Option<Defect>> {
        if history
            .since_creation()
            .any(|(_, earlier)| earlier.holds_data())
        {
            judgement.tested.insert(Check::KeepsData);
        }
        if let Some(trouble) = found.trouble.as_ref().filter(|_| new.trouble.is_none()) {
            let defect = Defect::of(trouble);
            let is_judged = defect.symptom != Check::Cleanup || self.judges_cleanup;
            return Ok(is_judged.then_some(defect));
        }
        for (step, earlier) in history.since_creation() {
            if data_loss::may_have_lost(earlier, found) {
                self.learn_noise(&step.object)?;
                let lost = data_loss::lost(earlier, found, &self.noise);
                if !lost.is_empty() {
                    return Ok(Some(Defect::new(Check::KeepsData, lost)));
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
        if new.has_result() && !history.has_faults() {
            judgement.tested.insert(symptom);
        } else if new.has_result() && history.was_disturbed {
            judgement.tested.insert(Check::Faults);
        }
        let remarks = &mut judgement.remarks;
        let stuck = |why: &str| {
            let evidence = format!("a new object becomes ready, and this one does not: {why}");
            Some(Defect::new(symptom, vec![evidence]))
        };
        match &found.health {
            Health::Ready => {}
            Health::LeftAlone => return Ok(stuck("it is paused, or has gone")),
            Health::Unready { why, is_terminal } => {
                // Volumes cannot shrink, so a refusal of that is no flaw even when the step undoes an edit.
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
                .map(|step| self.learn_noise(&step.object))
                .transpose()?;
        }
        let differences = self.noise.differences(new, found).into_iter();
        let (asked_for, mut wrong): (Vec<_>, Vec<_>) =
            differences.partition(|difference| difference.is_created_once);
        remarks.extend(
            asked_for
                .into_iter()
                .map(|difference| Remark::CreatedOnce(difference.title)),
        );
        if !self.worker.environment.has_transcript {
            let unapplied = self.take_unmaintained(history, &mut wrong)?;
            remarks.extend(
                unapplied
                    .into_iter()
                    .map(|difference| Remark::Unapplied(difference.text)),
            );
        }
        if wrong.is_empty() {
            let places = self.noise.status_differences(new, found).into_iter();
            remarks.extend(places.map(Remark::Status));
            return Ok(None);
        }
        Ok(Some(Defect::new(
            symptom,
            wrong
                .into_iter()
                .map(|difference| difference.text)
                .collect(),
        )))
    }

    /// Takes out of `differences` those in places that the operator changes neither for the last edit of
    /// `history`, nor for its reverse, nor for any other so far.
    fn take_unmaintained(
        &mut self,
        history: &History,
        differences: &mut Vec<Difference>,
    ) -> CaseResult<Vec<Difference>> {
        if let [.., before, after] = history.walk
            && differences
                .iter()
                .any(|difference| !self.maintained.covers(difference))
            && self
                .reversed
                .insert([after, before].map(|step| step.object.to_string()))
        {
            let mut walk = vec![Step::to(&after.object), Step::to(&before.object)];
            // A fault may have kept the operator from what it does otherwise.
            walk.extend(history.has_faults().then(|| Step::to(&after.object)));
            self.go_through(&walk, false)?;
        }
        Ok(differences
            .extract_if(.., |difference| !self.maintained.covers(difference))
            .collect())
    }

    /// Whether the reconciler turns that edit down with no fault, too.
    fn is_declined_anyway(&mut self, history: &History) -> CaseResult<bool> {
        if history.since_creation().next().is_none() {
            return Ok(false);
        } else if !history.has_faults() {
            return Ok(true);
        }
        let calm = Vec::from_iter(history.walk.iter().map(|step| Step::to(&step.object)));
        let remarks = self.judge(&calm)?.remarks;
        Ok(remarks
            .iter()
            .any(|remark| matches!(remark, Remark::Declined(_))))
    }

    /// Makes a second new object, once for each spec, to learn which fields differ between any two.
    pub fn learn_noise(&mut self, object: &Value) -> CaseResult {
        let known = self.references.get_mut(&object.to_string());
        let Some(Some(reference)) = known.filter(|known| {
            known
                .as_ref()
                .is_some_and(|reference| !reference.is_measured_twice)
        }) else {
            return Ok(());
        };
        reference.is_measured_twice = true;
        self.worker.reset(false)?;
        let is_ready = reference.snapshot.health == Health::Ready;
        if let Reply::Settled(second) = self.worker.take(&Step::to(object), is_ready)? {
            self.noise.learn(&reference.snapshot, &second);
        }
        self.worker.remove()?;
        Ok(())
    }
}
