//! Changes an existing object that need not be a child: reads it, changes that, and writes to exactly
//! that version.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{
    caller::Caller, confirm, handle_scope::HandleScope, owner, session::Session, target::Pinned,
};
use crate::{
    cluster::api::{code, is_outdated},
    decisions::{desired::fold_string_data, edit::edit_patch, staleness::Edit},
    model::{
        error::{Error, Result},
        object::{Key, Object},
    },
};

const ATTEMPTS: usize = 10;

/// Takes a stored object, and returns it as the author's type spells it, before and after their change.
pub(crate) type EditFn<'a> = &'a (dyn Fn(&Value) -> serde_json::Result<[Value; 2]> + Sync);

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Part {
    Object,
    Status,
}

pub(crate) struct Editing<'a> {
    pub scope: &'a HandleScope,
    pub target: Pinned,
    pub part: Part,
    pub change: EditFn<'a>,
}

impl Editing<'_> {
    /// Returns the object as it then is, unless it has gone. If the author's `copy` needs no change,
    /// the server is not asked: what gave them an outdated copy will run them again.
    pub async fn run(mut self, copy: Option<Value>) -> Result<Option<Value>> {
        let mut live = self.known();
        if live.is_none()
            && let Some(copy) = copy
            && self.patch(&copy)?.is_none()
        {
            return Ok(Some(copy));
        }
        for _ in 0..ATTEMPTS {
            if live.is_none() {
                live = self.read().await?;
            }
            let Some(before) = live.take().filter(|live| self.target.is(live)) else {
                return Ok(None);
            };
            self.target.uid = Some(before.uid.to_string());
            let stored = before.value();
            let Some(patch) = self.patch(&stored)? else {
                return Ok(Some(stored));
            };
            if let Some(edited) = self.write(&before, &stored, patch).await? {
                return Ok(Some(edited));
            }
        }
        Err(Error::retry("others keep changing it").while_doing(self.action()))
    }

    /// The reconcile whose own object this is, if it is.
    fn reconciling(&self) -> Option<&Session> {
        let is_owner = |session: &&Session| {
            *self.scope.kind() == session.controller.kind && self.target.key == session.owner.key
        };
        self.scope.caller.session().filter(is_owner)
    }

    /// The version that this reconcile has last read or written, unless the author has a later one.
    fn known(&self) -> Option<Arc<Object>> {
        let record = self.scope.caller.session()?.record();
        let known = if self.reconciling().is_some() {
            Some(&record.latest_owner)
        } else {
            record
                .evidence
                .edited
                .get(&entry(self.scope, &self.target.key))
        };
        known
            .filter(|known| known.revision() >= self.target.revision)
            .cloned()
    }

    async fn read(&self) -> Result<Option<Arc<Object>>> {
        match self.reconciling() {
            Some(session) => owner::read_again(session).await.map(Some),
            None => read(self.scope, &self.target.key).await,
        }
    }

    fn patch(&self, stored: &Value) -> Result<Option<Value>> {
        let caller = &self.scope.caller;
        let kind = self.scope.kind();
        let changed = (self.change)(stored);
        let [before, mut after] =
            changed.map_err(|error| Error::from(error).while_doing(self.action()))?;
        if kind.is("", "Secret") {
            fold_string_data(&mut after);
            caller.redactor().learn(kind, || before.clone());
            caller.redactor().learn(kind, || after.clone());
        }
        if let Some(status) = after.get_mut("status") {
            let redactor = caller.redactor();
            redactor.redact_new_messages(status, &before["status"]);
        }
        let Some(Value::Object(mut patch)) = edit_patch(stored, before, after) else {
            return Ok(None);
        };
        match self.part {
            Part::Status => patch.retain(|name, _| name == "status"),
            Part::Object if self.scope.cluster.has_status_subresource(kind) => {
                patch.remove("status");
            }
            Part::Object => {}
        }
        Ok((!patch.is_empty()).then(|| patch.into()))
    }

    /// Returns the edited object, or `None` if `before` is outdated.
    async fn write(&self, before: &Object, stored: &Value, patch: Value) -> Result<Option<Value>> {
        let caller = &self.scope.caller;
        let key = &self.target.key;
        match self.reconciling() {
            None => confirm_spec(caller).await?,
            Some(session) if Edit::between(&session.baseline(), stored) == Edit::Spec => {
                return Err(Error::stale("it has changed"));
            }
            Some(_) => {}
        }
        let subresource = (self.part == Part::Status).then_some("status");
        let edited = match self
            .scope
            .cluster
            .edit(self.scope.kind(), before, subresource, patch)
            .await
        {
            Ok(edited) => edited,
            Err(error) if self.is_about_a_missing_status(&error).await? => {
                let error = Error::terminal("its kind has no status subresource; use Edits");
                return Err(error.while_doing(self.action()));
            }
            Err(error) if is_outdated(&error) => return Ok(None),
            Err(error) => return Err(self.scope.failed("edit", key, error)),
        };
        note_own_edit(caller, before, &edited);
        let value = edited.value();
        if let Some(session) = self.reconciling() {
            session.note_write_to_owner(stored, &value);
            session.record().latest_owner = edited;
        } else {
            remember(self.scope, &edited);
        }
        Ok(Some(value))
    }

    async fn is_about_a_missing_status(&self, error: &kube::Error) -> Result<bool> {
        let may_be = self.part == Part::Status && code(error) == Some(404);
        Ok(may_be && self.read().await?.is_some_and(|live| self.target.is(&live)))
    }

    fn action(&self) -> String {
        format!(
            "cannot edit {} {}",
            self.scope.kind().name(),
            self.target.key
        )
    }
}

/// Reads an object from the API server, and remembers it, so that an edit of it needs no second read.
pub(crate) async fn read(scope: &HandleScope, key: &Key) -> Result<Option<Arc<Object>>> {
    Ok(scope
        .read(key)
        .await?
        .inspect(|object| remember(scope, object)))
}

fn remember(scope: &HandleScope, object: &Arc<Object>) {
    if let Some(session) = scope.caller.session() {
        let edited = &mut session.record().evidence.edited;
        edited.insert(entry(scope, &object.key), object.clone());
    }
}

async fn confirm_spec(caller: &Caller) -> Result<()> {
    match caller.session() {
        Some(session) => confirm::spec_is_recent(session).await,
        None => Ok(()),
    }
}

fn note_own_edit(caller: &Caller, before: &Object, after: &Arc<Object>) {
    if let Some(session) = caller.session() {
        session.record().evidence.note_own_edit(before, after);
    }
}

fn entry(scope: &HandleScope, key: &Key) -> (String, Key) {
    (scope.kind().collection_path(None), key.clone())
}

/// Sets the replicas of an object through its scale. Returns false if the object has gone.
pub(crate) async fn scale(scope: &HandleScope, mut target: Pinned, replicas: i32) -> Result<bool> {
    let caller = &scope.caller;
    let kind = scope.kind();
    let key = target.key.clone();
    for _ in 0..ATTEMPTS {
        let Some(scale) = read_scale(scope, &key)
            .await?
            .filter(|scale| target.is(scale))
        else {
            return Ok(false);
        };
        target.uid = Some(scale.uid.to_string());
        if scale.value()["spec"]["replicas"].as_i64().unwrap_or(0) == i64::from(replicas) {
            return Ok(true);
        }
        confirm_spec(caller).await?;
        let patch = json!({"spec": {"replicas": replicas}});
        match scope.cluster.edit(kind, &scale, Some("scale"), patch).await {
            Ok(scaled) => {
                note_own_edit(caller, &scale, &scaled);
                return Ok(true);
            }
            Err(error) if is_outdated(&error) => {}
            Err(error) => return Err(scope.failed("scale", &key, error)),
        }
    }
    let action = format!("cannot scale {} {key}", kind.name());
    Err(Error::retry("others keep changing it").while_doing(action))
}

pub(crate) async fn read_scale(scope: &HandleScope, key: &Key) -> Result<Option<Arc<Object>>> {
    scope.caller.note_name(key);
    let scale = scope.cluster.get_scale(scope.kind(), key).await;
    scale.map_err(|error| scope.failed("read the scale of", key, error))
}
