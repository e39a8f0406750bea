//! What a debug build of our runtime tells of its reconciles. It sharpens verdicts, and no check needs it:
//! any other operator tells nothing.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    fs::File,
};

pub use opgen_common::transcript::{Failure, Intent, ReconcileResult};
use opgen_common::{
    debug_switches::TRANSCRIPT,
    transcript::{Ending, Event, Line},
};
use opgen_control_plane::ScratchDir;

use super::growing_file::GrowingFile;
use crate::{
    diagnostic::{Context, Result},
    project::Explained,
};

pub struct Transcript {
    file: GrowingFile,
    _folder: ScratchDir,
    /// This and the next two are keyed by the object's uid.
    running: HashMap<String, Reconcile>,
    last: HashMap<String, Reconcile>,
    retained: HashSet<String>,
    /// The uid and the message of each reconcile that has ended with an error.
    errors: BTreeSet<(String, String)>,
}

#[derive(Default)]
pub struct Reconcile {
    pub generation: Option<i64>,
    pub never_pruned: Vec<String>,
    pub failures: Vec<Failure>,
    pub ending: Ending,
    intents: HashMap<String, Intent>,
}

impl Transcript {
    pub fn new() -> Result<Self> {
        let folder = ScratchDir::new().explained("cannot make a temporary folder")?;
        let path = folder.path().join("transcript");
        File::create(&path).context("cannot make a temporary file")?;
        Ok(Self {
            file: GrowingFile::new(path),
            _folder: folder,
            running: HashMap::new(),
            last: HashMap::new(),
            retained: HashSet::new(),
            errors: BTreeSet::new(),
        })
    }

    /// Returns the environment variable that makes an operator write to this transcript.
    pub fn variable(&self) -> (&'static str, String) {
        (TRANSCRIPT, self.file.path().display().to_string())
    }

    pub fn read(&mut self) -> Result<()> {
        for line in self.file.new_lines()? {
            self.note(line);
        }
        Ok(())
    }

    fn note(&mut self, Line { uid, event }: Line) {
        let running = self.running.entry(uid.clone()).or_default();
        match event {
            Event::Began {
                generation,
                never_pruned,
            } => {
                *running = Reconcile {
                    generation,
                    never_pruned,
                    ..Reconcile::default()
                }
            }
            Event::Applied { child, intent } => drop(running.intents.insert(child, intent)),
            Event::Retained { child } => drop(self.retained.insert(child)),
            Event::Failed(failure) => running.failures.push(failure),
            Event::Ended(ending) => {
                let has_failed = matches!(
                    ending.result,
                    ReconcileResult::Failed | ReconcileResult::Terminal
                );
                if has_failed && !ending.is_moot {
                    self.errors.insert((uid.clone(), ending.message.clone()));
                }
                let mut ended = self.running.remove(&uid).unwrap_or_default();
                // A reconcile that stopped early says nothing of the children that it did not reach, so their
                // earlier intents still hold.
                if let Some(last) = self
                    .last
                    .remove(&uid)
                    .filter(|_| ending.result != ReconcileResult::Done)
                {
                    ended.intents = last.intents.into_iter().chain(ended.intents).collect();
                }
                self.last.insert(uid, Reconcile { ending, ..ended });
            }
        }
    }

    /// Forgets the reconciles so far. Call it when the operator is restarted.
    pub fn forget_reconciles(&mut self) -> Result<()> {
        self.read()?;
        self.running.clear();
        self.last.clear();
        Ok(())
    }

    /// Returns the uid and the message of each reconcile that has ended with an error since the last call.
    pub fn take_errors(&mut self) -> Result<BTreeSet<(String, String)>> {
        self.read()?;
        Ok(std::mem::take(&mut self.errors))
    }

    pub fn has_reconciles(&self) -> bool {
        !self.running.is_empty() || !self.last.is_empty()
    }

    pub fn is_empty(&self) -> bool {
        self.file.is_empty()
    }

    /// Returns the object's last reconcile that has ended.
    pub fn reconcile_of(&self, uid: &str) -> Option<&Reconcile> {
        self.last.get(uid)
    }

    pub fn is_reconciling(&self, uid: &str) -> bool {
        self.running.contains_key(uid)
    }

    /// Whether this process has begun to reconcile the object, and has not yet once come to the end.
    pub fn is_in_first_reconcile(&self, uid: &str) -> bool {
        self.is_reconciling(uid) && !self.last.contains_key(uid)
    }

    /// Whether the author has paused the object, or said that it is somebody else's.
    pub fn is_left_alone(&self, uid: &str) -> bool {
        let result = self
            .reconcile_of(uid)
            .map(|reconcile| reconcile.ending.result);
        matches!(
            result,
            Some(ReconcileResult::Paused | ReconcileResult::Skipped)
        )
    }

    pub fn intent_for(&self, child: &str) -> Intent {
        let intent = self
            .last
            .values()
            .find_map(|reconcile| reconcile.intents.get(child));
        intent.cloned().unwrap_or_default()
    }

    pub fn is_retained(&self, child: &str) -> bool {
        self.retained.contains(child)
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    const BEGAN: &str = r#"{"uid":"a","event":"began","generation":1,"neverPruned":[]}"#;
    const APPLIED: &str =
        r#"{"uid":"a","event":"applied","child":"c","once":false,"handedOver":["spec.replicas"]}"#;

    fn ended(state: &str) -> String {
        format!(r#"{{"uid":"a","event":"ended","state":"{state}","message":""}}"#)
    }

    #[test]
    fn an_intent_lasts_until_a_whole_reconcile_goes_without_it() {
        let mut transcript = Transcript::new().unwrap();
        let mut file = File::create(transcript.file.path()).unwrap();
        for (text, is_reconciling, is_handed_over) in [
            (
                format!("{BEGAN}\n{APPLIED}\n{}", ended("done")),
                true,
                false,
            ),
            ("\n".to_owned(), false, true),
            (format!("{BEGAN}\n{}\n", ended("waiting")), false, true),
            (format!("{BEGAN}\n{}\n", ended("done")), false, false),
        ] {
            file.write_all(text.as_bytes()).unwrap();
            transcript.read().unwrap();
            let intent = transcript.intent_for("c");
            assert_eq!(transcript.is_reconciling("a"), is_reconciling, "{text}");
            assert_eq!(intent.hands_over("/spec/replicas"), is_handed_over);
            assert!(intent.maintains("/spec/replicasPerZone"));
        }
    }
}
