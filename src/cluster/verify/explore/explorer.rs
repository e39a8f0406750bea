//! Turns the flaws of one kind into findings: confirms them, shrinks them, and leaves out what is excused.

use parking_lot::Mutex;

use super::{
    draw::{Field, Source, pointer},
    flaw::Flaw,
    judge::Judge,
    ledger::{Ledger, Note},
    settling::Pace,
    shrink,
    site::Outcome,
    walk::{Step, Walk},
    write_up::WriteUp,
};
use crate::{
    cluster::verify::selection::Selection, diagnostic::Result, model::verify::Check, system::ui,
};

const MOST_SHRINKS: usize = 25;

pub struct Explorer<'a> {
    pub source: &'a Source<'a>,
    pub selection: &'a Selection<'a>,
    pub write_up: WriteUp<'a>,
    pub ledger: Mutex<Ledger>,
    pub fails_fast: bool,
}

impl Explorer<'_> {
    pub fn replay(&self, walk: &[Step], judge: &mut Judge) -> Outcome<bool> {
        judge.lane.pace = Pace::careful(judge.lane.site.timeout);
        let judgement = judge.judge(walk)?;
        self.ledger.lock().tested.extend(&judgement.tested);
        for flaw in &judgement.flaws {
            let field = self.write_up.field_of(flaw, None);
            if self.counts(flaw, &field) {
                self.record(flaw, field)?;
            }
        }
        Ok(!judgement.is_dropped)
    }

    /// Whether it would fail the run. If it would only be noted, notes it.
    fn counts(&self, flaw: &Flaw, field: &str) -> bool {
        match self.excuse(flaw, field) {
            Some((note, text)) => self.ledger.lock().note(note, field, text),
            None => return self.selection.runs(flaw.check()),
        }
        false
    }

    fn excuse(&self, flaw: &Flaw, field: &str) -> Option<(Note, String)> {
        let mut checks = [flaw.check(), flaw.symptom].into_iter();
        if let Some(waiver) = checks.find_map(|it| self.selection.waiver_for(it, field)) {
            return Some((
                Note::Waived,
                format!("`{}`: {}", waiver.check, waiver.reason.0),
            ));
        }
        let is_built_in = self
            .source
            .is_built_in(field.trim_start_matches(self.source.kind));
        (flaw.symptom == Check::Accepted && flaw.walk.len() == 1 && is_built_in)
            .then(|| (Note::BuiltIn, flaw.evidence.join("; ")))
    }

    /// Whether shrinking may yet trace it to something that is excused.
    fn may_be_excused(&self, flaw: &Flaw) -> bool {
        let changes =
            (flaw.walk.iter()).flat_map(|it| pointer::differences(self.source.sample, &it.object));
        let mut fields = changes.map(|it| self.write_up.named(&self.source.path_of(&it)));
        let is_above_waiver = |field: &str| {
            let mut waived = self
                .selection
                .waivers
                .iter()
                .filter_map(|it| it.field.as_ref());
            waived.any(|it| it.starts_with(field))
        };
        !self.selection.runs(flaw.symptom)
            || fields.any(|it| self.excuse(flaw, &it).is_some() || is_above_waiver(&it))
    }

    pub fn pursue(&self, flaw: Flaw, field: Option<&Field>, judge: &mut Judge) -> Outcome {
        let key = (flaw.check(), self.write_up.field_of(&flaw, field));
        let is_repeat =
            || flaw.is_on_record() && !self.ledger.lock().evidence.insert(flaw.evidence.clone());
        if !self.counts(&flaw, &key.1) || is_repeat() || !self.ledger.lock().claim(key.0, &key.1) {
            return Ok(());
        }
        let outcome = self.settle_on(&flaw, &key, field, judge);
        if !matches!(outcome, Ok(true))
            && !self.ledger.lock().findings.contains_key(&key)
            && !judge.lane.site.is_cancelled()
        {
            let replay = self.write_up.finding(&flaw, &key.1)?.replay;
            let text = format!("`{}`: {}; {replay}", key.0, flaw.evidence.join("; "));
            let mut ledger = self.ledger.lock();
            ledger.note(Note::Unconfirmed, &key.1, text);
            ledger.claimed.remove(&key);
        }
        outcome.map(drop)
    }

    /// Confirms it and shrinks it. Returns whether it was confirmed.
    fn settle_on(
        &self,
        flaw: &Flaw,
        key: &(Check, String),
        field: Option<&Field>,
        judge: &mut Judge,
    ) -> Outcome<bool> {
        let Some(confirmed) = self.confirm(flaw, judge)? else {
            return Ok(false);
        };
        let stop_others = |judge: &mut Judge| {
            if self.fails_fast {
                judge.lane.is_needed |= !judge.lane.site.is_cancelled();
                judge.lane.site.cancel();
            }
        };
        if !self.may_be_excused(&confirmed) {
            // So that it is not lost if the time ends before it has shrunk.
            self.record(&confirmed, key.1.clone())?;
            stop_others(judge);
        }
        ui::status(
            "Shrinking",
            format!("a finding of `{}` in {}", key.0, key.1),
        );
        let shrunk = self.shrink(confirmed.clone(), judge)?;
        let shrunk = match shrunk.evidence == confirmed.evidence {
            true => shrunk,
            false => self.confirm(&shrunk, judge)?.unwrap_or(confirmed),
        };
        let field = self.write_up.field_of(&shrunk, field);
        self.ledger.lock().findings.remove(key);
        if self.counts(&shrunk, &field) {
            self.record(&shrunk, field)?;
            stop_others(judge);
        }
        Ok(true)
    }

    fn record(&self, flaw: &Flaw, field: String) -> Result<()> {
        let finding = self.write_up.finding(flaw, &field)?;
        (self.ledger.lock().findings).insert((flaw.check(), field), finding);
        Ok(())
    }

    /// Runs it again from nothing, and waits much longer at each step.
    fn confirm(&self, flaw: &Flaw, judge: &mut Judge) -> Outcome<Option<Flaw>> {
        if flaw.is_on_record() {
            return Ok(Some(flaw.clone()));
        }
        judge.forget(&flaw.walk);
        judge.lane.pace = Pace::careful(judge.lane.site.timeout);
        if flaw.symptom != Check::Rests {
            judge.lane.pace.restarts = 0;
        }
        let again = shows(&flaw.walk, flaw.symptom, judge);
        judge.lane.pace = Pace::QUICK;
        again
    }

    fn shrink(&self, mut flaw: Flaw, judge: &mut Judge) -> Outcome<Flaw> {
        let mut tried: Vec<Walk> = Vec::new();
        while tried.len() < MOST_SHRINKS {
            let simpler =
                shrink::simpler(&flaw.walk, self.source.sample, self.write_up.longest(&flaw));
            let Some(walk) = simpler.into_iter().find(|it| !tried.contains(it)) else {
                break;
            };
            flaw = shows(&walk, flaw.symptom, judge)?.unwrap_or(flaw);
            tried.push(walk);
        }
        Ok(flaw)
    }
}

fn shows(walk: &[Step], symptom: Check, judge: &mut Judge) -> Outcome<Option<Flaw>> {
    let mut flaws = judge.judge(walk)?.flaws.into_iter();
    Ok(flaws.rfind(|it| it.symptom == symptom))
}
