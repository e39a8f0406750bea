//! The generated CRDs, from those that the Rust types derive.

use serde_json::Value;

use super::{refined, versions};
use crate::{
    crd::CrdView,
    diagnostic::{Error, Result},
    model::{
        config::Config,
        description::{Crd, Description},
        names::{Group, Plural},
    },
};

pub struct GeneratedCrd {
    pub group: String,
    pub kind: String,
    pub plural: String,
    pub is_converted: bool,
    /// Without the operator's own conversion, which names the Service of an install.
    pub definition: Value,
}

impl GeneratedCrd {
    pub fn view(&self) -> CrdView<'_> {
        CrdView::new(&self.definition)
    }

    /// With `conversion` if the operator converts it, to be compared with another CRD.
    pub fn as_installed(&self, conversion: &Value) -> Value {
        let mut definition = self.definition.clone();
        if self.is_converted {
            definition["spec"]["conversion"] = conversion.clone();
        }
        definition
    }

    pub fn name(&self) -> String {
        format!("{}.{}", self.plural, self.group)
    }

    pub fn file_name(&self) -> String {
        format!("{}_{}.yaml", self.group, self.plural)
    }
}

/// `description` must be normalized.
pub fn generated_crds(config: &Config, description: &Description) -> Result<Vec<GeneratedCrd>> {
    description.crds.iter().try_for_each(check)?;
    description
        .kinds()
        .map(|versions| merge_versions(config, description, versions))
        .collect()
}

fn check(crd: &Crd) -> Result<()> {
    let path = &crd.type_path;
    // These two make a file's name.
    let valid = Group::new(crd.group()).and(Plural::new(crd.plural()));
    valid.map(drop).map_err(|error| {
        Error::new(
            error.cause,
            format!("correct the #[kube] attribute of {path}"),
        )
    })
}

fn merge_versions(
    config: &Config,
    description: &Description,
    versions: &[Crd],
) -> Result<GeneratedCrd> {
    let stored = versions::storage_version(versions)?;

    let mut definition = stored.definition.clone();
    definition["spec"]["versions"] = versions
        .iter()
        .map(|version| refined(config, version))
        .collect();
    let is_converted = description.conversions_of(stored).next().is_some();
    // The operator's own conversion replaces one that was imported.
    if let Some(spec) = definition["spec"].as_object_mut().filter(|_| is_converted) {
        spec.remove("conversion");
    }
    Ok(GeneratedCrd {
        group: stored.group().to_owned(),
        kind: stored.kind().to_owned(),
        plural: stored.plural().to_owned(),
        is_converted,
        definition,
    })
}
