//! `--from-manifests` on other people's applications, which the repository does not hold.

use opgen_test_support as support;

use std::panic::catch_unwind;

use support::{applications::Application, yaml_files};

/// A chart's file is what `helm template demo` prints.
#[test]
fn each_compiles_renders_its_input_and_passes_verify() {
    let folder = std::env::var_os("OPGEN_APPLICATIONS")
        .expect("set OPGEN_APPLICATIONS to a folder with one file for each application");
    let files = yaml_files(folder.as_ref());
    assert!(!files.is_empty(), "there are no YAML files in {folder:?}");
    let failed = files.iter().filter(|file| {
        let name = format!("{}-application", file.file_stem().unwrap().display());
        let outcome = catch_unwind(|| Application::init(&name, file, "--cluster-access").check());
        println!("{name}: {}", if outcome.is_ok() { "ok" } else { "FAILED" });
        outcome.is_err()
    });
    assert_eq!(Vec::from_iter(failed), Vec::<&std::path::PathBuf>::new());
}
