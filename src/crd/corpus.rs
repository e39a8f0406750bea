//! Whole CRDs for tests.

use serde_json::Value;

use crate::{
    crd,
    system::{disk, ui},
};

/// The v1 CRDs in the folder that `OPGEN_CRD_CORPUS` names, each with its file's name.

pub fn corpus() -> Vec<(String, Value)> {
    let Some(folder) = std::env::var_os("OPGEN_CRD_CORPUS") else {
        ui::rendered("NOT CHECKED against public CRDs: OPGEN_CRD_CORPUS is not set");
        return Vec::new();
    };
    let mut crds = Vec::new();
    for file in std::fs::read_dir(folder)
        .unwrap()
        .map(|it| it.unwrap().path())
    {
        let name = file.file_name().unwrap().to_string_lossy().into_owned();
        if name.ends_with(".yaml")
            && !disk::read(&file)
                .unwrap()
                .unwrap()
                .contains("apiVersion: apiextensions.k8s.io/v1beta1")
        {
            crds.extend(
                crd::parse(&name, &disk::read(&file).unwrap().unwrap())
                    .unwrap()
                    .into_iter()
                    .map(|crd| (name.clone(), crd)),
            );
        }
    }
    crds.sort_by(|a, b| a.0.cmp(&b.0));
    assert!(!crds.is_empty());
    crds
}
