//! Creates, adopts, updates and repairs a child.

use std::sync::Arc;

use opgen_common::{json::text, stored::APPLIED_HASH};
use serde_json::Value;
use tokio::time::Instant;

use super::{
    carried_over, lookup::Children, options::ApplyOptions, overwrite::Overwriting,
    replace::replace, waiting_claims::judge_if_waiting_claim,
};
use crate::{
    cluster::{
        api::{code, stale_if_outdated},
        seam::Dependents,
    },
    decisions::{
        conflict::{describe_conflict, describe_reset, may_reset_fields},
        desired::{Parent, child_body},
        drift::{Difference, without_outgrown_size},
        dropped_fields::describe_kept_fields,
        events::{Event, EventType},
        hand_over::HandedOver,
        malformed::stalled_if_malformed,
        ownership::{Ownership, retying_patch},
        pruning::Seen,
        quota::is_about_a_quota,
        rewritten::with_rewritten_parts,
    },
    model::{
        error::{Class, Error, OUTDATED, Result},
        object::{Key, Object},
    },
    reconcile::{
        confirm, events, finalizers,
        session::{FieldConflict, Session},
        transcript,
    },
};

/// How often an update is tried. Each write names one version, and a child's own controller writes to it too.
const ATTEMPTS: usize = 8;

pub(crate) enum Mode {
    Apply(ApplyOptions),
    CreateOnce,
}

pub(crate) async fn apply(
    children: &Children,
    mut desired: Value,
    mode: Mode,
) -> Result<Arc<Object>> {
    let session = children.session();
    let kind = children.kind();
    let key = children.key_of(&desired)?;
    let (options, is_updated) = match mode {
        Mode::Apply(options) => (options, true),
        Mode::CreateOnce => (ApplyOptions::new(), false),
    };
    // The child counts as asked for, and so is not pruned, even if this apply fails and the author carries on.
    session.record().children.keep(kind, &key);
    session.record().redactor.learn_name(&key.name);
    let handed_over = HandedOver::take(&options.handed_over, &mut desired);
    let body = body_for(children, &key, desired)?;
    session.record().redactor.learn(kind, || body.clone());

    let mut applying = Applying {
        children,
        session,
        body,
        is_updated,
        handed_over,
        replacement: options.replacement,
        is_repairing: false,
        takes_over: false,
    };
    let cached = children.current(&key)?;
    let child = applying.run(&key, cached.clone()).await;
    let child = child.map_err(|error| match error.class {
        Class::Waiting => error,
        _ => error.while_doing(format!("cannot apply {} {}", kind.name(), key.name)),
    });
    let child = child.inspect_err(|error| transcript::failed(session, error))?;
    transcript::applied(session, &child, is_updated, &options.handed_over);
    if cached.is_none_or(|cached| !Arc::ptr_eq(&cached, &child)) {
        session.record().evidence.fresh.push(child.clone());
    }
    children.note(key, Seen::Present(child.clone()));
    // The author may ask `is_ready` next, which cannot send a request.
    judge_if_waiting_claim(session, kind, &child).await;
    Ok(child)
}

/// The object that is sent for `desired`: with its owner, the operator's label and its hash.
pub(super) fn body_for(children: &Children, key: &Key, desired: Value) -> Result<Value> {
    let session = children.session();
    let parent = Parent {
        operator: session.operator.name,
        kind: &session.controller.kind,
        object: &session.owner,
        labels: &session.owner_value["metadata"]["labels"],
        inherited: &session.operator.selector_labels,
        marks: children.are_marked(),
    };
    child_body(&parent, children.kind(), key, desired)
}

struct Applying<'a> {
    children: &'a Children,
    session: &'a Session,
    body: Value,
    /// Whether an existing child is brought up to date, which one of `create_once` is not.
    is_updated: bool,
    handed_over: HandedOver,
    replacement: Option<Dependents>,
    /// Whether this apply has been counted as a repair. Further attempts do not count it again.
    is_repairing: bool,
    /// Whether the fields of the child's former writer are to be taken over. Once set, it holds for further
    /// attempts.
    takes_over: bool,
}

impl Applying<'_> {
    async fn run(&mut self, key: &Key, cached: Option<Arc<Object>>) -> Result<Arc<Object>> {
        let child = (self.children.kind().qualified_plural(), key.clone());
        if self.is_updated {
            self.require_one_content(&child)?;
        }
        let applied = match cached {
            Some(live) => self.update(live).await,
            None => self.create(key).await,
        };
        // The author may try other content in place of what was refused.
        if applied.is_err() {
            self.session.record().applied_hashes.remove(&child);
        }
        applied
    }

    /// Two applies of one child with different content would undo each other in every reconcile.
    fn require_one_content(&self, child: &(String, Key)) -> Result<()> {
        let hash = text(&self.body["metadata"]["annotations"][APPLIED_HASH]);
        let was_deleted = matches!(self.children.seen(&child.1), Some(Seen::Deleted(_)));
        let hashes = &mut self.session.record().applied_hashes;
        if !was_deleted && hashes.get(child).is_some_and(|earlier| earlier != hash) {
            let message = "this reconcile has already applied it with other content; \
                           apply it once, or give the two different names";
            return Err(Error::new(Class::Terminal, "AppliedTwice", message));
        }
        hashes.insert(child.clone(), hash.to_owned());
        Ok(())
    }

    async fn create(&mut self, key: &Key) -> Result<Arc<Object>> {
        let cluster = &self.session.cluster;
        let view = &self.children.view;
        confirm::owner_exists(self.session).await?;
        let carried = carried_over::recall(self.children, key, &self.handed_over);
        let created = if self.handed_over.is_empty() {
            cluster.create(view, key, &mut self.body).await
        } else {
            let values = carried.as_ref().unwrap_or(&self.handed_over);
            let mut body = values.put_into(self.body.clone());
            cluster.create(view, key, &mut body).await
        };
        if created.is_ok() {
            self.session
                .record()
                .memory
                .forget_handed_over(&view.kind, key);
        }
        match created {
            Err(error) if code(&error) == Some(409) => {
                let live = cluster.refresh(view, key).await?;
                let live = live.ok_or_else(|| Error::stale("it has just been deleted"))?;
                if live.is_owned_by(&self.session.owner) && live.applied_hash.is_some() {
                    confirm::spec_is_current(self.session).await?;
                }
                self.update(live).await
            }
            // It was made by a POST, whose fields an apply would never drop.
            Ok(created) if created.has_former_writer && self.is_updated => {
                self.takes_over = true;
                self.overwrite(created).await
            }
            // A quota goes on counting the replaced child for a moment.
            Err(kube::Error::Api(refusal)) if carried.is_some() && is_about_a_quota(&refusal) => {
                let kind = view.kind.name();
                let name = &key.name;
                Err(Error::waiting_for(format!(
                    "room for {kind} {name}: {}",
                    refusal.message
                )))
            }
            created => {
                created.map_err(|error| stalled_if_malformed(self.children.scope.judge(error)))
            }
        }
    }

    async fn update(&mut self, mut live: Arc<Object>) -> Result<Arc<Object>> {
        for _ in 0..ATTEMPTS {
            match self.try_update(live.clone()).await {
                Err(error) if error.reason == OUTDATED => {}
                result => return result,
            }
            let newer = self.session.cluster.refresh(&self.children.view, &live.key);
            let newer = newer.await?.filter(|newer| newer.uid == live.uid);
            let newer = newer.ok_or_else(Error::outdated)?;
            let wanted = self.body["metadata"]["annotations"][APPLIED_HASH].as_str();
            // Somebody has applied something that our cache does not show, perhaps a newer spec.
            if newer.applied_hash != live.applied_hash && newer.applied_hash.as_deref() != wanted {
                confirm::spec_is_current(self.session).await?;
            }
            live = newer;
        }
        Err(Error::outdated())
    }

    async fn try_update(&mut self, live: Arc<Object>) -> Result<Arc<Object>> {
        let session = self.session;
        let kind = self.children.kind();
        let may_be_retained = session.controller.retains(kind) && !finalizers::is_restored(session);
        let ownership = Ownership::of(
            kind,
            &live,
            &session.controller.kind,
            &session.owner,
            may_be_retained,
        )?;
        if ownership != Ownership::Child && self.must_put_off_repair(&live).await? {
            return Ok(live);
        }
        let live = self.adopt(live, ownership).await?;
        if matches!(self.children.seen(&live.key), Some(Seen::NotFound)) {
            return Err(Error::stale("it exists, though a read found nothing"));
        }
        if live.deleting {
            self.remember_handed_over(&live);
        }
        if !self.is_updated && !live.deleting && live.is_marked() != self.children.are_marked() {
            confirm::spec_is_current(session).await?;
            let patch = retying_patch(&live, &session.owner, &self.body);
            let retied = session
                .cluster
                .merge(&self.children.view, &live, None, patch);
            return retied.await.map_err(stale_if_outdated);
        }
        if !self.is_updated || live.deleting {
            return Ok(live);
        }
        let body = without_outgrown_size(kind, &self.body, &live);
        let difference = session.record().memory.drift.difference(&body, &live);
        let is_cut_short = live.has_former_writer && live.applied_hash.is_none();
        let is_new_to_us = live.owned_fields.is_none() || is_cut_short;
        match difference {
            Difference::None if !(self.takes_over && live.has_former_writer) => return Ok(live),
            Difference::None => {}
            Difference::Drifted => {
                if self.must_put_off_repair(&live).await? {
                    return Ok(live);
                }
                if !is_new_to_us {
                    confirm::spec_is_current(session).await?;
                }
                // A mere repair takes nothing over, as dropping a field may restart pods that nobody asked to.
                self.takes_over |= is_new_to_us;
            }
            Difference::Outdated => self.takes_over = true,
        }
        self.overwrite(live).await
    }

    async fn adopt(&self, live: Arc<Object>, ownership: Ownership) -> Result<Arc<Object>> {
        let Some(patch) = ownership.adoption_patch(&live, &self.body) else {
            return Ok(live);
        };
        if ownership == Ownership::Orphan {
            confirm::owner_exists(self.session).await?;
        }
        let adopted = self
            .session
            .cluster
            .merge(&self.children.view, &live, None, patch);
        adopted.await.map_err(stale_if_outdated)
    }

    async fn overwrite(&self, live: Arc<Object>) -> Result<Arc<Object>> {
        let children = self.children;
        let session = self.session;
        let kind = self.children.kind();
        let body = without_outgrown_size(kind, &self.body, &live);
        let mut with_managers = None;
        if may_reset_fields(&body, &live) {
            let whole = session.cluster.get_with_managed_fields(kind, &live.key);
            with_managers = Some(whole.await.map_err(stale_if_outdated)?);
        }
        let as_admitted = with_rewritten_parts(&body, &live);
        let applied = Overwriting {
            children,
            body: as_admitted.as_ref().unwrap_or(&body),
            handed_over: &self.handed_over,
            live: live.clone(),
        }
        .run(self.takes_over)
        .await;
        let applied = match (applied, self.replacement) {
            (Err(error), Some(dependents)) if error.is_about_immutable_fields => {
                let body = &self.body;
                let handed_over = &self.handed_over;
                return Err(replace(children, live, body, handed_over, dependents).await);
            }
            (applied, _) => applied?,
        };
        session.record().memory.drift.applied(&body, &applied);

        let operator = session.operator.name;
        let reset =
            with_managers.and_then(|before| describe_reset(&before, &applied.value(), operator));
        let child = format!("{} {}", kind.name(), live.key.name);
        if let Some(reset) = reset {
            let note = format!("{child}: {reset}");
            events::send(session, Event::new(EventType::Warning, "FieldReset", note)).await;
        }
        if let Some(kept) = describe_kept_fields(&live, &applied) {
            let note = format!("{child} {kept}");
            events::send(session, Event::new(EventType::Normal, "FieldKept", note)).await;
        }
        Ok(applied)
    }

    /// Keeps the handed-over values of `live` for the child that will take its place.
    fn remember_handed_over(&self, live: &Object) {
        if !self.handed_over.is_empty() {
            let kind = self.children.kind();
            let values = self.handed_over.as_in(&live.value());
            self.session
                .record()
                .memory
                .remember_handed_over(kind, &live.key, values);
        }
    }

    /// Counts a repair or an adoption of `live`, once in a reconcile. If repairs keep being undone, it notes
    /// the conflict and returns true.
    async fn must_put_off_repair(&mut self, live: &Object) -> Result<bool> {
        if std::mem::replace(&mut self.is_repairing, true) {
            return Ok(false);
        }
        let session = self.session;
        let kind = self.children.kind();
        let allowed = session
            .record()
            .memory
            .repairs
            .try_repair(&live.uid, Instant::now());
        let Err(retry_after) = allowed else {
            return Ok(false);
        };
        let whole = session.cluster.get_with_managed_fields(kind, &live.key);
        let whole = whole.await.map_err(stale_if_outdated)?;
        let body = without_outgrown_size(kind, &self.body, live);
        let conflict = describe_conflict(&body, &whole, session.operator.name);
        session.record().field_conflict = Some(FieldConflict {
            message: format!("{} {}: {conflict}", kind.name(), live.key.name),
            retry_after,
        });
        Ok(true)
    }
}
