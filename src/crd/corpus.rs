//! Whole CRDs for tests.

use std::{env, fs};

use serde_json::Value;

use super::parse;

/// The v1 CRDs in the folder that `OPGEN_CRD_CORPUS` names, if it is set, and then opgen's own. Each
/// comes with its file's name.
pub fn corpus() -> Vec<(String, Value)> {
    let mut files = Vec::new();
    if let Some(folder) = env::var_os("OPGEN_CRD_CORPUS") {
        for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
            let name = entry.file_name().to_string_lossy().into_owned();
            if name.ends_with(".yaml") {
                files.push((name, fs::read_to_string(entry.path()).unwrap()));
            }
        }
        files.retain(|(_, text)| !text.contains("apiVersion: apiextensions.k8s.io/v1beta1"));
        assert!(!files.is_empty(), "OPGEN_CRD_CORPUS holds no v1 CRD");
        files.sort();
    }
    files.push((
        "corpus.yaml".to_owned(),
        include_str!("corpus.yaml").to_owned(),
    ));
    let crds = files.iter().flat_map(|(name, text)| {
        let crds = parse(name, text).unwrap().into_iter();
        crds.map(|crd| (name.clone(), crd))
    });
    crds.collect()
}
