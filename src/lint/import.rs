//! The lints that an existing CRD fails. An import allows them, so that `gen` accepts the CRD as it is.

use super::{
    check::Run,
    checks::{
        self,
        conversion::{UNCONVERTED_VERSIONS, lacks_conversion},
        size::oversize,
    },
    finding::{Flaw, Level},
};
use crate::crd::{CrdView, VersionView};

/// The names of the lints that are errors for `crd`, in order.
pub fn failed_by(crd: CrdView) -> Vec<String> {
    let flaws = crd.versions().flat_map(flaws_of);
    let flaws = flaws.chain(oversize(crd.json().to_string().len()));
    let mut lints = Vec::from_iter(flaws.map(|flaw| flaw.lint));
    let mut pairs = crd.versions().zip(crd.versions().skip(1));
    if pairs.any(|(one, next)| lacks_conversion(crd, one, next)) {
        lints.push(UNCONVERTED_VERSIONS);
    }
    lints.retain(|lint| lint.level == Level::Error);
    lints.sort_by_key(|lint| lint.name);
    lints.dedup();
    lints.iter().map(|lint| lint.name.to_owned()).collect()
}

fn flaws_of(version: VersionView) -> Vec<Flaw> {
    let mut flaws = Vec::new();
    for check in checks::ALL {
        if let Run::EachVersion(find) = check.run {
            flaws.extend(find(version));
        }
    }
    flaws
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sound_crds_raise_no_false_error() {
        let mut errors = Vec::new();
        for (file, crd) in crate::crd::corpus::corpus() {
            let versions = CrdView::new(&crd).versions();
            let flaws = versions
                .flat_map(flaws_of)
                .chain(oversize(crd.to_string().len()));
            let flaws = flaws.filter(|flaw| flaw.lint.level == Level::Error);
            errors.extend(flaws.map(|flaw| format!("{file} {}: {}", flaw.path, flaw.message)));
        }
        // A true one: that version has no such field, so scaling it reads no replicas.
        errors.retain(|error| {
            !error.starts_with("emqx") || !error.contains("`replicantNodeReplicas`")
        });
        // So is this: the server takes the CRD, but cannot apply such an object.
        errors.retain(|error| !error.contains("server-side apply refuses"));
        assert_eq!(errors, [""; 0]);
    }
}
