//! Tests an operator's behaviour: on its samples, on specs that are drawn from its schemas, and across an
//! upgrade.

mod audit;
mod checks;
mod edits;
mod explore;
mod harness;
mod inventory;
mod references;
mod report;
mod samples;
mod selection;
mod transcript;
mod upgrade;

use std::time::Duration;

pub use explore::{Exploration, Search};
use harness::Harness;
pub use report::Report;
pub use selection::Selection;

use crate::{
    diagnostic::Result,
    model::verify::{Check, Stage},
    project::Build,
    system::ui,
};

pub struct Run<'a> {
    pub build: &'a Build,
    /// The arguments that the operator is started with.
    pub arguments: &'a [String],
    pub timeout: Duration,
    pub selection: Selection<'a>,
    pub exploration: Option<Exploration<'a>>,
    /// The build to upgrade from.
    pub earlier: Option<&'a Build>,
}

impl Run<'_> {
    pub fn report(&self) -> Result<Report> {
        let mut report = Report::default();
        let selection = &self.selection;
        let exploration = self.exploration.as_ref();
        let explores = exploration.is_some() && selection.runs_any(Stage::Exploration);
        let mut untested = Vec::new();
        let mut is_explored = false;
        if explores || selection.runs_any(Stage::Samples) {
            ui::status("Starting", "a control plane, with simulated pods");
            let mut harness = Harness::start(self.build, self.arguments, self.timeout)?;
            is_explored = samples::check(&mut harness, selection, &mut report)? && explores;
            if let Some(exploration) = exploration.filter(|_| is_explored) {
                exploration.run(&mut harness, selection, &mut report)?;
            }
            harness.tidy_up()?;
            untested = harness.untested;
        } else {
            report.checks.extend(selection.rows_not_run(Stage::Samples));
        }
        if exploration.is_some() && !is_explored {
            report
                .checks
                .extend(selection.rows_not_run(Stage::Exploration));
        }
        match self.earlier {
            Some(earlier) if selection.runs_any(Stage::Upgrade) => {
                let mut found = upgrade::check(earlier, self.build, self.arguments, self.timeout)?;
                for check in Check::of(Stage::Upgrade) {
                    report
                        .checks
                        .extend(selection.row(check, || found.row(check)));
                }
                untested.append(&mut found.untested);
            }
            Some(_) => report.checks.extend(selection.rows_not_run(Stage::Upgrade)),
            None => {}
        }
        report.add_note("untested", "what these checks left out", untested);
        Ok(report)
    }
}
