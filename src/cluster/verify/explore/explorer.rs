//! Takes the cases of one kind in turn, and turns the flaws that they show into findings.

use parking_lot::Mutex;
use serde_json::Value;

use super::{
    draw::{COUNT_STEP, Case, Field, Plan, Source, is_leap, pointer},
    judge::{Flaw, Judge, Judgement, Remark},
    ledger::{Ledger, Note},
    settling::Pace,
    shrink,
    site::{Halt, Outcome},
    snapshot::Health,
    walk::{Step, Walk},
    write_up::WriteUp,
};
use crate::{cluster::verify::Selection, diagnostic::Result, model::verify::Check, system::ui};

/// More than the digits of a number can add to its children.
const BULK_OF_A_COUNT: i64 = 16;
const MOST_SHRINKS: usize = 25;

pub struct Explorer<'a> {
    pub source: &'a Source<'a>,
    pub selection: &'a Selection<'a>,
    pub write_up: WriteUp<'a>,
    pub ledger: Mutex<Ledger>,
    pub fails_fast: bool,
}

/// What a change does to a new object.
#[derive(PartialEq)]
enum Effect {
    None,
    Changes,
    Breaks,
}

impl Explorer<'_> {
    /// Every lane runs this, until the plan or the time ends.
    pub fn work(&self, plan: &Plan, judge: &mut Judge) -> Result<()> {
        let site = judge.lane.site;
        while !site.is_out_of_time() && !site.is_cancelled() {
            let index = {
                let next = &mut self.ledger.lock().next_case;
                std::mem::replace(next, *next + 1)
            };
            let Some(case) = plan.cases.get(index) else {
                break;
            };
            match self.try_case(plan, case, judge) {
                Ok(()) => self.ledger.lock().cases += 1,
                Err(Halt::OutOfTime) => break,
                Err(Halt::Failed(error)) => {
                    site.cancel();
                    return Err(error);
                }
            }
        }
        Ok(())
    }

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

    fn try_case(&self, plan: &Plan, case: &Case, judge: &mut Judge) -> Outcome {
        let field = plan.field_of(case);
        let Some(walk) = plan.walk(case, self.source.sample) else {
            return Ok(());
        };
        let is_edit = matches!(case, Case::Edit { .. });
        let is_idle =
            field.is_some_and(|it| self.ledger.lock().unfit_for_faults.contains(&it.path));
        if case.is_about_faults() && (is_idle || !self.selection.runs(Check::Faults)) {
            return Ok(());
        }
        let edit = field.zip(plan.ends_of(case));
        if let Some((field, [from, to])) = &edit
            && self.is_count(field, from, to, judge)?
        {
            return Ok(());
        }
        let mut judgement = judge.judge(&walk)?;
        self.ledger.lock().cases_dropped += usize::from(judgement.is_dropped);
        if let Some((field, [from, to])) = edit.as_ref().filter(|_| is_edit) {
            let effect = self.note_effect(field, from, to, judge)?;
            let is_one_way = judgement.was_cut_short;
            if (effect == Effect::Breaks || is_one_way)
                && judgement.flaws.iter().all(|it| it.walk.len() == 1)
            {
                // The walk began with the change. This one makes it to an object that works.
                let forwards = judge.judge(&[from, to, from].map(Step::to))?;
                judgement
                    .flaws
                    .extend(forwards.flaws.into_iter().filter(|it| it.walk.len() > 1));
                judgement.remarks.extend(forwards.remarks);
                judgement.tested.extend(forwards.tested);
            }
            self.note_remarks(field, &judgement);
            let is_fit = effect == Effect::Changes && !is_one_way && judgement.flaws.is_empty();
            if matches!(case, Case::Edit { change: 0, .. }) && !is_fit {
                self.ledger
                    .lock()
                    .unfit_for_faults
                    .insert(field.path.clone());
            }
        }
        self.ledger.lock().tested.extend(&judgement.tested);
        for flaw in judgement.flaws {
            self.pursue(flaw, field, judge)?;
        }
        Ok(())
    }

    /// Whether the case would ask for very many of something, as a smaller step shows.
    fn is_count(
        &self,
        field: &Field,
        from: &Value,
        to: &Value,
        judge: &mut Judge,
    ) -> Outcome<bool> {
        let current = from.pointer(&field.pointer);
        if !is_leap(current, to.pointer(&field.pointer)) {
            return Ok(false);
        }
        let Some(base) = judge.reference(from)? else {
            return Ok(true);
        };
        let effective = base.spec.pointer(field.pointer.trim_start_matches("/spec"));
        let start = effective.and_then(Value::as_f64).map(|it| it as i64);
        // An absent field has no size to compare with, so the least that it can hold stands in.
        let least = field
            .changes
            .iter()
            .filter_map(|it| it.1.as_ref()?.as_i64())
            .find(|it| *it > 0);
        let start = start.or(least).unwrap_or(1);
        let mut bulks = Vec::new();
        for number in [start, start.saturating_add(COUNT_STEP)] {
            let object = match current.and_then(Value::as_i64) == Some(number) {
                true => Some(from.clone()),
                false => pointer::with(from, &field.pointer, Some(&number.into())),
            };
            let reference = object.map(|it| judge.reference(&it)).transpose()?.flatten();
            bulks.extend(
                reference
                    .filter(|it| it.health == Health::Ready)
                    .map(|it| it.bulk()),
            );
        }
        let is_count = !matches!(bulks[..], [few, more] if more - few < BULK_OF_A_COUNT);
        if is_count {
            let text = format!(
                "it may count something, so it went no higher than {}",
                start.saturating_add(COUNT_STEP)
            );
            (self.ledger.lock()).note(Note::Untested, &self.write_up.named(&field.path), text);
        }
        Ok(is_count)
    }

    fn note_effect(
        &self,
        field: &Field,
        from: &Value,
        to: &Value,
        judge: &mut Judge,
    ) -> Outcome<Effect> {
        let Some(from) = judge.reference(from)? else {
            return Ok(Effect::None);
        };
        let Some(to) = judge.reference(to)?.filter(|it| it.spec != from.spec) else {
            return Ok(Effect::None);
        };
        let has_effect = from.health != to.health
            || from.trouble != to.trouble
            || !judge.noise.differences(&from, &to).is_empty()
            || !judge.noise.differences(&to, &from).is_empty()
            || !judge.noise.status_differences(&from, &to).is_empty();
        *(self.ledger.lock().effects)
            .entry(field.path.clone())
            .or_default() |= has_effect;
        Ok(match to.health {
            Health::Unready { .. } if from.is_sound() => Effect::Breaks,
            _ if has_effect && from.is_sound() => Effect::Changes,
            _ => Effect::None,
        })
    }

    fn note_remarks(&self, field: &Field, judgement: &Judgement) {
        let (mut ledger, field) = (self.ledger.lock(), self.write_up.named(&field.path));
        for remark in &judgement.remarks {
            match remark {
                Remark::CreatedOnce(child) => ledger.note(
                    Note::Fixed,
                    &field,
                    format!("{child} is made by `create_once`"),
                ),
                Remark::Declined(why) => ledger.note(Note::Fixed, &field, why),
                Remark::Status(text) => ledger.note(
                    Note::History,
                    &field,
                    format!("after an edit, the status {text}"),
                ),
            }
        }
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

    fn pursue(&self, flaw: Flaw, field: Option<&Field>, judge: &mut Judge) -> Outcome {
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
