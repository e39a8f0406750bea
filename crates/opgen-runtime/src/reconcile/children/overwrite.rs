//! Applies to an existing child, and clears away the fields of others that are in the way.

use std::sync::Arc;

use kube::core::Status;
use serde_json::{Value, json};

use super::lookup::Children;
use crate::{
    cluster::api::{is_outdated, stale_if_outdated},
    decisions::{
        conflict::list_reset_patch, dropped_fields::clear_dropped_fields, hand_over::HandedOver,
        malformed::stalled_if_malformed, replacement::is_about_immutable_fields,
        takeover::Managers,
    },
    model::{
        error::{Error, Result},
        object::Object,
    },
};

/// How many refusals are answered, as the server may name only one immutable field at a time.
const REFUSALS: usize = 5;

/// Every write is to exactly the version that the last one left, or fails as outdated.
pub(super) struct Overwriting<'a> {
    pub children: &'a Children,
    pub body: &'a Value,
    pub handed_over: &'a HandedOver,
    pub live: Arc<Object>,
}

impl Overwriting<'_> {
    /// With `takes_over`, the fields of a former writer that `body` lacks go.
    pub async fn run(mut self, takes_over: bool) -> Result<Arc<Object>> {
        if !takes_over || !self.live.has_former_writer {
            self.apply().await?;
        }
        // An object without managedFields shows its former writer only after the first apply.
        if takes_over && self.live.has_former_writer {
            self.edit_managers(|managers| managers.take_over()).await?;
            self.apply().await?;
            // This comes last, so that a takeover that is cut short is begun again.
            self.edit_managers(|managers| managers.retire_former_writers())
                .await?;
        }
        Ok(self.live)
    }

    async fn apply(&mut self) -> Result<()> {
        let mut refusal = self.try_apply().await?;
        for _ in 0..REFUSALS {
            let Some(status) = refusal.as_deref().filter(|_| self.live.has_former_writer) else {
                break;
            };
            if !self
                .edit_managers(|managers| managers.give_back(status))
                .await?
            {
                break;
            }
            refusal = self.try_apply().await?;
        }
        if let Some(status) = &refusal
            && let Some(patch) = list_reset_patch(status, self.body, self.live.value())
            && self.merge(patch).await.is_ok()
        {
            refusal = self.try_apply().await?;
        }
        if let Some(status) = &refusal
            && self.drop_defaults(status).await?
        {
            return Ok(());
        }
        refusal.map_or(Ok(()), |status| {
            Err(Error {
                is_about_immutable_fields: is_about_immutable_fields(&status),
                ..kube::Error::Api(status).into()
            })
        })
    }

    /// An apply removes only fields that its manager owns, and nobody owns a default. Returns
    /// whether the apply went through without those that the server objects to.
    async fn drop_defaults(&mut self, refusal: &Status) -> Result<bool> {
        if !Managers::may_be_about_defaults(refusal, self.body, &self.live.value()) {
            return Ok(false);
        }
        let mut before = Value::Null;
        let claim = |managers: &mut Managers| {
            before = managers.patch();
            managers.claim_defaults(refusal)
        };
        if !self.edit_managers(claim).await? {
            return Ok(false);
        }
        if self.try_apply().await?.is_none() {
            return Ok(true);
        }
        self.merge(before).await?;
        Ok(false)
    }

    /// Returns the refusal if the server finds the result invalid.
    async fn try_apply(&mut self) -> Result<Option<Box<Status>>> {
        let cluster = &self.children.session().cluster;
        let view = &self.children.view;
        let mut body = self.body.clone();
        if !self.handed_over.is_empty() {
            body = self.handed_over.as_in(&self.live.value()).put_into(body);
        }
        clear_dropped_fields(&view.kind, &mut body, &self.live)?;
        match cluster.apply(view, &self.live, body).await {
            Ok(applied) => {
                self.live = applied;
                Ok(None)
            }
            Err(error) if is_outdated(&error) => Err(Error::outdated()),
            Err(kube::Error::Api(status)) if status.code == 422 => Ok(Some(status)),
            Err(error) => Err(stalled_if_malformed(error.into())),
        }
    }

    /// Stores what `edit` makes of the child's `managedFields`, if it says that it changed them.
    async fn edit_managers(&mut self, edit: impl FnOnce(&mut Managers) -> bool) -> Result<bool> {
        let session = self.children.session();
        let kind = self.children.kind();
        let whole = session
            .cluster
            .get_with_managed_fields(kind, &self.live.key);
        let whole = whole.await.map_err(stale_if_outdated)?;
        if whole["metadata"]["resourceVersion"] != json!(self.live.resource_version) {
            return Err(Error::outdated());
        }
        let mut managers = Managers::new(session.operator.name, kind, self.body, whole);
        let is_edited = edit(&mut managers);
        if is_edited {
            self.merge(managers.patch()).await?;
        }
        Ok(is_edited)
    }

    async fn merge(&mut self, patch: Value) -> Result<()> {
        let cluster = &self.children.session().cluster;
        let view = &self.children.view;
        let merged = cluster.merge(view, &self.live, None, patch).await;
        self.live = merged.map_err(stale_if_outdated)?;
        Ok(())
    }
}
