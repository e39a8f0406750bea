//! The one place that turns the result of a reconcile into a state, a reason and a message.

use serde_json::Value;

use super::readiness::Readiness;
use crate::{
    model::error::{Class, Error},
    telemetry::redact::Redactor,
};

const NAMED_CHILDREN: usize = 3;
const NAMED_UNPRUNED: usize = 5;
const MESSAGE_LIMIT: usize = 2048;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Phase {
    Ready,
    Waiting,
    Retrying,
    Stalled,
}

/// What the conditions, the log and the Events say of an object.
pub(crate) struct Summary {
    pub phase: Phase,
    pub reason: String,
    pub message: String,
    /// What is waited for, without the why: a wait is the same one while this stays the same.
    pub subject: String,
}

impl Summary {
    /// Of a reconcile that returned `Ok`. Each child comes with its kind and name.
    pub fn of_success(
        children: Vec<(String, Readiness)>,
        waiting_for: Option<&str>,
        redactor: &Redactor,
    ) -> Self {
        let unready = unready(children);
        let named = unready.iter().take(NAMED_CHILDREN);
        let names: Vec<&str> = named.clone().map(|child| child.name.as_str()).collect();
        let mut children: Vec<_> = named
            .map(|child| format!("{}: {}", child.name, child.why))
            .collect();
        if unready.len() > NAMED_CHILDREN {
            children.push(format!("and {} more", unready.len() - NAMED_CHILDREN));
        }
        let children = children.join("; ");

        let waiting = |reason, what: &str| (Phase::Waiting, reason, format!("waiting for {what}"));
        let (phase, reason, message) = match (unready.first(), waiting_for) {
            (Some(first), _) if first.has_failed => (Phase::Stalled, "ChildFailed", children),
            (Some(_), Some(what)) => waiting("ChildNotReady", &format!("{what}; {children}")),
            (Some(_), None) => waiting("ChildNotReady", &children),
            (None, Some(what)) => waiting("Waiting", what),
            (None, None) => (Phase::Ready, "Reconciled", String::new()),
        };
        Self {
            subject: names.join(","),
            ..Self::new(phase, reason, &message, redactor)
        }
    }

    /// With the reason and message of the author's own false `Ready`, unless something has failed.
    pub fn unless(self, unready: Option<&Value>, redactor: &Redactor) -> Self {
        let Some(unready) = unready.filter(|_| self.phase != Phase::Stalled) else {
            return self;
        };
        let text = |field: &str| unready[field].as_str().filter(|text| !text.is_empty());
        let reason = text("reason").unwrap_or("Waiting");
        let message = text("message").unwrap_or_default();
        Self {
            subject: reason.to_owned(),
            ..Self::authored(Phase::Waiting, reason, message, redactor)
        }
    }

    /// Adds the children that the reconcile did not get to. Any of them may be one that has to go.
    pub fn naming_unpruned(mut self, children: &[String], redactor: &Redactor) -> Self {
        if children.is_empty() {
            return self;
        }
        let mut names = children[..children.len().min(NAMED_UNPRUNED)].join(", ");
        if children.len() > NAMED_UNPRUNED {
            names += &format!(" and {} more", children.len() - NAMED_UNPRUNED);
        }
        let names = clipped(&redactor.redact(&names), MESSAGE_LIMIT / 2);
        let ending = format!("; neither applied nor pruned yet: {names}");
        self.message = clipped(&self.message, MESSAGE_LIMIT - ending.len()) + &ending;
        self
    }

    /// Of a reconcile that left a child unrepaired, because another manager keeps changing it.
    pub fn of_field_conflict(message: &str, redactor: &Redactor) -> Self {
        Self::new(Phase::Stalled, "FieldConflict", message, redactor)
    }

    pub fn of_error(error: &Error, redactor: &Redactor) -> Self {
        let phase = match error.class {
            Class::Transient | Class::Stale => Phase::Retrying,
            Class::Blocked | Class::Terminal => Phase::Stalled,
            Class::Waiting => Phase::Waiting,
        };
        match &error.details.reason {
            Some(reason) => Self::authored(phase, reason, &error.message, redactor),
            None => Self::new(phase, error.reason, &error.message, redactor),
        }
    }

    fn authored(phase: Phase, reason: &str, message: &str, redactor: &Redactor) -> Self {
        Self::new(phase, &redactor.redact_reason(reason), message, redactor)
    }

    fn new(phase: Phase, reason: &str, message: &str, redactor: &Redactor) -> Self {
        Self {
            phase,
            reason: reason.to_owned(),
            message: clipped(&redactor.redact(message), MESSAGE_LIMIT),
            subject: String::new(),
        }
    }
}

struct UnreadyChild {
    name: String,
    why: String,
    has_failed: bool,
}

/// Failed ones first, then by name, as children applied side by side finish in any order and the
/// text must not vary.
fn unready(children: Vec<(String, Readiness)>) -> Vec<UnreadyChild> {
    let unready = children.into_iter().filter_map(|(name, readiness)| {
        let (why, has_failed) = match readiness {
            Readiness::Ready => return None,
            Readiness::Pending(why) => (why, false),
            Readiness::Failed(why) => (why, true),
        };
        Some(UnreadyChild {
            name,
            why,
            has_failed,
        })
    });
    let mut unready: Vec<_> = unready.collect();
    unready.sort_by(|a, b| (!a.has_failed, &a.name).cmp(&(!b.has_failed, &b.name)));
    unready
}

pub(super) fn clipped(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.to_owned();
    }
    format!("{}...", &text[..text.floor_char_boundary(limit - 3)])
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::Secret;
    use serde_json::json;

    use super::{Phase::*, *};
    use crate::model::kind::Kind;

    /// Each child is its name and then `+` if it is ready, `?` if pending or `!` if failed.
    fn of(children: &str, waiting_for: Option<&str>) -> Summary {
        let children = children.split_whitespace().map(|child| {
            let (name, mark) = child.split_at(1);
            let readiness = match mark {
                "+" => Readiness::Ready,
                "?" => Readiness::Pending("slow".to_owned()),
                _ => Readiness::Failed("broken".to_owned()),
            };
            (name.to_owned(), readiness)
        });
        Summary::of_success(children.collect(), waiting_for, &Redactor::default())
    }

    #[test]
    fn a_success_is_as_good_as_its_worst_child() {
        let many = "waiting for a: slow; b: slow; c: slow; and 2 more";
        for (children, waiting_for, phase, reason, message) in [
            ("", None, Ready, "Reconciled", ""),
            ("a+ b+", None, Ready, "Reconciled", ""),
            ("a+", Some("DNS"), Waiting, "Waiting", "waiting for DNS"),
            (
                "b? a+",
                None,
                Waiting,
                "ChildNotReady",
                "waiting for b: slow",
            ),
            (
                "a?",
                Some("DNS"),
                Waiting,
                "ChildNotReady",
                "waiting for DNS; a: slow",
            ),
            (
                "a? b!",
                Some("DNS"),
                Stalled,
                "ChildFailed",
                "b: broken; a: slow",
            ),
            ("e? d? c? b? a?", None, Waiting, "ChildNotReady", many),
        ] {
            let summary = of(children, waiting_for);
            assert_eq!(
                (summary.phase, &*summary.reason, &*summary.message),
                (phase, reason, message)
            );
        }
        assert_eq!(of("b? c+ a?", None).subject, "a,b");
    }

    #[test]
    fn an_error_stalls_the_object_unless_a_retry_may_cure_it() {
        for (class, phase) in [
            (Class::Transient, Retrying),
            (Class::Blocked, Stalled),
            (Class::Terminal, Stalled),
            (Class::Waiting, Waiting),
        ] {
            let summary = Summary::of_error(&Error::new(class, "Why", "no"), &Redactor::default());
            assert_eq!(
                (summary.phase, &*summary.reason, &*summary.message),
                (phase, "Why", "no")
            );
        }
    }

    #[test]
    fn a_message_is_redacted_before_it_is_clipped() {
        let mut redactor = Redactor::default();
        redactor.learn(
            &Kind::of::<Secret>(),
            || json!({"data": {"a": "aHVudGVyMg=="}}),
        );
        let error = Error::retry(format!("{}hunter2 and more", "x".repeat(2040)));
        let message = Summary::of_error(&error, &redactor).message;
        assert_eq!(message, format!("{}[reda...", "x".repeat(2040)));
    }
}
