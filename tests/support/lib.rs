//! What the test suites and the benchmark share. Each of them imports this crate as `support`.
//!
//! The compiler never reports a library's `pub` item as dead. So an item is `pub` only if a suite
//! uses it, which `tests/suites/` checks, and the compiler watches all the others.

mod aging;
pub mod applications;
pub mod author;
pub mod behind;
pub mod campaign;
pub mod charts;
pub mod children;
mod cluster;
pub mod desk;
pub mod differential;
pub mod failover;
pub mod imports;
pub mod installed;
pub mod operators;
pub mod pages;
pub mod planning;
pub mod platform;
pub mod postgres;
mod project;
mod running;
mod settling;
mod tier;
pub mod verifying;
pub mod workshop;

use std::{
    collections::BTreeMap,
    fmt::Debug,
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
    thread::sleep,
    time::{Duration, Instant},
};

pub use behind::Behind;
pub use cluster::{Cluster, Space, condition, items};
pub use pages::{assert_names_every_flag, doc_blocks};
pub use project::{Outcome, Project, snapshot};
pub use running::{Account, Running, received_at, sum_of};
use toml_edit::DocumentMut;

/// What runs a cluster on this machine, and what stands between it and an operator.
pub mod local {
    pub use opgen_control_plane::*;
    pub use opgen_fault_proxy as faults;
}

pub const PATIENCE: Duration = Duration::from_secs(90);

/// The kubebuilder that the tests and the benchmark run, as `go run` takes it.
pub const KUBEBUILDER: &str = "sigs.k8s.io/kubebuilder/v4@v4.16.0";

pub fn repository() -> &'static Path {
    let this_crate = Path::new(env!("CARGO_MANIFEST_DIR"));
    this_crate.ancestors().nth(2).unwrap()
}

/// The opgen under test. cargo names it when it runs a suite, and not when it compiles this crate.
fn opgen_executable() -> PathBuf {
    let path = std::env::var_os("CARGO_BIN_EXE_opgen");
    path.expect("run the suites through cargo").into()
}

static OPGEN_MANIFEST: LazyLock<DocumentMut> = LazyLock::new(|| {
    let text = std::fs::read_to_string(repository().join("Cargo.toml")).unwrap();
    text.parse().unwrap()
});

pub fn fixture(path: &str) -> PathBuf {
    repository().join("tests/fixtures").join(path)
}

/// Other projects' programs and CRDs, which are not in this repository. docs/contributing.md says what it holds.
pub fn ecosystem() -> PathBuf {
    let folder = std::env::var_os("OPGEN_ECOSYSTEM");
    folder
        .expect("set OPGEN_ECOSYSTEM, as docs/contributing.md says")
        .into()
}

/// The YAML files in a folder, in order.
pub fn yaml_files(folder: &Path) -> Vec<PathBuf> {
    let files = std::fs::read_dir(folder)
        .unwrap()
        .map(|it| it.unwrap().path());
    let mut files =
        Vec::from_iter(files.filter(|it| it.extension().is_some_and(|it| it == "yaml")));
    assert!(!files.is_empty(), "{} has none", folder.display());
    files.sort();
    files
}

pub fn awkward_crd() -> String {
    std::fs::read_to_string(fixture("awkward-crd.yaml")).unwrap()
}

/// Looks until what it sees satisfies `holds`, and returns that.
#[track_caller]
pub fn until<T: Debug>(look: impl FnMut() -> T, holds: impl Fn(&T) -> bool) -> T {
    within(PATIENCE, look, holds)
}

#[track_caller]
pub fn within<T: Debug>(limit: Duration, look: impl FnMut() -> T, holds: impl Fn(&T) -> bool) -> T {
    polling(Duration::from_millis(100), limit, look, holds)
}

/// For a look so costly that it would slow down what it waits for.
#[track_caller]
pub fn polling<T: Debug>(
    pause: Duration,
    limit: Duration,
    mut look: impl FnMut() -> T,
    holds: impl Fn(&T) -> bool,
) -> T {
    let started = Instant::now();
    loop {
        let seen = look();
        if holds(&seen) {
            return seen;
        }
        let shown: String = format!("{seen:?}").chars().take(4000).collect();
        assert!(
            started.elapsed() < limit,
            "after {limit:?} it is still {shown}"
        );
        sleep(pause);
    }
}

pub fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

#[track_caller]
pub fn assert_has(text: impl AsRef<str>, parts: &[&str]) {
    let text = text.as_ref();
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}

#[track_caller]
pub fn assert_same_files(
    found: &BTreeMap<String, String>,
    expected: &BTreeMap<String, String>,
    story: &str,
) {
    for path in found.keys().chain(expected.keys()) {
        assert_eq!(found.get(path), expected.get(path), "{path}, after {story}");
    }
}

#[track_caller]
pub fn assert_is_the_example(files: &BTreeMap<String, String>) {
    let example = snapshot(&repository().join("generated-example"));
    assert_same_files(files, &example, "a change that needs `make example`");
}

#[track_caller]
pub fn assert_lacks(text: impl AsRef<str>, parts: &[&str]) {
    let text = text.as_ref();
    for part in parts {
        assert!(!text.contains(part), "{part:?} is in:\n{text}");
    }
}

/// The status and body of a request with curl; status 0 if nothing answers.
pub fn http(url: &str, options: &[&str]) -> (u16, String) {
    let mut curl = Command::new("curl");
    curl.args([
        "--silent",
        "--insecure",
        "--noproxy",
        "*",
        "--max-time",
        "10",
    ]);
    curl.args(["--write-out", "\n%{http_code}", url])
        .args(options);
    let output = String::from_utf8(curl.output().unwrap().stdout).unwrap();
    let (body, status) = output.rsplit_once('\n').unwrap();
    (status.parse().unwrap(), body.to_owned())
}

/// Puts a `tls.crt` for loopback and its `tls.key` into `folder`, and returns the first.
pub fn write_certificate(folder: &std::path::Path) -> String {
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    std::fs::write(folder.join("tls.crt"), made.cert.pem()).unwrap();
    std::fs::write(folder.join("tls.key"), made.signing_key.serialize_pem()).unwrap();
    made.cert.pem()
}

pub fn yaml_documents(text: &str) -> Vec<serde_json::Value> {
    // As kubectl reads the `0400` of a file's mode.
    let options = serde_saphyr::options! { legacy_octal_numbers: true };
    serde_saphyr::from_str_multiple_with_options(text, options).unwrap()
}
