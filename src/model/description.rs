//! What a compiled operator says about itself, and what `.opgen/` remembers of that.

use std::ops::{Deref, DerefMut};

pub use opgen_common::description::{
    Controller, DerivedCrd, FORMAT, Port, Webhook, WebhookOptions, WebhookType,
};
use serde::{Deserialize, Serialize};

use super::{
    description_formats::migrate,
    rule::{Rule, merged, merged_by_reason},
};
use crate::{
    crd::{
        CrdView, VersionView, edit_schema,
        schema::{Shapes, make_exact, shapes_in, sort_sets_in_defaults},
    },
    formats::json::spell_whole_numbers,
};

/// The operator's description, with the questions that opgen asks of it. Reading one migrates it to the
/// current format.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(from = "Described")]
pub struct Description(Described);

type Described = opgen_common::description::Description<Crd>;

/// One version of one kind, with what opgen has worked out from its schema.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Crd {
    #[serde(flatten)]
    pub derived: DerivedCrd,
    /// Whether the schema is the type's own, and not kube's reading of it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub exact: bool,
    #[serde(default)]
    pub shapes: Shapes,
}

impl From<Described> for Description {
    fn from(mut described: Described) -> Self {
        migrate(&mut described);
        described.source_dir = None;
        Self(described)
    }
}

impl Deref for Description {
    type Target = Described;

    fn deref(&self) -> &Described {
        &self.0
    }
}

impl DerefMut for Description {
    fn deref_mut(&mut self) -> &mut Described {
        &mut self.0
    }
}

impl Deref for Crd {
    type Target = DerivedCrd;

    fn deref(&self) -> &DerivedCrd {
        &self.derived
    }
}

impl DerefMut for Crd {
    fn deref_mut(&mut self) -> &mut DerivedCrd {
        &mut self.derived
    }
}

impl Description {
    /// Gives equal descriptions one spelling, whatever the order of registration.
    pub fn normalize(&mut self) {
        self.crds.sort_by(|a, b| a.identity().cmp(&b.identity()));
        self.controllers
            .sort_by(|a, b| (&a.group, &a.kind).cmp(&(&b.group, &b.kind)));
        for Crd {
            derived,
            exact,
            shapes,
        } in &mut self.crds
        {
            *exact |= make_exact(&mut derived.definition, &derived.schema);
            spell_whole_numbers(&mut derived.definition);
            // Only the shapes are recorded, and not the whole schema that they come from.
            shapes.extend(shapes_in(
                &derived.schema.take(),
                &derived.always_written.take(),
            ));
            if let Some(version) = derived.definition.pointer_mut("/spec/versions/0") {
                edit_schema(version, |root| sort_sets_in_defaults(root, shapes));
            }
        }
        for controller in &mut self.controllers {
            controller.rules = merged_by_reason(&controller.rules);
        }
        self.webhooks
            .sort_by(|a, b| a.identity().cmp(&b.identity()));
        for webhook in &mut self.webhooks {
            webhook.options.rules = merged_by_reason(&webhook.options.rules);
        }
        self.rules = merged_by_reason(&self.rules);
    }

    /// The versions of each kind. They are side by side once this is normalized.
    pub fn kinds(&self) -> impl Iterator<Item = &[Crd]> {
        self.crds.chunk_by(Crd::is_same_kind)
    }

    pub fn conversions_of<'a>(&'a self, crd: &'a Crd) -> impl Iterator<Item = &'a Webhook> {
        self.webhooks.iter().filter(|webhook| {
            webhook.type_ == WebhookType::Conversion
                && webhook.group == crd.group()
                && webhook.plural == crd.plural()
        })
    }

    pub fn all_rules(&self) -> Vec<Rule> {
        merged(self.each_rule())
    }

    /// Those that hold in a namespace which is read without being watched.
    pub fn reading_rules(&self) -> Vec<Rule> {
        merged(
            self.each_rule()
                .filter(|rule| rule.reads_by_name && !rule.limit.has_namespace()),
        )
    }

    fn each_rule(&self) -> impl Iterator<Item = &Rule> {
        let controllers = self
            .controllers
            .iter()
            .flat_map(|controller| &controller.rules);
        let webhooks = self
            .webhooks
            .iter()
            .flat_map(|webhook| &webhook.options.rules);
        controllers.chain(webhooks).chain(&self.rules)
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

    pub fn has_scale(&self) -> bool {
        self.entry().json()["subresources"]["scale"].is_object()
    }

    pub fn is_same_kind(&self, other: &Self) -> bool {
        (self.group(), self.plural()) == (other.group(), other.plural())
    }

    pub fn identity(&self) -> (&str, &str, &str) {
        (self.group(), self.plural(), self.version())
    }
}

pub fn is_scalable_built_in(group: &str, kind: &str) -> bool {
    group == "apps" && ["Deployment", "ReplicaSet", "StatefulSet"].contains(&kind)
}
