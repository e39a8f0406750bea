//! All that the author has registered with an [`Operator`](crate::Operator).

use futures::future::BoxFuture;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::Client;
use schemars::{Schema, SchemaGenerator};

use crate::{
    controller::Spec,
    decisions::status::StatusShape,
    error::{Error, Result},
    kind::{Kind, qualified},
    panics::caught_now,
    reconcile::settings::States,
    rule::Rule,
    webhook::{self, Webhook},
};

pub(crate) type Task = Box<dyn Fn(Client) -> BoxFuture<'static, Result<()>> + Send + Sync>;

pub(crate) struct Registry {
    pub name: &'static str,
    pub version: &'static str,
    pub source_dir: Option<&'static str>,
    pub crds: Vec<Crd>,
    pub controllers: Vec<Spec>,
    pub webhooks: Vec<Webhook>,
    pub states: States,
    pub tasks: Vec<Task>,
    pub rules: Vec<Rule>,
}

pub(crate) struct Crd {
    pub kind: Kind,
    pub type_name: &'static str,
    pub build: fn() -> CustomResourceDefinition,
    pub schema: fn(&mut SchemaGenerator) -> Schema,
}

impl Registry {
    pub fn new(name: &'static str) -> Self {
        Self {
            name,
            version: "unknown",
            source_dir: None,
            crds: Vec::new(),
            controllers: Vec::new(),
            webhooks: Vec::new(),
            states: States::new(),
            tasks: Vec::new(),
            rules: Vec::new(),
        }
    }

    /// Checks the registrations, and fits each controller to its CRD.
    pub(super) fn completed(mut self) -> Result<Self> {
        self.check()?;
        for spec in &mut self.controllers {
            let crd = self.crds.iter().find(|crd| crd.kind == *spec.kind());
            spec.complete(crd.map(|crd| {
                caught_now(crd.build).map_or(StatusShape::Untouched, |crd| StatusShape::of(&crd))
            }));
            spec.check()?;
        }
        for rule in self.all_rules() {
            if let Some(fault) = rule.limit.fault(rule.cluster_wide) {
                let resource = qualified(&rule.resource, &rule.group);
                return Err(Error::terminal(format!(
                    "the limit on {resource} is wrong: {fault}"
                )));
            }
        }
        Ok(self)
    }

    pub(super) fn all_rules(&self) -> Vec<Rule> {
        let controllers = self.controllers.iter().flat_map(Spec::rules);
        controllers.chain(self.rules.iter().cloned()).collect()
    }

    /// Those that no controller needs the cluster to serve.
    pub(super) fn optional_kinds(&self) -> Vec<Kind> {
        let mut optional = Vec::new();
        for kind in self
            .controllers
            .iter()
            .flat_map(|it| &it.settings.optional_kinds)
        {
            let mut required = self.controllers.iter().flat_map(Spec::required_kinds);
            if !optional.contains(kind) && !required.any(|it| it == kind) {
                optional.push(kind.clone());
            }
        }
        optional
    }

    /// Each kind in lower case, with its group if another controller has a kind of that name.
    pub(super) fn controller_names(&self) -> Vec<String> {
        let kinds = self.controllers.iter().map(Spec::kind);
        let names = kinds.clone().map(|kind| {
            let name = kind.name().to_lowercase();
            match kinds.clone().filter(|it| it.name() == kind.name()).count() {
                1 => name,
                _ => qualified(&name, kind.group()),
            }
        });
        names.collect()
    }

    /// Finds the mistakes that the compiler cannot.
    fn check(&self) -> Result<()> {
        for (index, spec) in self.controllers.iter().enumerate() {
            let kind = spec.kind().name();
            let mut earlier = self.controllers[..index].iter();
            if earlier.any(|other| other.kind().is(spec.kind().group(), kind)) {
                return Err(Error::terminal(format!(
                    "{kind} has two controllers, which would undo each other's work; merge them"
                )));
            }
            let mut states = spec.needs.states.iter();
            if let Some((_, name)) = states.find(|(id, _)| !self.states.contains_key(id)) {
                return Err(Error::terminal(format!(
                    "the {kind} controller takes State<{name}>; give one to Operator::state"
                )));
            }
            if let Err(error) = &spec.settings.status_on_error {
                return Err(Error::terminal(format!(
                    "the {kind} controller's status_on_error does not serialize: {error}"
                )));
            }
        }
        webhook::check(&self.webhooks)
    }
}

#[cfg(test)]
mod tests;
