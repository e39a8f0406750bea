//! What only public CRDs can show. They are in the folder that `OPGEN_CRD_CORPUS` names.

use opgen_test_support as support;

use std::{path::PathBuf, sync::LazyLock};

use support::{charts::*, imports::round_trips, *};

const REPRESENTATIVE: [&str; 7] = [
    "cert-manager_certificates.yaml",
    "external-snapshotter_volumesnapshotclasses.yaml",
    "gateway-api_httproutes.yaml",
    "istio_virtualservices.yaml",
    "matrix_matrices.yaml",
    "rook_objectbucketclaims.yaml",
    "tekton_pipelines.yaml",
];

static CLUSTER: LazyLock<Cluster> = LazyLock::new(|| Cluster::start(&[]));

fn corpus() -> PathBuf {
    let folder = std::env::var_os("OPGEN_CRD_CORPUS");
    folder.expect("set OPGEN_CRD_CORPUS").into()
}

#[test]
fn representative_crds_come_back_the_same() {
    round_trips(
        "representative",
        REPRESENTATIVE.map(|it| corpus().join(it)).into(),
    );
}

#[test]
fn every_public_crd_comes_back_the_same() {
    round_trips("corpus", yaml_files(&corpus()));
}

#[test]
fn the_chart_fits_the_crds_of_cert_manager_and_prometheus() {
    for name in [
        "cert-manager_issuers.yaml",
        "cert-manager_certificates.yaml",
        "prometheus-operator_servicemonitors.yaml",
    ] {
        let file = corpus().join(name);
        assert!(file.is_file(), "there is no {}", file.display());
        CLUSTER.admin.install_crds(&file).unwrap();
    }
    let space = CLUSTER.new_space();
    let project = Project::init("fitting", "--kind MyApp");
    project
        .opgen("create webhook --kind MyApp --defaulting")
        .ok();
    assert_cert_manager_accepts(&space, &project);
    for more in [
        "",
        ",metrics.serviceMonitor.interval=5s,metrics.serviceMonitor.labels.a=b",
        ",metrics.secure=false",
    ] {
        let values = format!("metrics.serviceMonitor.enabled=true{more}");
        assert_accepts(&space, &project, &values, "monitoring.coreos.com/v1", 1);
    }
}

#[test]
fn a_very_large_crd_installs() {
    let text = std::fs::read_to_string(corpus().join("kubeblocks_clusters.yaml")).unwrap();
    assert_a_large_crd_installs(&CLUSTER.new_space(), &yaml_documents(&text)[0]);
}
