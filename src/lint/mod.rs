//! Finds, offline and all at once, what the API server would refuse or damage.

mod cel;
mod json_paths;
mod pattern;
mod report;
mod samples;
mod server;
mod shapes;
mod structure;

use serde_json::Value;

pub use report::report;
pub use samples::{faults as sample_faults, read as sample_files};
pub use server::ask_server;

use crate::{
    check::Check,
    description::{Crd, Description},
    diagnostic::Result,
    manifests::{self, refined},
    schema,
    tree::Tree,
};

/// What fits in the annotation where client-side apply keeps its copy.
pub const CLIENT_SIDE_LIMIT: usize = 262_144;
/// etcd's 1.5 MiB, less room for the status and field ownership that the server adds.
const STORAGE_LIMIT: usize = 1_568_000;

pub struct Finding<'a> {
    check: Check,
    message: String,
    cure: String,
    /// The version that it concerns.
    crd: Option<&'a Crd>,
    place: Place,
}

enum Place {
    /// A path in the version's schema. Empty is the type itself.
    Field(String),
    /// A file, and an offset into its plain text.
    File(String, usize),
}

/// A finding in one version's schema.
struct Flaw {
    check: Check,
    path: String,
    message: String,
    cure: String,
}

impl Flaw {
    fn new(check: Check, path: &str, message: impl ToString, cure: impl ToString) -> Self {
        Self {
            check,
            path: path.to_owned(),
            message: message.to_string(),
            cure: cure.to_string(),
        }
    }

    fn of(self, crd: &Crd) -> Finding<'_> {
        let kind = crd.type_path.rsplit("::").next().unwrap_or_default();
        Finding {
            check: self.check,
            message: format!("{kind}{}: {}", self.path, self.message),
            cure: self.cure,
            crd: Some(crd),
            place: Place::Field(self.path),
        }
    }
}

/// `description` must be normalized.
pub fn findings<'a>(tree: &Tree, description: &'a Description) -> Result<Vec<Finding<'a>>> {
    let (mut findings, mut shipped) = (Vec::new(), Vec::new());
    for crd in &description.crds {
        let mut flaws = shapes::flaws(crd);
        if crd.error.is_none() {
            let version = refined(&tree.project, crd);
            // A shape with no schema also breaks rules, but that adds nothing.
            let mut more = in_version(&version);
            more.retain(|it| {
                !flaws
                    .iter()
                    .any(|cause| schema::is_within(&it.path, &cause.path))
            });
            flaws.extend(more);
            shipped.push((crd, version));
        }
        findings.extend(flaws.into_iter().map(|flaw| flaw.of(crd)));
    }
    for versions in shipped.chunk_by(|(a, _), (b, _)| a.is_same_kind(b)) {
        let size = versions.iter().map(|(_, it)| it.to_string().len()).sum();
        findings.extend(oversize(size).map(|flaw| flaw.of(versions[0].0)));
    }
    for (crd, problem) in manifests::unconverted(description) {
        let cure = problem.cure.unwrap_or_default();
        findings.push(Flaw::new(Check::UnconvertedVersions, "", problem.cause, cure).of(crd));
    }
    findings.extend(samples::findings(tree, description, &shipped)?);
    Ok(findings)
}

/// The checks that an existing CRD fails with an error.
pub fn failed_checks(crd: &Value) -> Vec<Check> {
    let versions = schema::list(&crd["spec"]["versions"]);
    let flaws = versions
        .iter()
        .flat_map(in_version)
        .chain(oversize(crd.to_string().len()));
    let mut checks: Vec<Check> = flaws
        .map(|it| it.check)
        .filter(|it| !it.is_warning())
        .collect();
    if versions
        .windows(2)
        .any(|pair| manifests::lacks_conversion(crd, &pair[0], &pair[1]))
    {
        checks.push(Check::UnconvertedVersions);
    }
    checks.sort_by_key(|it| it.name());
    checks.dedup();
    checks
}

/// The flaws of one entry of a CRD's `versions`.
fn in_version(version: &Value) -> Vec<Flaw> {
    let root = schema::root(version);
    let mut flaws = structure::flaws(root);
    flaws.extend(cel::flaws(root));
    flaws.extend(json_paths::flaws(version));
    flaws
}

fn oversize(size: usize) -> Option<Flaw> {
    let (check, consequence) = match size {
        _ if size <= CLIENT_SIDE_LIMIT => return None,
        _ if size <= STORAGE_LIMIT => (
            Check::ClientSideSize,
            "`kubectl apply` without --server-side stops at 262144; `make install` and Helm work",
        ),
        _ => (Check::StorageSize, "etcd stores at most 1.5 MiB"),
    };
    let cure = "shorten the descriptions: try `opgen gen --max-description-length 100`, and keep \
                it with `max-description-length = 100` at the top of opgen.toml";
    Some(Flaw::new(
        check,
        "",
        format!("its CRD is {size} bytes, and {consequence}"),
        cure,
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn public_crds_raise_no_false_error() {
        let mut errors = Vec::new();
        for (file, crd) in crate::crd_file::corpus() {
            let versions = schema::list(&crd["spec"]["versions"]).iter();
            let flaws = versions
                .flat_map(in_version)
                .chain(oversize(crd.to_string().len()));
            let flaws = flaws.filter(|it| !it.check.is_warning());
            errors.extend(flaws.map(|it| format!("{file} {}: {}", it.path, it.message)));
        }
        // A true one: that version has no such field, so scaling it reads no replicas.
        errors.retain(|it| !it.starts_with("emqx") || !it.contains("`replicantNodeReplicas`"));
        assert_eq!(errors, [""; 0]);
    }
}
