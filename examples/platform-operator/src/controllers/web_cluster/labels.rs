//! The names and labels of what belongs to a WebCluster.

use std::collections::BTreeMap;

use kube::{ResourceExt, core::Selector};
use opgen_runtime::{label_value, workload_name};

use crate::api::platform::v1::web_cluster::WebCluster;

const NAME: (&str, &str) = ("app.kubernetes.io/name", "web-cluster");
const COMPONENT: &str = "app.kubernetes.io/component";

/// The name of every child but those of the check.
pub fn name(web: &WebCluster) -> String {
    workload_name(&web.name_any(), "web")
}

pub fn name_of_check(web: &WebCluster) -> String {
    workload_name(&web.name_any(), "check")
}

pub fn of_all_servers() -> Selector {
    Selector::from_iter([NAME, (COMPONENT, "server")])
}

pub fn of_servers(web: &WebCluster) -> BTreeMap<String, String> {
    of_component(web, "server")
}

/// Neither the Service nor the disruption budget may select the Job's pod.
pub fn of_checks(web: &WebCluster) -> BTreeMap<String, String> {
    of_component(web, "version-check")
}

fn of_component(web: &WebCluster, component: &str) -> BTreeMap<String, String> {
    let instance = label_value(&web.name_any());
    let labels = [
        NAME,
        (COMPONENT, component),
        ("app.kubernetes.io/instance", &instance),
    ];
    BTreeMap::from(labels.map(|(key, value)| (key.to_owned(), value.to_owned())))
}
