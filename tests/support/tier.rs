//! Keeps the suites of `make test-quick` quick: they get no cargo and no cluster.

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use super::{OPGEN_MANIFEST, repository};

/// A suite is slow if Cargo.toml keeps it out of a plain `cargo test`. So is a benchmark.
fn is_slow() -> bool {
    let suite = running_suite();
    let declared = |section: &str| OPGEN_MANIFEST[section].as_array_of_tables().unwrap().iter();
    let slow_suites = declared("test")
        .filter(|target| target.get("test").and_then(|flag| flag.as_bool()) == Some(false));
    let mut slow_targets = slow_suites.chain(declared("bench"));
    slow_targets.any(|target| target["name"].as_str() == Some(&suite))
}

/// cargo calls a suite's executable `NAME-HASH`.
fn running_suite() -> String {
    let executable = std::env::current_exe().unwrap();
    let file_name = executable.file_name().unwrap().to_str().unwrap();
    let (suite, _hash) = file_name.rsplit_once('-').unwrap();
    suite.to_owned()
}

#[track_caller]
pub(super) fn assert_may_start_a_cluster() {
    assert!(is_slow(), "a test with a cluster belongs in tests/cluster");
}

/// Fails a quick test that ran cargo, even one that expected its command to fail.
pub(super) struct CargoGuard {
    trace: PathBuf,
}

impl CargoGuard {
    pub(super) fn new(folder: &Path) -> Self {
        Self {
            trace: folder.join("cargo-was-run"),
        }
    }

    /// Returns a folder to put first on the command's PATH.
    pub(super) fn arm(&self, command: &mut Command) -> Option<PathBuf> {
        if is_slow() {
            return None;
        }
        command.env("OPGEN_TEST_CARGO_TRACE", &self.trace);
        Some(repository().join("tests/support/no-cargo"))
    }
}

impl Drop for CargoGuard {
    fn drop(&mut self) {
        assert!(
            std::thread::panicking() || !self.trace.exists(),
            "a test that runs cargo belongs in tests/generated"
        );
    }
}
