//! What follows from a webhook's registration: its paths, its description and its mistakes.

use std::time::Duration;

use k8s_openapi::{
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
    apimachinery::pkg::apis::meta::v1::LabelSelector,
};
use opgen_common::{
    description::{self, WebhookOptions, WebhookType},
    json::text,
};
use serde_json::json;

use super::{
    registration::{Action, Webhook},
    request::Operation,
    scale,
};
use crate::{
    cluster::seam::Query,
    model::{
        error::{Error, Result},
        kind::Kind,
        rule::{Rule, described},
    },
    system::panics::caught_now,
};

impl Webhook {
    pub(crate) fn kind(&self) -> &Kind {
        &self.kind
    }

    /// Fits it to the CRD of its kind, if the operator ships one.
    pub(crate) fn complete(&mut self, own_crd: Option<fn() -> CustomResourceDefinition>) {
        if let Some(build) = own_crd.filter(|_| self.scale_field.is_some()) {
            self.scale_field = caught_now(build).ok().and_then(scale::field_in);
        }
        if self.scale_field.is_some() {
            let rule = Rule::on(&self.kind, "", &["get"]);
            self.needs
                .rule(rule.because("Validating a change of the scale"));
        }
    }

    pub(super) fn reviews(&self, operation: Operation) -> bool {
        self.operations
            .as_ref()
            .is_none_or(|operations| operations.contains(&operation))
    }

    /// Whether it has any option that only an admission webhook can have.
    fn has_options(&self) -> bool {
        self.operations.is_some()
            || !self.selector.selects_all()
            || self.timeout.is_some()
            || self.scale_field.is_some()
            || !self.needs.uses.is_empty()
    }

    fn type_(&self) -> WebhookType {
        match self.action {
            Action::Default(_) => WebhookType::Defaulting,
            Action::Validate(_) => WebhookType::Validation,
            Action::Convert { .. } => WebhookType::Conversion,
        }
    }

    pub(crate) fn title(&self) -> String {
        format!(
            "the {} webhook of {}",
            self.type_().name(),
            self.kind.name()
        )
    }

    pub(super) fn scale_path(&self) -> Option<String> {
        self.scale_field
            .as_ref()
            .map(|_| format!("{}/scale", self.path()))
    }

    /// Why its options contradict each other, if they do.
    fn fault(&self) -> Option<&'static str> {
        let is_validator = matches!(self.action, Action::Validate(_));
        let is_timeout = |timeout: Duration| {
            timeout.subsec_nanos() == 0 && (1..=30).contains(&timeout.as_secs())
        };
        let selection = Query::labelled(self.selector.clone());
        Some(match &self.operations {
            _ if matches!(self.action, Action::Convert { .. }) && self.has_options() => {
                "has an option that is only for admission; take it out"
            }
            Some(none) if none.is_empty() => "is on no operation; name one",
            Some(some) if some.contains(&Operation::Delete) && !is_validator => {
                "is on Delete, where there is nothing to default; take that out"
            }
            _ if self.scale_field.is_some()
                && !(is_validator && self.reviews(Operation::Update)) =>
            {
                "has with_scale, which is only for a validator that is on Update; take it out"
            }
            _ if self
                .scale_field
                .as_ref()
                .is_some_and(|field| !field.starts_with(".spec.")) =>
            {
                "has a field in with_scale_at that does not start with .spec.; correct it"
            }
            _ if !self.timeout.is_none_or(is_timeout) => {
                "has a timeout that Kubernetes refuses; give whole seconds from 1 to 30"
            }
            _ if selection.selector().is_none() => {
                "has an object_selector with a key or value that no label can have; correct it"
            }
            _ => return None,
        })
    }

    pub(super) fn path(&self) -> String {
        let verb = match self.action {
            Action::Default(_) => "mutate",
            Action::Validate(_) => "validate",
            Action::Convert { .. } => return "/convert".to_owned(),
        };
        let group = self.kind.group();
        let kind = self.kind.name().to_lowercase();
        let group = group.replace('.', "-");
        let version = &self.kind.resource.version;
        format!("/{verb}-{group}-{version}-{kind}")
    }

    pub(crate) fn describe(&self) -> description::Webhook {
        let hub = match &self.action {
            Action::Convert { hub, .. } => Some(hub.resource.version.clone()),
            _ => None,
        };
        let selector = Some(self.selector.clone()).filter(|selector| !selector.selects_all());
        let operations = self.operations.as_ref().map(|operations| {
            let names = operations
                .iter()
                .map(|operation| text(&json!(operation)).to_owned());
            names.collect()
        });
        description::Webhook {
            type_: self.type_(),
            group: self.kind.group().to_owned(),
            version: self.kind.resource.version.clone(),
            kind: self.kind.name().to_owned(),
            plural: self.kind.resource.plural.clone(),
            path: self.path(),
            fail_open: self.fails_open,
            hub,
            options: WebhookOptions {
                operations,
                object_selector: selector.map(LabelSelector::from),
                timeout_seconds: self
                    .timeout
                    .and_then(|timeout| timeout.as_secs().try_into().ok()),
                scale_path: self.scale_path(),
                rules: described(self.needs.rules(&self.access)),
            },
        }
    }
}

/// Finds the mistakes in registering webhooks that the compiler cannot.
pub(crate) fn check(webhooks: &[Webhook]) -> Result<()> {
    for (index, webhook) in webhooks.iter().enumerate() {
        let kind = &webhook.kind;
        let name = webhook.kind.name();
        if let Some(fault) = webhook.fault() {
            return Err(Error::terminal(format!("{} {fault}", webhook.title())));
        }
        if let Action::Convert { hub, .. } = &webhook.action
            && (!hub.is(kind.group(), name) || hub == kind)
        {
            let message = format!("a conversion of {name} must be between two of its versions");
            return Err(Error::terminal(message));
        }
        let clashes = |other: &Webhook| match (&webhook.action, &other.action) {
            (Action::Convert { hub, .. }, Action::Convert { hub: others, .. }) => {
                other.kind.is(kind.group(), name) && (hub != others || other.kind == *kind)
            }
            _ => webhook.path() == other.path(),
        };
        if webhooks[..index].iter().any(clashes) {
            return Err(Error::terminal(format!(
                "{name} has two webhooks of one sort, or conversions with two hubs; keep one"
            )));
        }
    }
    Ok(())
}
