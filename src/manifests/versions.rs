//! Whether the versions of a kind make one sound CRD.

use serde_json::Value;

use super::schema;
use crate::{
    description::{Crd, Description},
    diagnostic::{Error, Result, listed},
    project::{Check, Project},
};

/// The version that is stored. Its type gives the names that all versions share.
pub fn storage(versions: &[Crd]) -> Result<&Crd> {
    let types = |crds: &[&Crd]| listed(crds.iter().map(|it| &it.type_path));
    for pair in versions.windows(2) {
        let (a, b) = (&pair[0], &pair[1]);
        let scope = |crd: &Crd| crd.definition["spec"]["scope"].clone();
        if a.version() == b.version() || a.kind() != b.kind() || scope(a) != scope(b) {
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
    let (stored, others): (Vec<&Crd>, Vec<&Crd>) = versions
        .iter()
        .partition(|it| it.entry()["storage"] == true);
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

/// Without a conversion the server only relabels objects, and drops the fields that do not fit.
pub fn check_conversions(project: &Project, description: &Description) -> Result<()> {
    for versions in description.kinds() {
        let stored = storage(versions)?;
        let conversions: Vec<_> = description.conversions_of(stored).collect();
        let hub = conversions.iter().find_map(|it| it.hub.as_deref());
        let is_unsound = |crd: &&Crd| match hub {
            Some(hub) => {
                crd.version() != hub && !conversions.iter().any(|it| it.version == crd.version())
            }
            None => {
                meaning(crd) != meaning(stored)
                    && !project.allow.contains(&Check::UnconvertedVersions)
            }
        };
        let Some(unsound) = versions.iter().find(is_unsound) else {
            continue;
        };
        let (kind, version) = (stored.kind(), unsound.version());
        let create = format!("opgen create webhook --kind {kind} --conversion");
        return Err(match hub {
            Some(hub) => Error::new(
                format!("the conversion of {kind} does not cover {version}"),
                format!("run `{create} --version {hub} --spoke {version}`"),
            ),
            None => Error::new(
                format!(
                    "{kind} has different schemas in {} and {version}, and no conversion",
                    stored.version()
                ),
                format!(
                    "run `{create} --version {version} --spoke {}`; or, if fields may be lost, put \
                     `allow = [\"unconverted-versions\"]` at the top of opgen.toml",
                    stored.version()
                ),
            ),
        });
    }
    Ok(())
}

/// The schema without its prose.
fn meaning(crd: &Crd) -> Value {
    let mut root = crd.entry()["schema"]["openAPIV3Schema"].clone();
    schema::each_node(&mut root, &mut |node| {
        node.retain(|keyword, _| keyword != "description" && keyword != "title");
    });
    root
}
