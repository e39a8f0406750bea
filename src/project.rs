//! `opgen.toml`: what the project was asked to contain.

use clap::ValueEnum;
use serde::{Deserialize, Serialize};
use toml_edit::{ArrayOfTables, DocumentMut, Item};

use crate::{
    check::Check,
    description::Crd,
    diagnostic::{Context, Error, Result},
    names::{Domain, Group, Image, Kind, Plural, ProjectName, Version},
};

pub const PROJECT_FILE: &str = "opgen.toml";

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Project {
    pub name: ProjectName,
    pub domain: Domain,
    /// Whether an install watches only its own namespace unless told otherwise.
    #[serde(default, skip_serializing_if = "is_false")]
    pub namespaced: bool,
    pub owner: Option<String>,
    pub license: Option<License>,
    pub max_description_length: Option<usize>,
    /// Checks of `gen` that are switched off.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub allow: Vec<Check>,
    #[serde(default, rename = "api", skip_serializing)]
    pub apis: Vec<Api>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum License {
    Apache2,
    None,
}

/// One version of one kind.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Api {
    /// `core` stands for Kubernetes's nameless group.
    pub group: Group,
    pub version: Version,
    pub kind: Kind,
    pub plural: Plural,
    pub namespaced: bool,
    /// Whether the types and the CRD are this project's.
    pub resource: bool,
    pub controller: bool,
    pub template: Template,
    /// Whether the types were made from a CRD.
    #[serde(default, skip_serializing_if = "is_false")]
    pub imported: bool,
    pub image: Option<Image>,
    pub image_container_port: Option<u16>,
    #[serde(default, skip_serializing_if = "is_false")]
    pub defaulting: bool,
    #[serde(default, skip_serializing_if = "is_false")]
    pub validation: bool,
    /// The hub, if this version is a spoke.
    pub converts_to: Option<Version>,
    /// Whether `gen` adds bounds, list types and defaults to the kind's schemas.
    #[serde(default = "yes", skip_serializing_if = "is_true")]
    pub added_constraints: bool,
    /// Checks of `gen` that are switched off for the kind.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub allow: Vec<Check>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Template {
    /// A Deployment and a Service for an image
    Workload,
    /// One example field, and a reconciler that does nothing yet
    Blank,
}

fn yes() -> bool {
    true
}

fn is_true(value: &bool) -> bool {
    *value
}

fn is_false(value: &bool) -> bool {
    !value
}

impl Project {
    pub fn parse(text: &str) -> Result<Self> {
        let cure = "correct that line, or restore the file from version control";
        toml_edit::de::from_str(text).context_and_cure(format!("cannot read {PROJECT_FILE}"), cure)
    }

    pub fn to_toml(&self) -> Result<String> {
        let heading =
            "# What opgen was asked to create. The code, not this file, defines the CRDs.";
        let settings = toml_edit::ser::to_string(self).or_bug()?;
        Ok(format!("{heading}\n{settings}"))
    }

    pub fn versions_of<'a>(&'a self, crd: &'a Crd) -> impl Iterator<Item = &'a Api> {
        let apis = self.apis.iter();
        apis.filter(|it| *it.group == *crd.group() && *it.kind == *crd.kind())
    }

    pub fn allows(&self, check: Check, crd: Option<&Crd>) -> bool {
        let mut versions = crd.into_iter().flat_map(|crd| self.versions_of(crd));
        self.allow.contains(&check) || versions.any(|it| it.allow.contains(&check))
    }

    pub fn chart_folder(&self) -> String {
        format!("charts/{}", self.name)
    }

    /// `group` in full: with the domain, unless it has that already.
    pub fn qualify(&self, group: &Group) -> Result<Group> {
        let known = self.apis.iter().any(|it| it.resource && it.group == *group);
        if known || self.short_group(group) != &**group {
            return Ok(group.clone());
        }
        Group::new(&format!("{group}.{}", self.domain))
    }

    pub fn short_group<'a>(&self, group: &'a str) -> &'a str {
        let stem = group.strip_suffix(&*self.domain);
        stem.and_then(|it| it.strip_suffix('.')).unwrap_or(group)
    }
}

impl Api {
    /// The group as Kubernetes spells it.
    pub fn api_group(&self) -> &str {
        match &*self.group {
            "core" => "",
            group => group,
        }
    }

    pub fn is_same_kind(&self, other: &Self) -> bool {
        self.group == other.group && self.kind == other.kind
    }

    /// `text` with this entry at `index`, or at the end. Comments and layout stay.
    pub fn record_in(&self, text: &str, index: Option<usize>) -> Result<String> {
        let mut document: DocumentMut = text.parse().or_bug()?;
        let entry = toml_edit::ser::to_document(self).or_bug()?.into_table();
        let apis = document.entry("api");
        let apis = apis.or_insert(Item::ArrayOfTables(ArrayOfTables::new()));
        let apis = apis.as_array_of_tables_mut().ok_or_else(|| {
            let cause = format!("`api` in {PROJECT_FILE} is written inline");
            Error::new(cause, "give each entry an [[api]] heading")
        })?;
        let Some(existing) = index.and_then(|index| apis.get_mut(index)) else {
            let mut table = toml_edit::Table::new();
            table.extend(entry);
            apis.push(table);
            return Ok(document.to_string());
        };
        existing.retain(|key, _| entry.contains_key(key));
        for (key, mut item) in entry {
            let old = existing.get(&key).and_then(Item::as_value);
            if let (Some(old), Some(new)) = (old, item.as_value_mut()) {
                *new.decor_mut() = old.decor().clone();
            }
            existing[&key] = item;
        }
        Ok(document.to_string())
    }
}
