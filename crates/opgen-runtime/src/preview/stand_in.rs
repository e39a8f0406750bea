//! What the API server and other controllers would do to an object, for `render`, which has neither.

use std::sync::Arc;

use opgen_common::{
    defaulting::defaulted,
    json::{list, text, with_removals},
};
use serde_json::Value;

use super::sandbox::Sandbox;
use crate::{
    model::{
        error::{Error, Result},
        kind::Kind,
        object::Object,
    },
    webhook::direct::Review,
};

pub(crate) struct StandIn<'a> {
    pub sandbox: &'a Sandbox,
    pub crds: &'a [Value],
}

impl StandIn<'_> {
    /// With its CRD's defaults, in the version of `kind`.
    pub fn as_stored(&self, kind: &Kind, object: Value) -> Result<Value> {
        let converted = self
            .sandbox
            .world
            .conversions
            .convert(self.defaulted(kind, object), kind)?;
        Ok(self.defaulted(kind, converted))
    }

    /// Lets the defaulting webhooks change it too.
    pub async fn admit(&self, kind: &Kind, object: &Arc<Object>) -> Result<Arc<Object>> {
        let mut review = Review {
            new: Some(self.defaulted(kind, object.value())),
            ..Review::default()
        };
        self.sandbox.review(kind, &mut review, false).await?;
        if let Some(refusal) = review.refusal {
            return Err(
                Error::terminal(refusal.message).while_doing("its defaulting webhook refuses it")
            );
        }
        let admitted = self.defaulted(kind, review.new.unwrap_or_default());
        self.sandbox
            .world
            .patch(kind, object, &with_removals(&object.value(), admitted))
    }

    /// A child has been applied, and soon is ready.
    pub async fn follow(&self, kind: &Kind, child: &Object) -> Result<()> {
        let world = &self.sandbox.world;
        let Some(mut child) = world.get(kind, &child.key)? else {
            return Ok(());
        };
        if self.sandbox.runner_of(kind).is_some() {
            child = self.admit(kind, &child).await?;
        }
        world.mark_ready(kind, &child).map(drop)
    }

    fn defaulted(&self, kind: &Kind, object: Value) -> Value {
        let version = text(&object["apiVersion"])
            .rsplit('/')
            .next()
            .unwrap_or_default();
        let schema = &version_in(self.crds, kind, version).unwrap_or(&Value::Null)["schema"];
        defaulted(&schema["openAPIV3Schema"], object.clone())
    }
}

/// Its entry among the `versions` of its CRD.
pub(super) fn version_in<'a>(crds: &'a [Value], kind: &Kind, version: &str) -> Option<&'a Value> {
    let is_it = |crd: &&Value| {
        kind.is(
            text(&crd["spec"]["group"]),
            text(&crd["spec"]["names"]["kind"]),
        )
    };
    let mut versions = list(&crds.iter().find(is_it)?["spec"]["versions"]).iter();
    versions.find(|entry| entry["name"] == version)
}
