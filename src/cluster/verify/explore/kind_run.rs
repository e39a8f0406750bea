//! Explores one kind: sets its lanes up, runs them, and shows their progress.

use std::{
    sync::mpsc::{RecvTimeoutError, channel},
    thread,
    time::{Duration, Instant},
};

use opgen_control_plane::Manifest;

use super::{
    draw::{Plan, Source},
    explorer::Explorer,
    judge::Judge,
    lanes,
    ledger::{Ledger, Note},
    mirror::Mirror,
    site::{Halt, Site},
    walk::Walk,
    write_up::WriteUp,
};
use crate::{
    cluster::verify::{harness::Harness, selection::Selection},
    diagnostic::{Error, Result},
    formats::json::text,
    system::ui,
};

const PROGRESS_EVERY: Duration = Duration::from_secs(10);

pub struct Survey<'a> {
    pub source: &'a Source<'a>,
    pub sample: &'a Manifest,
    pub mirror: &'a Mirror,
    pub selection: &'a Selection<'a>,
    pub jobs: usize,
    /// Otherwise a later kind may need the sample.
    pub is_last: bool,
    pub work: Work<'a>,
}

pub enum Work<'a> {
    Search {
        plan: &'a Plan,
        deadline: Instant,
        fails_fast: bool,
    },
    Replay(&'a Walk),
}

impl Survey<'_> {
    pub fn run(&self, harness: &mut Harness) -> Result<Ledger> {
        let site = self.site(harness)?;
        let companions = match site.resource.namespaced {
            true => lanes::companions(harness, self.sample)?,
            false => Vec::new(),
        };
        if self.jobs > 1 {
            let mut judges = lanes::side_by_side(&site, &companions, self.jobs)?;
            if !judges.is_empty() || site.is_out_of_time() {
                return self.explore(&site, &mut judges);
            }
        }

        let stored = harness.stored(self.sample)?;
        harness.operator = None;
        let site = self.site(harness)?;
        let ledger = self.explore(&site, &mut lanes::alone(&site, stored)?)?;
        harness.restart(None)?;
        if !self.is_last {
            harness.apply_samples(harness.timeout)?;
            harness.until_none(Harness::unready)?;
        }
        Ok(ledger)
    }

    fn site<'s>(&'s self, harness: &'s Harness) -> Result<Site<'s>> {
        let resource = harness.resource_of(self.sample);
        let resource = resource.ok_or_else(|| Error::bug("a sample's kind is not served"))?;
        Ok(Site {
            build: harness.build,
            cluster: &harness.dev_cluster,
            mirror: self.mirror,
            has_conditions: harness.kind_has_conditions(&resource.group, &resource.kind),
            resource: resource.in_version(text(&self.source.sample["apiVersion"])),
            sample: self.source.sample,
            timeout: harness.timeout,
            deadline: match self.work {
                Work::Search { deadline, .. } => Some(deadline),
                Work::Replay(_) => None,
            },
            is_cancelled: false.into(),
            longest_pause: Default::default(),
        })
    }

    fn explore(&self, site: &Site, judges: &mut [Judge]) -> Result<Ledger> {
        let explorer = Explorer {
            source: self.source,
            selection: self.selection,
            write_up: WriteUp {
                source: self.source,
                build: site.build,
                arguments: site.cluster.arguments(),
            },
            ledger: Default::default(),
            fails_fast: matches!(
                self.work,
                Work::Search {
                    fails_fast: true,
                    ..
                }
            ),
        };
        match (&self.work, judges) {
            (_, []) => {
                let text = "no new copy of its sample became ready in time";
                (explorer.ledger.lock()).note(Note::Untested, self.source.kind, text);
            }
            (Work::Search { plan, .. }, judges) => self.search(plan, &explorer, judges)?,
            (Work::Replay(walk), [judge, ..]) => {
                ui::status("Replaying", format!("{} steps", walk.len()));
                let is_accepted = match explorer.replay(walk, judge) {
                    Err(Halt::Failed(error)) => return Err(error),
                    outcome => outcome.unwrap_or(true),
                };
                let mut ledger = explorer.ledger.lock();
                if !is_accepted {
                    let text = "the server or a webhook refuses one of the steps";
                    ledger.note(Note::Untested, self.source.kind, text);
                }
            }
        }
        Ok(explorer.ledger.into_inner())
    }

    fn search(&self, plan: &Plan, explorer: &Explorer, judges: &mut [Judge]) -> Result<()> {
        let (kind, cases, lanes) = (self.source.kind, plan.cases.len(), judges.len());
        ui::status(
            "Exploring",
            format!("{kind}: {cases} cases, {lanes} at a time"),
        );
        let (working, ended) = channel::<()>();
        let results = thread::scope(|scope| {
            scope.spawn(move || {
                while ended.recv_timeout(PROGRESS_EVERY) == Err(RecvTimeoutError::Timeout) {
                    let (ledger, fields) = (explorer.ledger.lock(), plan.fields.len());
                    let (done, covered, found) = (ledger.cases, ledger.effects.len(), ledger.count());
                    ui::status("Exploring", format!("{kind}: {done} of {cases} cases, {covered} of {fields} fields, {found} found"));
                }
            });
            let _working = working;
            lanes::in_parallel(judges, |judge| {
                let result = explorer.work(plan, judge);
                judge.lane.remove().and(result)
            })
        });
        results?.into_iter().collect::<Result<()>>()?;

        let mut ledger = explorer.ledger.lock();
        let is_complete = |index: usize| {
            let mut later = plan
                .cases
                .iter()
                .skip(ledger.next_case.saturating_sub(lanes));
            ledger.cases == cases || !later.any(|it| it.is_edit_of(index))
        };
        let fields = plan.fields.iter().enumerate();
        let idle = fields.filter(|(index, it)| {
            it.is_leaf
                && !it.is_free_form
                && ledger.effects.get(&it.path) == Some(&false)
                && is_complete(*index)
        });
        for (_, field) in Vec::from_iter(idle) {
            ledger.note(
                Note::NoEffect,
                &explorer.write_up.named(&field.path),
                "no value changed anything here",
            );
        }
        for field in plan.fields.iter().filter(|it| !it.is_built_in) {
            let why = match (field.names_address, field.is_free_form) {
                (true, _) => "it names an address",
                (_, true) => "it has no schema",
                _ => continue,
            };
            let text = format!("{why}, so give it values under [verify.values]");
            ledger.note(Note::Untested, &explorer.write_up.named(&field.path), text);
        }
        Ok(())
    }
}
