//! The one place that turns the result of a reconcile into a state, a reason and a message.

use std::{sync::Arc, time::Duration};

use super::{Session, session::ChildState};
use crate::{Error, Readiness, error::Class, kind::Kind, object::Object, readiness};

const NAMED_CHILDREN: usize = 3;
const MESSAGE_LIMIT: usize = 2048;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Progress {
    Ready,
    Waiting,
    Retrying,
    Stalled,
}

pub(super) struct Verdict {
    pub progress: Progress,
    pub reason: &'static str,
    pub message: String,
    /// What is waited for, without the why: a wait is the same one while this stays the same.
    pub subject: String,
    pub again_after: Option<Duration>,
}

struct Laggard {
    name: String,
    why: String,
    failed: bool,
}

impl Session {
    pub(super) fn judge(&self, kind: &Kind, child: &Arc<Object>) -> Readiness {
        if let Some((_, known)) = self
            .record()
            .judged
            .iter()
            .find(|it| Arc::ptr_eq(&it.0, child))
        {
            return known.clone();
        }
        let readiness = self.judge_afresh(kind, child);
        self.record()
            .judged
            .push((child.clone(), readiness.clone()));
        readiness
    }

    fn judge_afresh(&self, kind: &Kind, child: &Object) -> Readiness {
        if child.deleting {
            return Readiness::Pending("it is being deleted".to_owned());
        }
        let mut overrides = self.worker.spec.readiness.iter();
        if let Some((_, check)) = overrides.rfind(|(checked, _)| checked == kind) {
            return check(child);
        }
        let with_status = self.context().kinds_with_status.get();
        let has_status = with_status.is_some_and(|kinds| kinds.contains(kind));
        readiness::judge(kind.group(), kind.name(), has_status, &child.value())
    }

    /// The verdict on a reconcile that returned `Ok`.
    pub(super) fn verdict(&self, waiting_for: Option<&str>) -> Verdict {
        let fight = self.record().fight.take();
        if let Some(fight) = fight {
            return Verdict {
                again_after: Some(fight.resume_after),
                ..self.worded(Progress::Stalled, "FieldConflict", &fight.message)
            };
        }
        let laggards = self.laggards();
        let named = laggards.iter().take(NAMED_CHILDREN);
        let names: Vec<&str> = named.clone().map(|it| it.name.as_str()).collect();
        let mut children: Vec<_> = named.map(|it| format!("{}: {}", it.name, it.why)).collect();
        if laggards.len() > NAMED_CHILDREN {
            children.push(format!("and {} more", laggards.len() - NAMED_CHILDREN));
        }
        let children = children.join("; ");

        let waiting = |reason, what: &str| {
            self.worded(Progress::Waiting, reason, &format!("waiting for {what}"))
        };
        let verdict = match (laggards.first(), waiting_for) {
            (Some(first), _) if first.failed => {
                self.worded(Progress::Stalled, "ChildFailed", &children)
            }
            (Some(_), Some(what)) => waiting("ChildNotReady", &format!("{what}; {children}")),
            (Some(_), None) => waiting("ChildNotReady", &children),
            (None, Some(what)) => waiting("Waiting", what),
            (None, None) => self.worded(Progress::Ready, "Reconciled", ""),
        };
        Verdict {
            subject: names.join(","),
            ..verdict
        }
    }

    pub(super) fn verdict_on(&self, error: &Error) -> Verdict {
        let progress = match error.class {
            Class::Transient | Class::Stale => Progress::Retrying,
            Class::Blocked | Class::Terminal => Progress::Stalled,
            Class::Waiting => Progress::Waiting,
        };
        self.worded(progress, error.reason, &error.message)
    }

    fn worded(&self, progress: Progress, reason: &'static str, message: &str) -> Verdict {
        Verdict {
            progress,
            reason,
            message: clipped(&self.redact(message), MESSAGE_LIMIT),
            subject: String::new(),
            again_after: None,
        }
    }

    /// The children that are not ready, failed ones first. During cleanup, deleted ones count too.
    fn laggards(&self) -> Vec<Laggard> {
        let children: Vec<_> = (self.record().children.iter())
            .map(|child| (child.cache.clone(), child.state.clone()))
            .collect();
        let mut laggards = Vec::new();
        for (cache, state) in children {
            let (child, readiness) = match state {
                ChildState::Present(child) => (child.clone(), self.judge(&cache.kind, &child)),
                ChildState::Deleted(child) if self.owner.deleting => {
                    (child, Readiness::Pending("it is being deleted".to_owned()))
                }
                _ => continue,
            };
            let (why, failed) = match readiness {
                Readiness::Ready => continue,
                Readiness::Pending(why) => (why, false),
                Readiness::Failed(why) => (why, true),
            };
            let name = format!("{} {}", cache.kind.name(), child.key.name);
            laggards.push(Laggard { name, why, failed });
        }
        // By name, as children applied side by side finish in any order and the text must not vary.
        laggards.sort_by(|a, b| (!a.failed, &a.name).cmp(&(!b.failed, &b.name)));
        laggards
    }
}

pub(super) fn clipped(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.to_owned();
    }
    format!("{}...", &text[..text.floor_char_boundary(limit - 3)])
}
