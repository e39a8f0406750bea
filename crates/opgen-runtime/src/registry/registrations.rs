//! The registrations, and the checks of them that the compiler cannot make.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use opgen_common::description::Port;
use schemars::{Schema, SchemaGenerator};

use super::{
    controller::Spec,
    own_flags::OwnFlags,
    ports,
    task::{Task, When},
};
use crate::{
    decisions::status::StatusShape,
    model::{
        error::{Error, Result},
        kind::{Kind, qualified},
        partial_status::PartialStatus,
        rule::Rule,
    },
    params::needs::{Needs, distinct},
    reconcile::{access::Access, states::States},
    system::panics::caught_now,
    webhook::{self, Webhook},
};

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
    pub flags: Vec<OwnFlags>,
    pub ports: Vec<Port>,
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
            states: States::default(),
            tasks: Vec::new(),
            rules: Vec::new(),
            flags: Vec::new(),
            ports: Vec::new(),
        }
    }

    /// Checks the registrations, and fits each controller to its CRD.
    pub fn completed(mut self) -> Result<Self> {
        self.expect_states()?;
        self.check()?;
        let ids = self.controller_ids();
        for (spec, id) in self.controllers.iter_mut().zip(ids) {
            spec.settings.id = id;
            let crd = self.crds.iter().find(|crd| crd.kind == *spec.kind());
            // `gen` reports a CRD that cannot be built.
            let built = crd.map(|crd| caught_now(crd.build));
            let shape = built.as_ref().map(|built| {
                built
                    .as_ref()
                    .map_or(StatusShape::Untouched, StatusShape::of)
            });
            spec.complete(shape);
            if matches!(built, Some(Ok(_))) && !spec.settings.status.is_written() {
                spec.require_no_status()?;
            }
            spec.check()?;
        }
        for webhook in &mut self.webhooks {
            let crd = self.crds.iter().find(|crd| crd.kind == *webhook.kind());
            webhook.complete(crd.map(|crd| crd.build));
        }
        for rule in self.all_rules() {
            if let Some(fault) = rule.limit_fault() {
                let resource = qualified(&rule.described.resource, &rule.described.group);
                return Err(Error::terminal(format!(
                    "the limit on {resource} is wrong: {fault}"
                )));
            }
        }
        Ok(self)
    }

    /// For a run without a command line, gives each struct of flags that has no value its defaults. Returns
    /// those that have a required flag, and so no defaults.
    pub fn give_flags_their_defaults(&mut self) -> Vec<&OwnFlags> {
        let mut without_defaults = Vec::new();
        for flags in &self.flags {
            match flags.defaults() {
                _ if self.states.has(flags.id) => {}
                Some(value) => self.states.insert(flags.id, value),
                None => without_defaults.push(flags),
            }
        }
        without_defaults
    }

    pub fn all_rules(&self) -> Vec<Rule> {
        let declared = self
            .declarations()
            .flat_map(|(_, needs, access)| needs.rules(access));
        declared.chain(self.rules.iter().cloned()).collect()
    }

    pub fn rules_of_tasks(&self) -> Vec<Rule> {
        let declared = self
            .tasks
            .iter()
            .flat_map(|task| task.needs.rules(&task.access));
        declared.chain(self.rules.iter().cloned()).collect()
    }

    /// Those that the cluster must serve.
    pub fn required_kinds(&self) -> impl Iterator<Item = &Kind> {
        let used = self
            .declarations()
            .flat_map(|(_, needs, _)| needs.kinds(false));
        used.chain(self.controllers.iter().map(Spec::kind))
    }

    /// Every kind and version that it knows, once. Those of the controllers come first.
    pub fn kinds(&self) -> Vec<Kind> {
        let used = self.declarations().flat_map(|(_, needs, _)| &needs.uses);
        let all = self
            .controllers
            .iter()
            .map(Spec::kind)
            .chain(used.map(|used| &used.param_type.kind))
            .chain(self.crds.iter().map(|crd| &crd.kind));
        distinct(all.cloned())
    }

    pub fn optional_kinds(&self) -> Vec<Kind> {
        let mut optional = Vec::new();
        for kind in self
            .declarations()
            .flat_map(|(_, needs, _)| needs.kinds(true))
        {
            if !optional.contains(kind) && !self.required_kinds().any(|required| required == kind) {
                optional.push(kind.clone());
            }
        }
        optional
    }

    /// Whatever takes parameters, with its title.
    fn declarations(&self) -> impl Iterator<Item = (String, &Needs, &Access)> {
        let controllers = self.controllers.iter().map(|spec| {
            let title = format!("the {} controller", spec.kind().name());
            (title, &spec.needs, &spec.settings.access)
        });
        let tasks = self
            .tasks
            .iter()
            .map(|task| (task.title(), &task.needs, &task.access));
        let webhooks = self
            .webhooks
            .iter()
            .map(|webhook| (webhook.title(), &webhook.needs, &webhook.access));
        controllers.chain(tasks).chain(webhooks)
    }

    /// A start-up function can take only what comes before it, so that none waits for ever.
    fn expect_states(&mut self) -> Result<()> {
        for task in &self.tasks {
            let When::StartUp(returned) = task.when else {
                continue;
            };
            let title = task.title();
            if let Some((_, name)) = task
                .needs
                .states
                .iter()
                .find(|(id, _)| !self.states.has(*id))
            {
                return Err(Error::terminal(format!(
                    "{title} takes State<{name}>; give one to Operator::state, or register the \
                     start-up function that returns it first"
                )));
            }
            if let Some((_, name)) = returned.filter(|(id, _)| !self.states.expect(*id)) {
                return Err(Error::terminal(format!(
                    "{title} returns {name}, which is a state already; wrap it in a type of its own"
                )));
            }
        }
        Ok(())
    }

    /// Each controller's kind in lower case, with its group if another controller has a kind of that name.
    fn controller_ids(&self) -> Vec<String> {
        let kinds = self.controllers.iter().map(Spec::kind);
        let names = kinds.clone().map(|kind| {
            let name = kind.name().to_lowercase();
            match kinds
                .clone()
                .filter(|other| other.name() == kind.name())
                .count()
            {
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
            let on_error = spec.settings.status_on_error.as_ref();
            if on_error.is_ok_and(PartialStatus::has_only_unnamed_values) {
                return Err(Error::terminal(format!(
                    "the {kind} controller's status_on_error names no field, as each has its empty value; \
                     name those to set with `json!`, as in `json!({{\"ready\": false}})`"
                )));
            }
            if let Err(error) = on_error {
                return Err(Error::terminal(format!(
                    "the {kind} controller's status_on_error does not serialize: {error}"
                )));
            }
        }
        let mut faults = self.declarations().filter_map(|(title, needs, access)| {
            Some(format!("{title} {}", self.parameter_fault(needs, access)?))
        });
        match faults.next().or_else(|| ports::fault(&self.ports)) {
            Some(fault) => Err(Error::terminal(fault)),
            None => webhook::check(&self.webhooks),
        }
    }

    fn parameter_fault(&self, needs: &Needs, access: &Access) -> Option<String> {
        if let Some((_, name)) = needs.states.iter().find(|(id, _)| !self.states.has(*id)) {
            return Some(format!("takes State<{name}>; give one to Operator::state"));
        }
        let is_reconciled = |kind: &Kind| {
            self.controllers
                .iter()
                .any(|spec| spec.kind().is(kind.group(), kind.name()))
        };
        if let Some(kind) = needs.triggers.iter().find(|kind| !is_reconciled(kind)) {
            let name = kind.name();
            return Some(format!(
                "takes Trigger<{name}>, but {name} has no controller; register one"
            ));
        }
        let mut limited = access.limits.iter().map(|(parameter, _)| parameter);
        let unused =
            limited.find(|limited| !needs.uses.iter().any(|used| used.param_type == **limited))?;
        Some(format!(
            "limits {unused}, which it does not take; add that parameter, or take the setting out"
        ))
    }
}
