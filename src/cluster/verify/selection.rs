//! Which checks count: `--only`, `--skip`, and the waivers.

use super::report::Entry;
use crate::{
    cluster::{Outcome, Row},
    crd::schema::is_within,
    diagnostic::{Error, Result},
    model::verify::{Check, Stage, Waiver},
};

pub struct Selection<'a> {
    pub only: &'a [Check],
    pub skipped: &'a [Check],
    pub waivers: &'a [Waiver],
}

impl Selection<'_> {
    pub fn validate(&self) -> Result<()> {
        let mut narrow = self.waivers.iter().filter(|waiver| waiver.field.is_some());
        match narrow.find(|waiver| waiver.check.stage() != Stage::Exploration) {
            None => Ok(()),
            Some(Waiver { check, .. }) => Err(Error::new(
                format!("`{check}` is waived for a field, and that check knows no fields"),
                "take `field` out of that waiver; only the checks of --explore can have one",
            )),
        }
    }

    pub fn runs(&self, check: Check) -> bool {
        self.is_chosen(check) && self.waiver(check).is_none()
    }

    pub fn runs_any(&self, stage: Stage) -> bool {
        Check::of(stage).any(|check| self.runs(check))
    }

    /// Whether the author has skipped or waived the check. Leaving it out of `--only` does not excuse it.
    pub fn excuses(&self, check: Check) -> bool {
        self.skipped.contains(&check) || self.waiver(check).is_some()
    }

    pub fn waiver_for(&self, check: Check, field: &str) -> Option<&Waiver> {
        let covers = |waiver: &Waiver| {
            waiver
                .field
                .as_ref()
                .is_some_and(|waived| is_within(field, waived))
        };
        self.waivers
            .iter()
            .find(|waiver| waiver.check == check && covers(waiver))
    }

    /// Returns the row of a check: its waiver, or else `outcome`. A check that was not chosen has no row.
    pub fn entry(&self, check: Check, outcome: Outcome) -> Option<Entry> {
        let row = match self.waiver(check) {
            Some(waiver) => Row::waived(check, check.claim(), &waiver.reason.0),
            None => Row::of(check, check.claim(), outcome),
        };
        self.is_chosen(check).then(|| Entry::new(check, row))
    }

    pub fn entries_not_run(&self, stage: Stage, why: &str) -> Vec<Entry> {
        let entries = Check::of(stage).filter_map(|check| self.entry(check, Outcome::not_run(why)));
        entries.collect()
    }

    fn is_chosen(&self, check: Check) -> bool {
        (self.only.is_empty() || self.only.contains(&check)) && !self.skipped.contains(&check)
    }

    fn waiver(&self, check: Check) -> Option<&Waiver> {
        self.waivers
            .iter()
            .find(|waiver| waiver.check == check && waiver.field.is_none())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{cluster::Verdict, model::verify::Settings};

    fn settings(text: &str) -> Result<Settings, String> {
        toml_edit::de::from_str(text).map_err(|error| error.to_string())
    }

    #[test]
    fn a_check_runs_if_it_is_chosen_and_not_waived_as_a_whole() {
        let settings = settings(
            "waive = [
                {check = 'repairs', reason = 'why'},
                {check = 'keeps-data', field = 'App.spec.auth', reason = 'why'},
            ]",
        );
        let only = [Check::Repairs, Check::Status, Check::KeepsData];
        let waivers = settings.unwrap().waive;
        let selection = Selection {
            only: &only,
            skipped: &[Check::Status],
            waivers: &waivers,
        };
        for (check, runs, is_excused, verdict) in [
            (Check::Repairs, false, true, Some(Verdict::Waived)),
            (Check::Status, false, true, None),
            (Check::Converges, false, false, None),
            (Check::KeepsData, true, false, Some(Verdict::Passed)),
        ] {
            let row = selection.entry(check, Outcome::of(Vec::new(), vec![String::new()], ""));
            assert!(row.map(|row| row.verdict()) == verdict, "{check}");
            let found = (selection.runs(check), selection.excuses(check));
            assert_eq!(found, (runs, is_excused), "{check}");
        }
        for (field, is_waived) in [("App.spec.auth.user", true), ("App.spec.author", false)] {
            let waiver = selection.waiver_for(Check::KeepsData, field);
            assert_eq!(waiver.is_some(), is_waived, "{field}");
        }
    }

    #[test]
    fn a_waiver_needs_a_known_check_and_a_reason() {
        for (waiver, complaint) in [
            ("{check = 'repairs'}", "missing field `reason`"),
            ("{check = 'repairs', reason = ' '}", "needs a reason"),
            ("{check = 'repair', reason = 'a'}", "unknown variant"),
        ] {
            let error = settings(&format!("waive = [{waiver}]")).unwrap_err();
            assert!(error.contains(complaint), "{error}");
        }
    }
}
