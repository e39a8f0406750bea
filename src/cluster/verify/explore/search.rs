//! Takes the cases of a plan in turn, and notes what each field does.

use serde_json::Value;

use super::{
    draw::{COUNT_STEP, Case, Field, Plan, is_leap, pointer},
    explorer::Explorer,
    flaw::{Judgement, Remark},
    halt::{CaseResult, Halt},
    judge::Judge,
    snapshot::Health,
    walk::Step,
};
use crate::{cluster::verify::notes::Note, diagnostic::Result, model::verify::Check};

/// A field counts something if a small step adds this much bulk, which more digits alone could not.
const BULK_OF_A_COUNT: i64 = 16;

/// What a change does to a new object.
#[derive(PartialEq)]
enum Effect {
    None,
    Changes,
    Breaks,
}

impl Explorer<'_> {
    /// Every worker runs this, until the plan or the time ends.
    pub fn work(&self, plan: &Plan, judge: &mut Judge) -> Result<()> {
        let environment = judge.worker.environment;
        while !environment.is_out_of_time() && !environment.is_cancelled() {
            let index = {
                let next = &mut self.progress.lock().next_case;
                std::mem::replace(next, *next + 1)
            };
            let Some(case) = plan.cases.get(index) else {
                break;
            };
            match self.try_case(plan, case, judge) {
                Ok(()) => self.progress.lock().cases_finished += 1,
                Err(Halt::OutOfTime) => break,
                Err(Halt::Failed(error)) => {
                    environment.cancel();
                    return Err(error);
                }
            }
        }
        Ok(())
    }

    fn try_case(&self, plan: &Plan, case: &Case, judge: &mut Judge) -> CaseResult {
        let field = plan.field_of(case);
        let Some(walk) = plan.walk(case, self.source.sample) else {
            return Ok(());
        };
        let is_edit = matches!(case, Case::Edit { .. });
        let is_idle =
            field.is_some_and(|field| self.progress.lock().unfit_for_faults.contains(&field.path));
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
        if judgement.is_dropped {
            self.progress.lock().cases_dropped += 1;
        } else {
            self.progress.lock().cases += 1;
        }
        if let Some((field, [from, to])) = edit.as_ref().filter(|_| is_edit) {
            let effect = self.note_effect(field, from, to, judge)?;
            let is_one_way = judgement.was_cut_short;
            if (effect == Effect::Breaks || is_one_way)
                && judgement.flaws.iter().all(|flaw| flaw.walk.len() == 1)
            {
                // The walk began with the change. This one makes it to an object that works.
                let forwards = judge.judge(&[from, to, from].map(Step::to))?;
                judgement.flaws.extend(
                    forwards
                        .flaws
                        .into_iter()
                        .filter(|flaw| flaw.walk.len() > 1),
                );
                judgement.remarks.extend(forwards.remarks);
                judgement.tested.extend(forwards.tested);
            }
            self.note_remarks(field, &judgement);
            let is_fit = effect == Effect::Changes && !is_one_way && judgement.flaws.is_empty();
            if matches!(case, Case::Edit { change: 0, .. }) && !is_fit {
                self.progress
                    .lock()
                    .unfit_for_faults
                    .insert(field.path.clone());
            }
        }
        self.progress.lock().note_tested(&judgement.tested);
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
    ) -> CaseResult<bool> {
        let current = from.pointer(&field.pointer);
        if !is_leap(current, to.pointer(&field.pointer)) {
            return Ok(false);
        }
        let Some(base) = judge.reference(from)? else {
            return Ok(true);
        };
        let effective = base.content.pointer(&field.pointer);
        let start = effective
            .and_then(Value::as_f64)
            .map(|number| number as i64);
        // An absent field has no size to compare with, so the least that it can hold stands in.
        let least = field
            .changes
            .iter()
            .filter_map(|change| change.to.as_ref()?.as_i64())
            .find(|number| *number > 0);
        let start = start.or(least).unwrap_or(1);
        let mut bulks = Vec::new();
        for number in [start, start.saturating_add(COUNT_STEP)] {
            let object = if current.and_then(Value::as_i64) == Some(number) {
                Some(from.clone())
            } else {
                pointer::with(from, &field.pointer, Some(&number.into()))
            };
            let reference = object
                .map(|object| judge.reference(&object))
                .transpose()?
                .flatten();
            bulks.extend(
                reference
                    .filter(|snapshot| snapshot.health == Health::Ready)
                    .map(|snapshot| snapshot.bulk()),
            );
        }
        let is_count = !matches!(bulks[..], [few, more] if more - few < BULK_OF_A_COUNT);
        if is_count {
            let text = format!(
                "it may count something, so it went no higher than {}",
                start.saturating_add(COUNT_STEP)
            );
            self.progress
                .lock()
                .note(Note::Untested, &self.write_up.named(&field.path), text);
        }
        Ok(is_count)
    }

    fn note_effect(
        &self,
        field: &Field,
        from: &Value,
        to: &Value,
        judge: &mut Judge,
    ) -> CaseResult<Effect> {
        let Some(from) = judge.reference(from)? else {
            return Ok(Effect::None);
        };
        let Some(to) = judge
            .reference(to)?
            .filter(|snapshot| snapshot.content != from.content)
        else {
            return Ok(Effect::None);
        };
        let has_effect = from.health != to.health
            || from.trouble != to.trouble
            || !judge.noise.differences(&from, &to).is_empty()
            || !judge.noise.differences(&to, &from).is_empty()
            || !judge.noise.status_differences(&from, &to).is_empty();
        *self
            .progress
            .lock()
            .effects
            .entry(field.path.clone())
            .or_default() |= has_effect;
        Ok(match to.health {
            Health::Unready { .. } if from.is_sound() => Effect::Breaks,
            _ if has_effect && from.is_sound() => Effect::Changes,
            _ => Effect::None,
        })
    }

    fn note_remarks(&self, field: &Field, judgement: &Judgement) {
        let mut progress = self.progress.lock();
        let field = self.write_up.named(&field.path);
        for remark in &judgement.remarks {
            match remark {
                Remark::CreatedOnce(child) => progress.note(
                    Note::Unapplied,
                    &field,
                    format!("{child} is made by `create_once`"),
                ),
                Remark::Declined(why) => progress.note(Note::Unapplied, &field, why),
                Remark::Unapplied(why) => {
                    progress.undecided.insert(Check::Edits, "some edits are not carried out, perhaps on purpose; see the note `unapplied`");
                    progress.note(Note::Unapplied, &field, why);
                }
                Remark::Status(text) => progress.note(
                    Note::History,
                    &field,
                    format!("after an edit, the status {text}"),
                ),
            }
        }
    }
}
