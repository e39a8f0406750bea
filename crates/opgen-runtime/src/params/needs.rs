//! What the parameters of a controller, a task or a webhook declare: the source of its watches, its
//! role and its start-up check.

use std::any::{TypeId, type_name};

use opgen_common::description::RulePurpose;

use crate::{
    cluster::seam::{Scope, View},
    model::{kind::Kind, limit::Limit, param_type::ParamType, rule::Rule},
    reconcile::{access::Access, children::rule_for_waiting_claims},
};

#[derive(Default)]
pub struct Needs {
    /// The kind that the controller reconciles.
    owner: Option<Kind>,
    pub(crate) uses: Vec<Use>,
    /// Those that no parameter's limit narrows.
    rules: Vec<Rule>,
    pub(crate) states: Vec<(TypeId, &'static str)>,
    /// The kinds that `Progress` was asked for.
    pub(crate) progress: Vec<Kind>,
    /// The same for `Trigger`.
    pub(crate) triggers: Vec<Kind>,
}

/// What one parameter needs of its kind.
pub(crate) struct Use {
    pub param_type: ParamType,
    pub is_optional: bool,
    pub view: Option<View>,
    rules: Vec<Rule>,
}

impl Needs {
    pub(crate) fn new(owner: Kind) -> Self {
        Self {
            owner: Some(owner),
            ..Self::default()
        }
    }

    pub(crate) fn add(&mut self, used: Use) {
        let children = used.view.as_ref().filter(|view| view.scope.has_children());
        self.rules
            .extend(children.and_then(|view| rule_for_waiting_claims(&view.kind)));
        self.uses.push(used);
    }

    /// The cluster need not serve the kinds that `declare` adds.
    pub(crate) fn optionally(&mut self, declare: fn(&mut Self)) {
        let required = self.uses.len();
        declare(self);
        self.uses
            .iter_mut()
            .skip(required)
            .for_each(|used| used.is_optional = true);
    }

    pub(crate) fn rule(&mut self, rule: Rule) {
        self.rules.push(rule);
    }

    /// `subresource` is empty or starts with a slash.
    pub(crate) fn verbs_on_owner(&mut self, subresource: &str, verbs: &[&str], reason: &str) {
        let rule = |owner| Rule::on(owner, subresource, verbs).because(reason);
        self.rules.extend(self.owner.as_ref().map(rule));
    }

    /// Lets the controller put its finalizer on its objects, and take it off.
    pub(crate) fn finalizer(&mut self) {
        if let Some(owner) = &self.owner {
            let mut rule = Rule::on(owner, "", &["patch"]);
            rule.described = rule.described.for_the_finalizer();
            self.rules.push(rule);
        }
    }

    pub(crate) fn state<T: 'static>(&mut self) {
        self.states.push((TypeId::of::<T>(), type_name::<T>()));
    }

    pub(crate) fn rules(&self, access: &Access) -> Vec<Rule> {
        let mut rules = self.rules.clone();
        for used in &self.uses {
            rules.extend(used.rules.iter().map(|rule| {
                let mut rule = rule.clone().limit(used.limit(access));
                rule.described.optional = used.is_optional;
                rule.is_for_handle = true;
                rule
            }));
        }
        distinct(rules)
    }

    pub(crate) fn kinds(&self, are_optional: bool) -> impl Iterator<Item = &Kind> {
        let uses = self
            .uses
            .iter()
            .filter(move |used| used.is_optional == are_optional);
        uses.map(|used| &used.param_type.kind)
    }

    pub(crate) fn limit_of(&self, view: &View, access: &Access) -> Limit {
        let used = self
            .uses
            .iter()
            .find(|used| used.view.as_ref() == Some(view));
        used.map(|used| used.limit(access)).unwrap_or_default()
    }

    pub(crate) fn views(&self) -> Vec<View> {
        distinct(self.uses.iter().filter_map(|used| used.view.clone()))
    }
}

impl Use {
    pub fn new(param_type: ParamType) -> Self {
        Self {
            param_type,
            is_optional: false,
            view: None,
            rules: Vec::new(),
        }
    }

    /// `subresource` is empty or starts with a slash.
    pub fn verbs(mut self, subresource: &str, verbs: &[&str]) -> Self {
        let rule = Rule::on(&self.param_type.kind, subresource, verbs);
        self.rules.push(rule.because(&self.param_type));
        self
    }

    /// The verbs so far also hold in the namespaces that are read without being watched.
    pub fn reading_by_name(mut self) -> Self {
        for rule in &mut self.rules {
            rule.described.reads_by_name = !rule.described.cluster_wide;
        }
        self
    }

    /// Tells opgen what the verbs so far are for.
    pub fn purpose(mut self, purpose: RulePurpose) -> Self {
        for rule in &mut self.rules {
            rule.described.purpose = Some(purpose);
        }
        self
    }

    fn limit(&self, access: &Access) -> Limit {
        access
            .limit_of(&self.param_type)
            .cloned()
            .unwrap_or_default()
    }

    pub fn cache(mut self, scope: Scope) -> Self {
        self.view = Some(View::new(self.param_type.kind.clone(), scope));
        self
    }
}

/// A reconciler and its cleanup function may declare the same thing.
pub(crate) fn distinct<T: PartialEq>(all: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut distinct = Vec::new();
    for one in all {
        if !distinct.contains(&one) {
            distinct.push(one);
        }
    }
    distinct
}
