//! The CRDs to ship, from those that the Rust types derive.

use serde_json::Value;

use super::{schema, with_notice};
use crate::{
    description::{Crd, Description},
    diagnostic::{Error, Result},
    names::{Group, Plural},
    yaml,
};

pub struct Shipped {
    pub group: String,
    pub kind: String,
    pub plural: String,
    pub text: String,
}

impl Shipped {
    pub fn name(&self) -> String {
        format!("{}.{}", self.plural, self.group)
    }

    pub fn file_name(&self) -> String {
        format!("{}_{}.yaml", self.group, self.plural)
    }
}

/// `description` must be normalized, which puts the versions of a kind side by side.
pub fn ship(description: &Description) -> Result<Vec<Shipped>> {
    description.crds.iter().try_for_each(check)?;
    let same_name = |a: &Crd, b: &Crd| (a.group(), a.plural()) == (b.group(), b.plural());
    let kinds = description.crds.chunk_by(same_name);
    kinds.map(ship_kind).collect()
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

fn ship_kind(versions: &[Crd]) -> Result<Shipped> {
    let [crd] = versions else {
        let types: Vec<&str> = versions.iter().map(|it| it.type_path.as_str()).collect();
        return Err(Error::new(
            format!("{} define the same CRD", types.join(" and ")),
            "register only one of them, or give each a plural of its own",
        ));
    };
    let mut definition = crd.definition.clone();
    if let Some(Value::Array(versions)) = definition.pointer_mut("/spec/versions") {
        versions.iter_mut().for_each(schema::refine);
    }
    Ok(Shipped {
        group: crd.group().to_owned(),
        kind: crd.kind().to_owned(),
        plural: crd.plural().to_owned(),
        text: with_notice(&yaml::to_string(&definition)?),
    })
}
