//! Calls webhooks as the API server would, with no server between.

use k8s_openapi::api::authentication::v1::UserInfo;
use kube::core::{SelectorExt, Status};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    admission::{self, AdmissionRequest},
    conversion::convert_one,
    registration::{Action, Webhook},
    served::ServedWebhook,
};
use crate::{
    model::{
        error::{Error, Result},
        kind::Kind,
    },
    reconcile::caller::Environment,
    system::panics::caught_now,
};

/// An operator's conversion webhooks.
pub(crate) struct Conversions(Vec<Webhook>);

impl Conversions {
    /// Takes them out of `webhooks`.
    pub fn take(webhooks: &mut Vec<Webhook>) -> Self {
        let converts = |webhook: &mut Webhook| matches!(webhook.action, Action::Convert { .. });
        Self(webhooks.extract_if(.., converts).collect())
    }

    /// `object` in the version of `kind`. Without a webhook, only its `apiVersion` changes.
    pub fn convert(&self, mut object: Value, kind: &Kind) -> Result<Value> {
        let wanted = &kind.resource.api_version;
        let webhooks = self.0.iter();
        let webhooks =
            Vec::from_iter(webhooks.filter(|webhook| webhook.kind.is(kind.group(), kind.name())));
        if webhooks.is_empty() || object["apiVersion"] == **wanted {
            object["apiVersion"] = wanted.as_str().into();
            return Ok(object);
        }
        let converted = caught_now(|| convert_one(&webhooks, &object, wanted));
        let converted = converted.unwrap_or_else(|panic| Err(Error::terminal(panic)));
        converted.map_err(|error| error.while_doing(format!("cannot convert it to {wanted}")))
    }
}

/// A create, an update or a delete, and what the webhooks so far have made of it.
#[derive(Default)]
pub(crate) struct Review {
    pub old: Option<Value>,
    pub new: Option<Value>,
    pub user: UserInfo,
    pub warnings: Vec<String>,
    pub refusal: Option<Status>,
}

impl ServedWebhook {
    pub fn defaults(&self) -> bool {
        matches!(self.webhook.action, Action::Default(_))
    }

    pub fn kind(&self) -> &Kind {
        &self.webhook.kind
    }

    pub fn environment(&self) -> &Environment {
        &self.environment
    }

    /// Adds this webhook's answer to `review`, which is about an object of `kind`.
    pub async fn review(
        &self,
        kind: &Kind,
        review: &mut Review,
        conversions: &Conversions,
    ) -> Result<()> {
        let is_selected = |object: &Value| {
            let labels = Deserialize::deserialize(&object["metadata"]["labels"]);
            self.webhook.selector.matches(&labels.unwrap_or_default())
        };
        let subject = match &review.new {
            None if self.defaults() => None,
            new => new
                .iter()
                .chain(&review.old)
                .find(|object| is_selected(object)),
        };
        let Some(metadata) = subject.map(|object| object["metadata"].clone()) else {
            return Ok(());
        };
        let in_its_version = |object: &Option<Value>| {
            object
                .clone()
                .map(|object| conversions.convert(object, self.kind()))
                .transpose()
        };
        let old = in_its_version(&review.old)?;
        let new = in_its_version(&review.new)?;
        let request = json!({
            "uid": "",
            "name": metadata["name"],
            "namespace": metadata["namespace"],
            "userInfo": review.user,
            "object": new,
            "oldObject": old,
        });
        let request = request.to_string();
        let request: AdmissionRequest = serde_json::from_str(&request)?;
        let response = match admission::review(self, &request).await {
            Ok(response) => response,
            Err(_) if self.webhook.fails_open => return Ok(()),
            Err(why) => {
                review.refusal = Some(Status::failure(&why, "").with_code(500));
                return Ok(());
            }
        };
        review.warnings.extend(response.warnings);
        review.refusal = response.status;
        if let Some((patch, mut new)) = response.patch.zip(new) {
            json_patch::patch(
                &mut new,
                &serde_json::from_slice::<json_patch::Patch>(&patch.0)?,
            )?;
            review.new = Some(conversions.convert(new, kind)?);
        }
        Ok(())
    }
}
