//! Whether the versions of a kind make one sound CRD.

use crate::{
    diagnostic::{Error, Result, listed},
    model::description::Crd,
};

/// The version that is stored. Its type gives the names that all versions share.
pub fn storage_version(versions: &[Crd]) -> Result<&Crd> {
    let types = |crds: &[&Crd]| listed(crds.iter().map(|crd| &crd.type_path));
    for pair in versions.windows(2) {
        let a = &pair[0];
        let b = &pair[1];

        if a.version() == b.version()
            || a.kind() != b.kind()
            || a.view().scope() != b.view().scope()
        {
            return Err(Error::new(
                format!(
                    "these types share the plural {}, but are not versions of one kind:{}",
                    a.plural(),
                    types(&[a, b])
                ),
                "give them the same kind and scope and different versions, or different plurals",
            ));
        }
    }
    let (stored, others): (Vec<&Crd>, Vec<&Crd>) =
        versions.iter().partition(|crd| crd.entry().is_storage());
    match stored[..] {
        [one] => Ok(one),
        [] => Err(Error::new(
            format!("no version of this kind is stored:{}", types(&others)),
            "remove `storage = false` from the #[kube] attribute of one",
        )),
        _ => Err(Error::new(
            format!(
                "more than one version of this kind is stored:{}",
                types(&stored)
            ),
            "put `storage = false` in the #[kube] attribute of all but one",
        )),
    }
}
