//! The CRDs to ship, from those that the Rust types derive.

use serde_json::Value;

use super::{schema, versions};
use crate::{
    description::{Crd, Description},
    diagnostic::{Error, Result},
    names::{Group, Plural},
};

pub struct Shipped {
    pub group: String,
    pub kind: String,
    pub plural: String,
    pub is_converted: bool,
    /// Without a conversion, which names the Service of an install.
    pub definition: Value,
}

impl Shipped {
    pub fn name(&self) -> String {
        format!("{}.{}", self.plural, self.group)
    }

    pub fn file_name(&self) -> String {
        format!("{}_{}.yaml", self.group, self.plural)
    }
}

/// `description` must be normalized.
pub fn ship(description: &Description) -> Result<Vec<Shipped>> {
    description.crds.iter().try_for_each(check)?;
    description
        .kinds()
        .map(|versions| ship_kind(description, versions))
        .collect()
}

fn check(crd: &Crd) -> Result<()> {
    let path = &crd.type_path;
    if let Some(panic) = &crd.error {
        return Err(Error::new(
            format!("the schema of {path} cannot be derived: {panic}"),
            "Kubernetes has no schema for an enum with #[serde(tag)], or one that mixes unit and \
             data variants; use a struct with an optional field for each case",
        ));
    }
    // These two make a file's name.
    let valid = Group::new(crd.group()).and(Plural::new(crd.plural()));
    valid.map(drop).map_err(|error| {
        Error::new(
            error.cause,
            format!("correct the #[kube] attribute of {path}"),
        )
    })
}

fn ship_kind(description: &Description, versions: &[Crd]) -> Result<Shipped> {
    let stored = versions::storage(versions)?;
    let mut entries: Vec<Value> = versions.iter().map(|it| it.entry().clone()).collect();
    entries.iter_mut().for_each(schema::refine);
    let mut definition = stored.definition.clone();
    definition["spec"]["versions"] = entries.into();
    Ok(Shipped {
        group: stored.group().to_owned(),
        kind: stored.kind().to_owned(),
        plural: stored.plural().to_owned(),
        is_converted: description.conversions_of(stored).next().is_some(),
        definition,
    })
}
