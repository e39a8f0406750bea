//! CRDs that are too large to apply or to store.

use crate::{
    crd::CLIENT_SIDE_LIMIT,
    diagnostic::Result,
    lint::{
        check::{Check, Run, Subject},
        finding::{Finding, Flaw, Lint},
    },
};

pub const CHECK: Check = Check {
    lints: &[CLIENT_SIDE_SIZE, STORAGE_SIZE],
    run: Run::Project(findings),
};

const CLIENT_SIDE_SIZE: Lint = Lint::warning("client-side-size");
const STORAGE_SIZE: Lint = Lint::error("storage-size");

/// etcd's 1.5 MiB, less room for the status and field ownership that the server adds.
const STORAGE_LIMIT: usize = 1_568_000;

fn findings<'a>(subject: &Subject<'a>) -> Result<Vec<Finding<'a>>> {
    let kinds = subject
        .versions
        .chunk_by(|(one, _), (next, _)| one.is_same_kind(next));
    let findings = kinds.filter_map(|versions| {
        let size = versions
            .iter()
            .map(|(_, entry)| entry.to_string().len())
            .sum();
        let (first, _) = versions.first()?;
        Some(Finding::of(oversize(size)?, first))
    });
    Ok(findings.collect())
}

pub fn oversize(size: usize) -> Option<Flaw> {
    let (lint, consequence) = match size {
        _ if size <= CLIENT_SIDE_LIMIT => return None,
        _ if size <= STORAGE_LIMIT => (
            CLIENT_SIDE_SIZE,
            "`kubectl apply` without --server-side stops at 262144; `make install` works",
        ),
        _ => (STORAGE_SIZE, "etcd stores at most 1.5 MiB"),
    };
    let cure = "shorten the descriptions: try `opgen gen --max-description-length 100`, and keep \
                it with `max-description-length = 100` at the top of opgen.toml";
    Some(Flaw::new(
        lint,
        "",
        format!("its CRD is {size} bytes, and {consequence}"),
        cure,
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_limit_is_the_last_size_that_passes() {
        for (size, expected) in [
            (262_144, None),
            (262_145, Some(CLIENT_SIDE_SIZE)),
            (1_568_000, Some(CLIENT_SIDE_SIZE)),
            (1_568_001, Some(STORAGE_SIZE)),
        ] {
            assert_eq!(oversize(size).map(|flaw| flaw.lint), expected, "{size}");
        }
    }
}
