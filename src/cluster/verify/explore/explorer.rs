//! Turns the flaws of one kind into findings: confirms them, shrinks them, and leaves out what is excused.

use parking_lot::Mutex;

use super::{
    draw::{Field, Source, pointer},
    flaw::Flaw,
    halt::CaseResult,
    judge::Judge,
    progress::{FindingKey, Progress},
    settling::Pace,
    shrink,
    walk::{Fault, Step, Walk},
    write_up::WriteUp,
};
use crate::{
    cluster::verify::{notes::Note, selection::Selection},
    diagnostic::{Error, Result},
    model::verify::Check,
    system::ui,
};

const MOST_SHRINKS: usize = 25;

pub struct Explorer<'a> {
    pub source: &'a Source<'a>,
    pub selection: &'a Selection<'a>,
    pub write_up: WriteUp<'a>,
    pub progress: Mutex<Progress>,
    /// Whether an admission webhook of the kind is left out, so that specs get in which it might refuse or complete.
    pub lacks_a_webhook: bool,
    pub fails_fast: bool,
}

impl Explorer<'_> {
    pub fn replay(&self, walk: &[Step], judge: &mut Judge) -> CaseResult {
        judge.worker.pace = Pace::careful(judge.worker.environment.timeout);
        let judgement = judge.judge(walk)?;
        if let Some(refusal) = judge
            .worker
            .last_refusal
            .take()
            .filter(|_| judgement.flaws.is_empty())
        {
            return Err(Error::new(
                format!("cannot replay the steps, as one is refused: {refusal}"),
                "correct that step; if the CRD is now meant to refuse it, the file has served its purpose",
            )
            .into());
        }
        self.progress.lock().note_tested(&judgement.tested);
        for flaw in &judgement.flaws {
            let field = self.write_up.field_of(flaw, None);
            if self.counts(flaw, &field) && !self.may_await_a_retry(flaw, &field, judge)? {
                self.record(flaw, field)?;
            }
        }
        Ok(())
    }

    /// Whether the flaw would fail the run. If it is excused, this adds a note instead.
    fn counts(&self, flaw: &Flaw, field: &str) -> bool {
        match self.excuse(flaw, field) {
            Some((note, text)) => {
                let mut progress = self.progress.lock();
                if note == Note::Unguarded {
                    progress.undecided.insert(
                        flaw.symptom,
                        "it depends on a webhook; see the note `unguarded`",
                    );
                }
                progress.note(note, field, text);
            }
            None => return self.selection.runs(flaw.check()),
        }
        false
    }

    fn excuse(&self, flaw: &Flaw, field: &str) -> Option<(Note, String)> {
        let mut checks = [flaw.check(), flaw.symptom].into_iter();
        if let Some(waiver) = checks.find_map(|check| self.selection.waiver_for(check, field)) {
            return Some((
                Note::Waived,
                format!("`{}`: {}", waiver.check, waiver.reason.0),
            ));
        }
        if self.lacks_a_webhook && [Check::Accepted, Check::Panics].contains(&flaw.symptom) {
            return Some((Note::Unguarded, flaw.evidence.join("; ")));
        }
        let is_built_in = self
            .source
            .is_built_in(field.trim_start_matches(self.source.kind));
        (flaw.symptom == Check::Accepted && flaw.walk.len() == 1 && is_built_in)
            .then(|| (Note::BuiltIn, flaw.evidence.join("; ")))
    }

    /// Whether shrinking may yet trace it to something that is excused.
    fn may_be_excused(&self, flaw: &Flaw) -> bool {
        let changes = flaw
            .walk
            .iter()
            .flat_map(|step| pointer::differences(self.source.sample, &step.object));
        let mut fields = changes.map(|place| self.write_up.named(&self.source.path_of(&place)));
        let is_above_waiver = |field: &str| {
            let mut waived = self
                .selection
                .waivers
                .iter()
                .filter_map(|waiver| waiver.field.as_ref());
            waived.any(|path| path.starts_with(field))
        };
        !self.selection.runs(flaw.symptom)
            || fields.any(|field| self.excuse(flaw, &field).is_some() || is_above_waiver(&field))
    }

    pub fn pursue(&self, flaw: Flaw, field: Option<&Field>, judge: &mut Judge) -> CaseResult {
        let key = FindingKey {
            check: flaw.check(),
            field: self.write_up.field_of(&flaw, field),
        };
        let is_repeat =
            || flaw.is_on_record() && !self.progress.lock().evidence.insert(flaw.evidence.clone());
        if !self.counts(&flaw, &key.field) || is_repeat() || !self.progress.lock().claim(&key) {
            return Ok(());
        }
        let outcome = self.confirm_and_shrink(&flaw, &key, field, judge);
        if !matches!(outcome, Ok(true))
            && !self.progress.lock().findings.contains_key(&key)
            && !judge.worker.environment.is_cancelled()
        {
            let replay = self.write_up.finding(&flaw, &key.field)?.replay;
            let text = format!("`{}`: {}; {replay}", key.check, flaw.evidence.join("; "));
            let mut progress = self.progress.lock();
            progress.note(Note::Unconfirmed, &key.field, text);
            if outcome.is_err() {
                progress.undecided.insert(
                    key.check,
                    "the budget ended before a second run; see the note `unconfirmed`",
                );
            }
            progress.claimed.remove(&key);
        }
        outcome.map(drop)
    }

    /// Returns whether the flaw was confirmed.
    fn confirm_and_shrink(
        &self,
        flaw: &Flaw,
        key: &FindingKey,
        field: Option<&Field>,
        judge: &mut Judge,
    ) -> CaseResult<bool> {
        let Some(confirmed) = self.confirm(flaw, judge)? else {
            return Ok(false);
        };
        if self.may_await_a_retry(&confirmed, &key.field, judge)? {
            return Ok(true);
        }
        let stop_others = |judge: &mut Judge| {
            if self.fails_fast {
                judge.worker.is_needed |= !judge.worker.environment.is_cancelled();
                judge.worker.environment.cancel();
            }
        };
        if !self.may_be_excused(&confirmed) {
            // It is recorded before shrinking, so that it is not lost if the time ends meanwhile.
            self.record(&confirmed, key.field.clone())?;
            stop_others(judge);
        }
        ui::status(
            "Shrinking",
            format!("a finding of `{}` in {}", key.check, key.field),
        );
        let shrunk = self.shrink(confirmed.clone(), judge)?;
        let shrunk = if shrunk.evidence == confirmed.evidence {
            shrunk
        } else {
            match self.confirm(&shrunk, judge)? {
                Some(again) if !self.may_await_a_retry(&again, &key.field, judge)? => again,
                _ => confirmed,
            }
        };
        let field = self.write_up.field_of(&shrunk, field);
        self.progress.lock().findings.remove(key);
        if self.counts(&shrunk, &field) {
            self.record(&shrunk, field)?;
            stop_others(judge);
        }
        Ok(true)
    }

    /// Whether the flaw follows an injected error, and a restart mends it. Another program does not say when it
    /// will try again, and many wait for minutes. So that is neither a failure nor a pass, and this notes it.
    fn may_await_a_retry(&self, flaw: &Flaw, field: &str, judge: &mut Judge) -> CaseResult<bool> {
        let mut faults = flaw.walk.iter().filter_map(|step| step.fault);
        if judge.worker.environment.has_transcript
            || flaw.symptom == Check::Panics
            || !faults.any(Fault::is_error)
        {
            return Ok(false);
        }
        let pace = judge.worker.pace;
        judge.worker.pace = Pace::careful(judge.worker.environment.timeout);
        judge.worker.pace.restarts_after_errors = true;
        let again = shows(&flaw.walk, flaw.symptom, judge);
        judge.worker.pace = pace;
        if again?.is_some() {
            return Ok(false);
        }
        let mut progress = self.progress.lock();
        progress.note(Note::Unretried, field, flaw.evidence.join("; "));
        let why = "after an error it tries again late, or never; see the note `unretried`";
        progress.undecided.insert(Check::Faults, why);
        Ok(true)
    }

    fn record(&self, flaw: &Flaw, field: String) -> Result<()> {
        let finding = self.write_up.finding(flaw, &field)?;
        let key = FindingKey {
            check: flaw.check(),
            field,
        };
        self.progress.lock().findings.insert(key, finding);
        Ok(())
    }

    /// Runs the flaw's walk again from nothing, and waits much longer at each step.
    fn confirm(&self, flaw: &Flaw, judge: &mut Judge) -> CaseResult<Option<Flaw>> {
        if flaw.is_on_record() {
            return Ok(Some(flaw.clone()));
        }
        judge.forget(&flaw.walk);
        judge.worker.pace = Pace::careful(judge.worker.environment.timeout);
        if flaw.symptom != Check::Rests {
            judge.worker.pace.restarts = 0;
        }
        let again = shows(&flaw.walk, flaw.symptom, judge);
        judge.worker.pace = Pace::QUICK;
        again
    }

    fn shrink(&self, mut flaw: Flaw, judge: &mut Judge) -> CaseResult<Flaw> {
        let mut tried: Vec<Walk> = Vec::new();
        while tried.len() < MOST_SHRINKS {
            let simpler =
                shrink::simpler(&flaw.walk, self.source.sample, self.write_up.longest(&flaw));
            let Some(walk) = simpler.into_iter().find(|walk| !tried.contains(walk)) else {
                break;
            };
            flaw = shows(&walk, flaw.symptom, judge)?.unwrap_or(flaw);
            tried.push(walk);
        }
        Ok(flaw)
    }
}

fn shows(walk: &[Step], symptom: Check, judge: &mut Judge) -> CaseResult<Option<Flaw>> {
    let mut flaws = judge.judge(walk)?.flaws.into_iter();
    Ok(flaws.rfind(|flaw| flaw.symptom == symptom))
}
