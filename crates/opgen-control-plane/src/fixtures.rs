//! What a project's operator needs to find in a cluster.

use std::path::Path;

use anyhow::{Result, bail};

use super::{Curable, Manifest};

/// The contents of `config/fixtures`.
#[derive(Clone, Default)]
pub struct Fixtures {
    pub(super) crds: Vec<Manifest>,
    pub(super) objects: Vec<Manifest>,
}

impl Fixtures {
    /// Where they are in a project.
    pub const FOLDER: &str = "config/fixtures";

    /// Those of the project at `root`.
    pub fn read(root: &Path) -> Result<Self> {
        Self::of(Manifest::read(root, Self::FOLDER)?)
    }

    /// The same for objects from anywhere.
    pub fn of(manifests: Vec<Manifest>) -> Result<Self> {
        let mut fixtures = Self::default();
        for found in manifests {
            // The CRDs of two projects may well overlap.
            match fixtures.iter().find(|known| known.is_same_object(&found)) {
                Some(first) if first.object() == found.object() => continue,
                Some(first) => {
                    let other = found.file();
                    let cause = format!("{first} is also in {other}, and differs there");
                    bail!(Curable::new(cause, "keep one of them"))
                }
                None => {}
            }
            if found.is_crd() {
                fixtures.crds.push(without_conversion_service(&found))
            } else {
                fixtures.objects.push(found)
            }
        }
        Ok(fixtures)
    }

    /// The CRDs, and then the other objects.
    pub fn iter(&self) -> impl Iterator<Item = &Manifest> {
        self.crds.iter().chain(&self.objects)
    }
}

/// The operator behind that Service does not run here, so most requests for the kind would fail.
fn without_conversion_service(crd: &Manifest) -> Manifest {
    let mut object = crd.object().clone();
    if object["spec"]["conversion"]["webhook"]["clientConfig"]["service"].is_object() {
        object["spec"]["conversion"] = serde_json::json!({"strategy": "None"});
    }
    Manifest::new(crd.file(), object)
}
