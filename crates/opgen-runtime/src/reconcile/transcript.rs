//! Tells `opgen verify` how each reconcile ended, and what the author asked for, which no object shows.
//!
//! A debug build appends lines of JSON to the file that `OPGEN_TRANSCRIPT` names. Release builds never do.

use std::{fs::File, io::Write, path::PathBuf, sync::LazyLock};

use opgen_common::{
    debug_switches,
    transcript::{Ending, Event, Failure, Intent, Line, ReconcileResult},
};

use super::{conclusion::ReconcileState, session::Session};
use crate::{
    decisions::requeue::{Requeue, Work},
    model::{error::Error, object::Object},
    system::debug_switches::switch,
};

pub(super) fn began(session: &Session) {
    write(session, || {
        let never_pruned = session.controller.never_pruned.iter();
        Event::Began {
            generation: session.owner.generation(),
            never_pruned: never_pruned.map(|kind| kind.name().to_owned()).collect(),
        }
    });
}

pub(super) fn applied(session: &Session, child: &Object, is_updated: bool, handed_over: &[String]) {
    if !is_updated || !handed_over.is_empty() {
        write(session, || Event::Applied {
            child: child.uid.to_string(),
            intent: Intent {
                once: !is_updated,
                handed_over: handed_over.to_vec(),
            },
        });
    }
}

pub(super) fn retained(session: &Session, child: &Object) {
    write(session, || Event::Retained {
        child: child.uid.to_string(),
    });
}

/// This is also called for an error that the author goes on to ignore.
pub(super) fn failed(session: &Session, error: &Error) {
    write(session, || {
        Event::Failed(Failure {
            code: error.details.code,
            reason: error.reason.to_owned(),
            message: session.redact(&error.message),
        })
    });
}

pub(super) fn ended(session: &Session, requeue: Requeue) {
    write(session, || {
        let state = session.record().conclusion.state.clone();
        let (result, message) = match &state {
            ReconcileState::Skipped => (ReconcileResult::Skipped, ""),
            ReconcileState::Paused => (ReconcileResult::Paused, ""),
            ReconcileState::Done => (ReconcileResult::Done, ""),
            ReconcileState::Waiting(what) => (ReconcileResult::Waiting, &**what),
            ReconcileState::Failed {
                message,
                is_terminal: true,
                ..
            } => (ReconcileResult::Terminal, &**message),
            ReconcileState::Failed { message, .. } => (ReconcileResult::Failed, &**message),
        };
        let is_moot = session.record().conclusion.is_moot;
        let again = requeue.filter(|(_, work)| *work == Work::Reconcile);
        Event::Ended(Ending {
            result,
            message: session.redact(message),
            is_moot,
            again_after: again.map(|(delay, _)| delay.as_secs_f64()),
        })
    });
}

fn write(session: &Session, event: impl FnOnce() -> Event) {
    let Some(mut file) = file() else {
        return;
    };
    let line = Line {
        uid: session.owner.uid.to_string(),
        event: event(),
    };
    if let Ok(line) = serde_json::to_string(&line) {
        // It goes out in one write, so that the lines of concurrent reconciles stay whole.
        let _ = file.write_all(format!("{line}\n").as_bytes());
    }
}

fn file() -> Option<&'static File> {
    static FILE: LazyLock<Option<File>> = LazyLock::new(|| {
        let path: PathBuf = switch(debug_switches::TRANSCRIPT)?;
        File::options().create(true).append(true).open(path).ok()
    });
    FILE.as_ref()
}
