//! What a compiled operator says about itself, and what `.opgen/` remembers of that.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::crd::{
    CrdView, VersionView,
    schema::{Shapes, make_exact, shapes_in},
};

pub const FORMAT: u32 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Description {
    pub format: u32,
    pub crds: Vec<Crd>,
    pub controllers: Vec<Controller>,
    pub webhooks: Vec<Webhook>,
    /// Those that belong to no controller.
    pub rules: Vec<Rule>,
}

/// One version of one kind, as its Rust type derives it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Crd {
    #[serde(rename = "type")]
    pub type_path: String,
    #[serde(default)]
    pub definition: Value,
    /// Whether the schema is the type's own, and not kube's reading of it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub exact: bool,
    #[serde(default)]
    pub shapes: Shapes,
    /// schemars's own schema, as the operator sends it. Only its shapes are recorded.
    #[serde(default, skip_serializing)]
    pub schema: Value,
    /// Why there is no definition.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Controller {
    pub group: String,
    pub kind: String,
    pub rules: Vec<Rule>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Rule {
    pub group: String,
    pub resource: String,
    pub verbs: BTreeSet<String>,
    /// Whether it needs a ClusterRole even when only some namespaces are watched.
    pub cluster_wide: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Webhook {
    pub group: String,
    pub kind: String,
    pub plural: String,
    /// For a conversion, the spoke.
    pub version: String,
    #[serde(rename = "type")]
    pub type_: WebhookType,
    pub path: String,
    pub fail_open: bool,
    pub hub: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum WebhookType {
    Defaulting,
    Validation,
    Conversion,
}

impl Default for Description {
    fn default() -> Self {
        Self {
            format: FORMAT,
            crds: Vec::new(),
            controllers: Vec::new(),
            webhooks: Vec::new(),
            rules: Vec::new(),
        }
    }
}

impl Description {
    /// Gives equal descriptions one spelling, whatever the order of registration.
    pub fn normalize(&mut self) {
        self.crds.sort_by(|a, b| a.identity().cmp(&b.identity()));
        self.controllers
            .sort_by(|a, b| (&a.group, &a.kind).cmp(&(&b.group, &b.kind)));
        for crd in &mut self.crds {
            crd.exact |= make_exact(&mut crd.definition, &crd.schema);
            spell_whole_numbers(&mut crd.definition);
            crd.shapes.extend(shapes_in(&crd.schema.take()));
        }
        for controller in &mut self.controllers {
            controller.rules = merged(&controller.rules);
        }
        self.webhooks.sort();
        self.rules = merged(&self.rules);
    }

    /// The versions of each kind. They are side by side once this is normalized.
    pub fn kinds(&self) -> impl Iterator<Item = &[Crd]> {
        self.crds.chunk_by(Crd::is_same_kind)
    }

    pub fn conversions_of<'a>(&'a self, crd: &'a Crd) -> impl Iterator<Item = &'a Webhook> {
        self.webhooks.iter().filter(|it| {
            it.type_ == WebhookType::Conversion
                && it.group == crd.group()
                && it.plural == crd.plural()
        })
    }

    pub fn all_rules(&self) -> Vec<Rule> {
        let controllers = self.controllers.iter().flat_map(|it| &it.rules);
        merged(controllers.chain(&self.rules))
    }
}

impl Crd {
    pub fn view(&self) -> CrdView<'_> {
        CrdView::new(&self.definition)
    }

    pub fn group(&self) -> &str {
        self.view().group()
    }

    pub fn kind(&self) -> &str {
        self.view().kind()
    }

    pub fn plural(&self) -> &str {
        self.view().plural()
    }

    pub fn version(&self) -> &str {
        self.entry().name()
    }

    /// Its entry in the CRD's `versions`.
    pub fn entry(&self) -> VersionView<'_> {
        VersionView::new(&self.definition["spec"]["versions"][0])
    }

    pub fn has_status(&self) -> bool {
        self.entry().has_status_subresource()
    }

    pub fn is_same_kind(&self, other: &Self) -> bool {
        (self.group(), self.plural()) == (other.group(), other.plural())
    }

    pub fn identity(&self) -> (&str, &str, &str) {
        (self.group(), self.plural(), self.version())
    }
}

impl Rule {
    pub fn new(group: &str, resource: &str, verbs: &[&str], cluster_wide: bool) -> Self {
        Self {
            group: group.to_owned(),
            resource: resource.to_owned(),
            verbs: verbs.iter().map(|verb| (*verb).to_owned()).collect(),
            cluster_wide,
        }
    }
}

/// k8s-openapi holds every bound as a float, and would have us write `minimum: 1.0`.
fn spell_whole_numbers(value: &mut Value) {
    const EXACT_BELOW: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;
    match value {
        Value::Object(fields) => fields.values_mut().for_each(spell_whole_numbers),
        Value::Array(items) => items.iter_mut().for_each(spell_whole_numbers),
        number => {
            if let Some(float) = number.as_f64()
                && float.fract() == 0.0
                && float.abs() < EXACT_BELOW
            {
                *number = (float as i64).into();
            }
        }
    }
}

/// One rule for each resource and scope, in order.
pub fn merged<'a>(rules: impl IntoIterator<Item = &'a Rule>) -> Vec<Rule> {
    let mut by_resource: BTreeMap<_, Rule> = BTreeMap::new();
    for rule in rules {
        let entry = by_resource.entry((&rule.group, &rule.resource, rule.cluster_wide));
        let entry = entry.or_insert_with(|| rule.clone());
        entry.verbs.extend(rule.verbs.iter().cloned());
    }
    by_resource.into_values().collect()
}
