//! Whether the versions of a kind make one sound CRD.

use crate::{
    crd::checks::lacks_conversion,
    diagnostic::{Error, Result, listed},
    model::description::{Crd, Description},
};

/// The version that is stored. Its type gives the names that all versions share.
pub fn storage(versions: &[Crd]) -> Result<&Crd> {
    let types = |crds: &[&Crd]| listed(crds.iter().map(|it| &it.type_path));
    for pair in versions.windows(2) {
        let (a, b) = (&pair[0], &pair[1]);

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
        versions.iter().partition(|it| it.entry().is_storage());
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

/// The versions that no conversion reaches, and that need one. Without it the server only relabels
/// objects, and drops the fields that do not fit.
pub fn unconverted(description: &Description) -> Vec<(&Crd, Error)> {
    let mut found = Vec::new();
    for versions in description.kinds().filter(|it| it.len() > 1) {
        let Ok(stored) = storage(versions) else {
            continue;
        };
        let conversions: Vec<_> = description.conversions_of(stored).collect();
        let hub = conversions.iter().find_map(|it| it.hub.as_deref());
        let (kind, home) = (stored.kind(), stored.version());
        let create = format!("opgen create webhook --kind {kind} --conversion");
        for crd in versions {
            let version = crd.version();
            let problem = match hub {
                Some(hub)
                    if version != hub && !conversions.iter().any(|it| it.version == version) =>
                {
                    Error::new(
                        format!("the conversion of {kind} does not cover {version}"),
                        format!("run `{create} --version {hub} --spoke {version}`"),
                    )
                }
                None if lacks_conversion(stored.view(), stored.entry(), crd.entry()) => Error::new(
                    format!(
                        "{kind} has different schemas in {home} and {version}, and no conversion"
                    ),
                    format!("run `{create} --version {version} --spoke {home}`"),
                ),
                _ => continue,
            };
            found.push((crd, problem));
        }
    }
    found
}
