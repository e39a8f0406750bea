//! Tells `opgen verify` how each reconcile ended, and what the author asked for, which no object shows.
//!
//! A debug build appends lines of JSON to the file that `OPGEN_TRANSCRIPT` names. Release builds never do.

use std::{fs::File, io::Write, sync::LazyLock};

use serde_json::{Value, json};

use super::{conclusion::State, session::Session};
use crate::{
    decisions::requeue::{Requeue, Work},
    error::Error,
    object::Object,
};

fn file() -> Option<&'static File> {
    static FILE: LazyLock<Option<File>> = LazyLock::new(|| {
        let path = std::env::var_os("OPGEN_TRANSCRIPT")?;
        File::options().create(true).append(true).open(path).ok()
    });
    match cfg!(debug_assertions) {
        true => FILE.as_ref(),
        false => None,
    }
}

fn write(session: &Session, fields: impl FnOnce() -> Value) {
    if let Some(mut file) = file() {
        let mut line = fields();
        line["uid"] = (*session.owner.uid).into();
        // In one write, so that the lines of concurrent reconciles stay whole.
        let _ = file.write_all(format!("{line}\n").as_bytes());
    }
}

pub(super) fn began(session: &Session) {
    write(session, || {
        let never_pruned = session.controller.never_pruned.iter().map(|it| it.name());
        json!({
            "event": "began",
            "generation": session.owner.generation(),
            "neverPruned": Vec::from_iter(never_pruned),
        })
    });
}

pub(super) fn applied(session: &Session, child: &Object, is_updated: bool, left: &[String]) {
    if !is_updated || !left.is_empty() {
        write(session, || {
            let (child, once) = (&*child.uid, !is_updated);
            json!({"event": "applied", "child": child, "once": once, "handedOver": left})
        });
    }
}

pub(super) fn retained(session: &Session, child: &Object) {
    write(
        session,
        || json!({"event": "retained", "child": *child.uid}),
    );
}

/// Also of an error that the author goes on to ignore.
pub(super) fn failed(session: &Session, error: &Error) {
    write(session, || {
        let (code, message) = (error.details.code, session.redact(&error.message));
        json!({"event": "failed", "code": code, "reason": error.reason, "message": message})
    });
}

pub(super) fn ended(session: &Session, requeue: Requeue) {
    write(session, || {
        let state = session.record().conclusion.state.clone();
        let (state, message) = match &state {
            State::Skipped => ("skipped", ""),
            State::Paused => ("paused", ""),
            State::Done => ("done", ""),
            State::Waiting(what) => ("waiting", &**what),
            State::Failed {
                message,
                is_terminal: true,
                ..
            } => ("terminal", &**message),
            State::Failed { message, .. } => ("failed", &**message),
        };
        let again = requeue.filter(|(_, work)| *work == Work::Reconcile);
        json!({
            "event": "ended",
            "state": state,
            "message": session.redact(message),
            "againAfter": again.map(|(delay, _)| delay.as_secs_f64()),
        })
    });
}
