//! What follows from a webhook's registration: its paths, its description and its mistakes.

use std::time::Duration;

use k8s_openapi::{
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
    apimachinery::pkg::apis::meta::v1::LabelSelector,
};
use serde_json::{Value, json};

use super::{
    registration::{Action, Webhook},
    request::Operation,
    scale,
};
use crate::{
    cluster::seam::Query,
    error::{Error, Result},
    kind::Kind,
    object::Key,
    panics::caught_now,
    rule::Rule,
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
        (self.operations.as_ref()).is_none_or(|it| it.contains(&operation))
    }

    /// Whether it has any that opgen 0.1.0 does not know.
    pub(crate) fn has_options(&self) -> bool {
        self.operations.is_some()
            || !self.selector.selects_all()
            || self.timeout.is_some()
            || self.scale_field.is_some()
            || !self.needs.uses.is_empty()
    }

    fn sort(&self) -> &'static str {
        match self.action {
            Action::Default(_) => "defaulting",
            Action::Validate(_) => "validation",
            Action::Convert { .. } => "conversion",
        }
    }

    pub(crate) fn title(&self) -> String {
        format!("the {} webhook of {}", self.sort(), self.kind.name())
    }

    pub(super) fn scale_path(&self) -> Option<String> {
        (self.scale_field.as_ref()).map(|_| format!("{}/scale", self.path()))
    }

    /// Why its options contradict each other, if they do.
    fn fault(&self) -> Option<&'static str> {
        let is_validator = matches!(self.action, Action::Validate(_));
        let is_timeout = |it: Duration| it.subsec_nanos() == 0 && (1..=30).contains(&it.as_secs());
        let selection = Query {
            labels: self.selector.clone(),
            ..Query::of(Key::new("", ""))
        };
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
            _ if (self.scale_field.as_ref()).is_some_and(|it| !it.starts_with(".spec.")) => {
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
        let (group, kind) = (self.kind.group(), self.kind.name().to_lowercase());
        let (group, version) = (group.replace('.', "-"), &self.kind.resource.version);
        format!("/{verb}-{group}-{version}-{kind}")
    }

    pub(crate) fn describe(&self) -> Value {
        let hub = match &self.action {
            Action::Convert { hub, .. } => Some(&hub.resource.version),
            _ => None,
        };
        let selector = Some(self.selector.clone()).filter(|it| !it.selects_all());
        json!({
            "type": self.sort(),
            "group": self.kind.group(),
            "version": self.kind.resource.version,
            "kind": self.kind.name(),
            "plural": self.kind.resource.plural,
            "path": self.path(),
            "failOpen": self.fails_open,
            "hub": hub,
            "operations": self.operations,
            "objectSelector": selector.map(LabelSelector::from),
            "timeoutSeconds": self.timeout.map(|it| it.as_secs()),
            "scalePath": self.scale_path(),
            "rules": self.needs.rules(&self.access),
        })
    }
}

/// Finds the mistakes in registering webhooks that the compiler cannot.
pub(crate) fn check(webhooks: &[Webhook]) -> Result<()> {
    for (index, webhook) in webhooks.iter().enumerate() {
        let (kind, name) = (&webhook.kind, webhook.kind.name());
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
