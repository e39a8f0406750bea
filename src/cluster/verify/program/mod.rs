//! Makes a target of an operator that opgen has not built, from its program, manifests and samples.

mod account;
mod files;
mod sorting;

use std::path::{Path, PathBuf};

use opgen_control_plane::{Fixtures, Manifest};

use super::target::{Origin, Program, Target};
use crate::{
    diagnostic::{Error, Result},
    model::verify::Settings,
    project::Explained,
};

/// What the command line says of the operator. The paths are relative to `folder`.
pub struct ProgramRequest<'a> {
    pub folder: &'a Path,
    pub executable: &'a Path,
    pub arguments: &'a [String],
    pub manifests: &'a [PathBuf],
    pub samples: &'a [PathBuf],
    /// As `NAME` or `NAMESPACE/NAME`.
    pub service_account: Option<&'a str>,
}

impl ProgramRequest<'_> {
    pub fn target(&self) -> Result<Target<'static>> {
        let executable = files::executable(self.folder, self.executable)?;
        let mut samples = files::read_all(self.folder, self.samples)?;
        let mut manifests = files::read_all(self.folder, self.manifests)?;
        // One folder often holds both.
        samples.retain(|sample| {
            !sorting::is_of_an_install(sample)
                || !manifests.iter().any(|other| other.is_same_object(sample))
        });
        manifests.retain(|manifest| !samples.iter().any(|sample| sample.is_same_object(manifest)));
        if samples.is_empty() {
            return Err(Error::new(
                "there is no sample to test with",
                "give --samples an object that the operator reconciles",
            ));
        }

        let access = account::choose(&manifests, &samples, self.service_account)?;
        let account = access.account;
        manifests.extend(access.added_bindings);
        if !access.is_cluster_wide {
            samples = samples
                .iter()
                .map(|sample| in_namespace(sample, &account.namespace))
                .collect();
        }
        let sorted = sorting::sort(manifests);
        let fixtures = Fixtures::of(sorted.installed).diagnosed()?;
        let crds = fixtures.iter().filter(|fixture| fixture.is_crd());
        Ok(Target {
            origin: Origin::Program(Program {
                executable,
                folder: self.folder.to_owned(),
                account,
                left_out: sorted.left_out,
                unserved_webhooks: sorted.unserved_webhooks,
            }),
            arguments: self.arguments.to_vec(),
            crds: crds.map(|crd| crd.object().clone()).collect(),
            samples,
            fixtures,
            settings: Settings::default(),
        })
    }
}

/// Puts a sample that names no namespace into `namespace`. The server drops that from a cluster-scoped one.
fn in_namespace(sample: &Manifest, namespace: &str) -> Manifest {
    let mut object = sample.object().clone();
    if sample.namespace().is_empty() {
        object["metadata"]["namespace"] = namespace.into();
    }
    Manifest::new(sample.file(), object)
}
