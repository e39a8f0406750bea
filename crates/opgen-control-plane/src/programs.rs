//! The programs of a cluster: their versions, and where their makers publish them.

use std::env;

use anyhow::{Result, bail};

/// Unless the author chooses another. conda-forge may have only an older one.
pub(super) const KUBERNETES: &str = "1.37.3";
const ETCD: &str = "3.7.4";
/// The newest that conda-forge has.
const CONDA_ETCD: &str = "3.4.16";
const HELM_3: &str = "3.19.0";
const HELM_4: &str = "4.2.0";

/// A program at a pinned version.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum Program {
    Etcd,
    ApiServer,
    ControllerManager,
    Kubectl,
    Helm3,
    Helm4,
}

/// A machine, in the words of Go's releases.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub struct Platform {
    pub os: &'static str,
    pub arch: &'static str,
}

pub(super) struct Release {
    pub url: String,
    pub checksums_url: String,
    /// The program's path in the download, if that is an archive.
    pub member: Option<String>,
}

impl Platform {
    /// This one.
    pub fn current() -> Self {
        let go_name = |name| match name {
            "macos" => "darwin",
            "x86_64" => "amd64",
            "aarch64" => "arm64",
            name => name,
        };
        Self {
            os: go_name(env::consts::OS),
            arch: go_name(env::consts::ARCH),
        }
    }
}

impl Program {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Etcd => "etcd",
            Self::ApiServer => "kube-apiserver",
            Self::ControllerManager => "kube-controller-manager",
            Self::Kubectl => "kubectl",
            Self::Helm3 | Self::Helm4 => "helm",
        }
    }

    pub(super) fn is_kubernetes_server(self) -> bool {
        matches!(self, Self::ApiServer | Self::ControllerManager)
    }

    /// Of its makers' release, given the version of Kubernetes that was `chosen`, if one was.
    pub(super) fn version(self, chosen: Option<&str>) -> &str {
        match self {
            Self::Etcd => ETCD,
            Self::ApiServer | Self::ControllerManager => chosen.unwrap_or(KUBERNETES),
            Self::Kubectl => KUBERNETES,
            Self::Helm3 => HELM_3,
            Self::Helm4 => HELM_4,
        }
    }

    /// With the relation that its version must have, and to which.
    pub(super) fn conda_package(self, chosen: Option<&str>) -> (&'static str, &'static str, &str) {
        let version = self.version(chosen);
        match self {
            Self::Etcd => ("etcd", "=", CONDA_ETCD),
            Self::Helm3 | Self::Helm4 => ("kubernetes-helm", "=", version),
            Self::Kubectl => ("kubernetes-client", "<=", version),
            _ if chosen.is_some() => ("kubernetes-server", "=", version),
            _ => ("kubernetes-server", "<=", version),
        }
    }

    pub(super) fn release(self, version: &str, Platform { os, arch }: Platform) -> Result<Release> {
        let name = self.name();
        Ok(match self {
            Self::Etcd => {
                let folder =
                    format!("https://github.com/etcd-io/etcd/releases/download/v{version}");
                let stem = format!("etcd-v{version}-{os}-{arch}");
                let extension = if os == "linux" { "tar.gz" } else { "zip" };
                Release {
                    url: format!("{folder}/{stem}.{extension}"),
                    checksums_url: format!("{folder}/SHA256SUMS"),
                    member: Some(format!("{stem}/etcd")),
                }
            }
            Self::Helm3 | Self::Helm4 => {
                let url = format!("https://get.helm.sh/helm-v{version}-{os}-{arch}.tar.gz");
                Release {
                    checksums_url: format!("{url}.sha256sum"),
                    member: Some(format!("{os}-{arch}/helm")),
                    url,
                }
            }
            Self::ApiServer | Self::ControllerManager if os != "linux" => bail!(
                "Kubernetes publishes its servers for Linux only. Here they come from conda-forge, or from \
                 `make kube-apiserver kube-controller-manager` in a checkout of Kubernetes"
            ),
            Self::ApiServer | Self::ControllerManager | Self::Kubectl => {
                let url = format!("https://dl.k8s.io/release/v{version}/bin/{os}/{arch}/{name}");
                Release {
                    checksums_url: format!("{url}.sha256"),
                    member: None,
                    url,
                }
            }
        })
    }
}
