//! What a controller's parameters declare: the source of its watches, its role and its start-up
//! check.

use std::any::{TypeId, type_name};

use crate::{cluster::seam::View, kind::Kind, rule::Rule};

pub struct Needs {
    /// The kind that the controller reconciles.
    owner: Kind,
    pub(crate) rules: Vec<Rule>,
    /// Those that the cluster must serve, besides the owner.
    pub(crate) kinds: Vec<Kind>,
    pub(crate) views: Vec<View>,
    pub(crate) states: Vec<(TypeId, &'static str)>,
    /// The kinds that `Progress` was asked for.
    pub(crate) progress: Vec<Kind>,
}

impl Needs {
    pub(crate) fn new(owner: Kind) -> Self {
        Self {
            owner,
            rules: Vec::new(),
            kinds: Vec::new(),
            views: Vec::new(),
            states: Vec::new(),
            progress: Vec::new(),
        }
    }

    pub(crate) fn rule(&mut self, rule: Rule) {
        add_once(&mut self.rules, rule);
    }

    pub(crate) fn verbs(&mut self, kind: Kind, verbs: &[&str]) {
        self.rule(Rule::on(&kind, "", verbs));
        add_once(&mut self.kinds, kind);
    }

    /// `subresource` is empty or starts with a slash.
    pub(crate) fn verbs_on_owner(&mut self, subresource: &str, verbs: &[&str]) {
        self.rule(Rule::on(&self.owner, subresource, verbs));
    }

    pub(crate) fn cache(&mut self, view: View) {
        add_once(&mut self.views, view);
    }

    pub(crate) fn state<T: 'static>(&mut self) {
        self.states.push((TypeId::of::<T>(), type_name::<T>()));
    }
}

/// A reconciler and its cleanup function may declare the same thing.
fn add_once<T: PartialEq>(all: &mut Vec<T>, one: T) {
    if !all.contains(&one) {
        all.push(one);
    }
}
