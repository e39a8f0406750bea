//! The cluster that the environment names.

use kube::Config;
use opgen_common::kubeconfig::find_cluster;

use crate::model::error::{Error, Result};

/// The config of that kubectl context, or else of the current one, or else the pod's.
pub(super) fn find_config(context: Option<&str>) -> Result<Config> {
    let found = find_cluster(None, context).map(|(config, _)| config);
    found.map_err(|why| {
        Error::terminal(format!(
            "found no cluster: {why}. Set KUBECONFIG, or choose one of `kubectl config get-contexts`"
        ))
    })
}
