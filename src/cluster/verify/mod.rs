//! Tests an operator's behaviour: on its samples, on specs that are drawn from its schemas, and across an
//! upgrade.
//!
//! Every check judges from outside, by the objects on the API server and by its audit log, and crashes come from
//! the fault proxy. So a `Target` can be a project or any other program. Our own runtime also writes a
//! `transcript` of what its author asked for. With that, a difference that was not asked for is a failure;
//! without it, one that may have been is a note.

mod audit;
mod checks;
mod comparison;
mod explore;
mod growing_file;
mod harness;
mod home;
mod inventory;
mod notes;
mod operator_process;
mod program;
mod rbac;
mod references;
mod report;
mod selection;
mod standing;
mod target;
mod test_bed;
mod transcript;
mod upgrade;

use std::time::Duration;

pub use explore::{Exploration, Invocation, Search};
use harness::Harness;
use notes::Notes;
pub use program::ProgramRequest;
pub use report::Report;
pub use selection::Selection;
pub use target::Target;

use crate::{diagnostic::Result, model::verify::Stage, project::Build, system::ui};

pub struct Run<'a> {
    pub target: &'a Target<'a>,
    pub timeout: Duration,
    pub selection: Selection<'a>,
    pub exploration: Option<Exploration<'a>>,
    /// The build to upgrade from.
    pub earlier: Option<&'a Build>,
}

impl Run<'_> {
    pub fn report(&self) -> Result<Report> {
        const EXCUSED: &str = "it was not chosen";
        let mut report = Report::default();
        let mut notes = Notes::default();
        let selection = &self.selection;
        let exploration = self
            .exploration
            .as_ref()
            .filter(|_| selection.runs_any(Stage::Exploration));
        let mut why_unexplored = Some(EXCUSED);
        if exploration.is_some() || selection.runs_any(Stage::Samples) {
            ui::status("Starting", "a control plane, with simulated pods");
            let mut harness = Harness::start(self.target, self.timeout)?;
            let obstacle = checks::run(&mut harness, selection, &mut report)?;
            if let Some(exploration) = exploration {
                why_unexplored = obstacle;
                if obstacle.is_none() {
                    exploration.run(&mut harness, selection, &mut report)?;
                }
            }
            harness.tidy_up()?;
            notes = harness.notes;
        } else {
            report
                .checks
                .extend(selection.entries_not_run(Stage::Samples, EXCUSED));
        }
        if let Some(why) = why_unexplored.filter(|_| self.exploration.is_some()) {
            report
                .checks
                .extend(selection.entries_not_run(Stage::Exploration, why));
        }
        match self.earlier {
            Some(earlier) if selection.runs_any(Stage::Upgrade) => {
                for (check, outcome) in
                    upgrade::check(earlier, self.target, self.timeout, &mut notes)?
                {
                    report.checks.extend(selection.entry(check, outcome));
                }
            }
            Some(_) => report
                .checks
                .extend(selection.entries_not_run(Stage::Upgrade, EXCUSED)),
            None => {}
        }
        report.add_notes(notes);
        Ok(report)
    }
}
