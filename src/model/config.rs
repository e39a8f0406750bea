//! `opgen.toml`: what the project was asked to contain.

use std::path::Path;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use super::{
    description::Crd,
    names::{Domain, Group, Image, Kind, Plural, ProjectName, Version},
    verify,
};
use crate::diagnostic::{Context, Error, Result, most_like};

pub const PROJECT_FILE: &str = "opgen.toml";
/// The folder of a project that holds its copy of the runtime and the test kit.
pub const VENDORED_FOLDER: &str = "opgen-runtime";
pub const BUNDLE_BASES: &str = "config/manifests/bases";

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Config {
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
    pub allow: Vec<String>,
    /// Files and folders of opgen's that the author has taken over.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub eject: Vec<String>,
    #[serde(default, skip_serializing)]
    pub verify: verify::Settings,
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
    /// The reconciler's, if it was added later and differs from that of the types.
    pub controller_template: Option<Template>,
    /// What the kind's controller, test and webhooks are called, if that no longer follows from
    /// the entries above this one.
    pub module: Option<String>,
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
    pub allow: Vec<String>,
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

/// Of the words that serde expected, the one most like the unknown one.
fn nearest(complaint: &str) -> Option<&str> {
    let mut quoted = complaint
        .strip_prefix("unknown ")?
        .split('`')
        .skip(1)
        .step_by(2);
    most_like(&quoted.next()?.to_lowercase(), quoted)
}

fn covers(entry: &str, path: &str) -> bool {
    let entry = entry.trim_start_matches("./");
    !entry.is_empty() && Path::new(path).starts_with(entry)
}

impl Config {
    pub fn parse(text: &str) -> Result<Self> {
        let parsed = toml_edit::de::from_str(text);
        let meant = parsed
            .as_ref()
            .err()
            .and_then(|error| nearest(error.message()));
        let cure = match meant {
            Some(word) => format!("did you mean `{word}`?"),
            None => "correct that line, or restore the file from version control".to_owned(),
        };
        parsed.context_and_cure(format!("cannot read {PROJECT_FILE}"), cure)
    }

    pub fn to_toml(&self) -> Result<String> {
        let heading =
            "# What opgen was asked to create. The code, not this file, defines the CRDs.";
        let settings = toml_edit::ser::to_string(self).or_bug()?;
        Ok(format!("{heading}\n{settings}"))
    }

    pub fn versions_of<'a>(&'a self, crd: &'a Crd) -> impl Iterator<Item = &'a Api> {
        let apis = self.apis.iter();
        apis.filter(|api| *api.group == *crd.group() && *api.kind == *crd.kind())
    }

    /// Whether the lint of that name is switched off, for the project or for the kind of `crd`.
    pub fn allows(&self, lint: &str, crd: Option<&Crd>) -> bool {
        let versions = crd.into_iter().flat_map(|crd| self.versions_of(crd));
        let mut allowed = self.allow.iter().chain(versions.flat_map(|api| &api.allow));
        allowed.any(|name| name == lint)
    }

    pub fn is_ejected(&self, path: &str) -> bool {
        self.eject.iter().any(|entry| covers(entry, path))
    }

    /// The runtime's files only work together, so they can be ejected only together.
    pub fn check_runtime_is_whole(&self) -> Result<()> {
        let is_part = |entry: &&String| covers(VENDORED_FOLDER, entry.trim_start_matches("./"));
        match self.eject.iter().find(is_part) {
            Some(part) if !self.is_ejected(VENDORED_FOLDER) => Err(Error::new(
                format!("{PROJECT_FILE} ejects {part:?}, which is only a part of the runtime"),
                format!(
                    "take it off the list and run `opgen upgrade --force`, which discards your changes to it; \
                     to change the runtime, then eject {VENDORED_FOLDER:?} whole"
                ),
            )),
            _ => Ok(()),
        }
    }

    /// An entry that covers none of `paths` protects nothing, though the author thinks it does.
    pub fn check_ejected(&self, paths: &[&str]) -> Result<()> {
        let mut entries = self.eject.iter();
        let Some(stray) = entries.find(|entry| !paths.iter().any(|path| covers(entry, path)))
        else {
            return Ok(());
        };
        let places = paths.iter().flat_map(|path| Path::new(path).ancestors());
        let cure = match most_like(stray, places.filter_map(Path::to_str)) {
            Some(place) => format!("did you mean `{place}`? Files that are yours need no ejecting"),
            None => "take it off the list; files that are yours need no ejecting".to_owned(),
        };
        let cause = format!(
            "{PROJECT_FILE} ejects {stray:?}, which is not one of opgen's files or folders"
        );
        Err(Error::new(cause, cure))
    }

    pub fn chart_folder(&self) -> String {
        format!("charts/{}", self.name)
    }

    /// The author's part of the ClusterServiceVersion, in the place where operator-sdk keeps it.
    pub fn bundle_base(&self) -> String {
        format!("{BUNDLE_BASES}/{}.clusterserviceversion.yaml", self.name)
    }

    /// The value of `--group`. As for kubebuilder, an empty one is the domain alone.
    pub fn group_flag(&self, text: Option<&str>) -> Result<Option<Group>> {
        let name = text.map(|name| if name.is_empty() { &self.domain } else { name });
        name.map(Group::new).transpose()
    }

    /// `group` in full: with the domain, unless it has that already.
    pub fn qualify(&self, group: &Group) -> Result<Group> {
        let known = self
            .apis
            .iter()
            .any(|api| api.resource && api.group == *group);
        if known || self.short_group(group) != &**group {
            return Ok(group.clone());
        }
        Group::new(&format!("{group}.{}", self.domain))
    }

    pub fn short_group<'a>(&self, group: &'a str) -> &'a str {
        let stem = group.strip_suffix(&*self.domain);
        stem.and_then(|stem| stem.strip_suffix('.'))
            .unwrap_or(group)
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

    /// The entry as its reconciler's template sees it.
    pub fn as_controller(&self) -> Self {
        Self {
            template: self.controller_template.unwrap_or(self.template),
            ..self.clone()
        }
    }

    /// Whether its types are in this project.
    pub fn has_types(&self) -> bool {
        self.resource || self.imported
    }
}
