//! Finds a cluster as kubectl does.
//!
//! kube parses and merges the files, and makes the client. Its own loader is not used for the step between. It
//! fails on a missing file in `KUBECONFIG`, and it reads the proxy variables in a way that cannot be turned
//! off: it refuses a `NO_PROXY` with an empty entry, sends loopback through the proxy, and lets `NO_PROXY`
//! overrule a `proxy-url`. kubectl does none of that.

mod credentials;
mod proxy;

use std::{
    env,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use kube::config::{Cluster, Config, Kubeconfig};
use rustls_pki_types::{CertificateDer, pem::PemObject};

pub use self::credentials::{client_builder, connect};
use crate::causes::with_causes;

/// The user's cluster, or else the pod's, with the name of its context. A `file` stands in for
/// `KUBECONFIG`, and a `context` for the current one.
pub fn find_cluster(
    file: Option<&Path>,
    context: Option<&str>,
) -> Result<(Config, String), String> {
    let files = file.map_or_else(users_files, |path| vec![path.to_owned()]);
    let (mut config, context) = match from_files(&files, context) {
        Err(why) if file.is_none() && context.is_none() && names_no_cluster(&files) => {
            let config = Config::incluster().map_err(|_| why)?;
            (config, "in-cluster".to_owned())
        }
        found => found?,
    };
    config.apply_debug_overrides();
    Ok((config, context))
}

/// A kubeconfig that is merely broken must not lead to the pod's cluster.
fn names_no_cluster(files: &[PathBuf]) -> bool {
    !files.iter().any(|path| path.exists())
        || merged(files).is_ok_and(|kubeconfig| kubeconfig.current_context.is_none())
}

fn users_files() -> Vec<PathBuf> {
    match env::var_os("KUBECONFIG").filter(|list| !list.is_empty()) {
        Some(list) => env::split_paths(&list).collect(),
        None => Vec::from_iter(env::home_dir().map(|home| home.join(".kube/config"))),
    }
}

fn from_files(files: &[PathBuf], context: Option<&str>) -> Result<(Config, String), String> {
    let kubeconfig = merged(files)?;
    let context = context.or(kubeconfig.current_context.as_deref());
    let context = context.ok_or("the kubeconfig has no current context")?;
    let mut config = of_context(&kubeconfig, context)?;
    let provider = config.auth_info.auth_provider.as_ref();
    if provider.is_some_and(|provider| provider.name == "oidc")
        && has_kubectl_refreshed(files, context)
    {
        config = of_context(&merged(files)?, context)?;
    }
    Ok((config, context.to_owned()))
}

fn merged(files: &[PathBuf]) -> Result<Kubeconfig, String> {
    let mut present = files.iter().filter(|path| path.exists()).peekable();
    if present.peek().is_none() {
        return Err(format!("there is no kubeconfig at {files:?}"));
    }
    present.try_fold(Kubeconfig::default(), |all, file| {
        let next = Kubeconfig::read_from(file);
        let mut next = next.map_err(|error| credentials::of_unreadable(file, &error))?;
        next.current_context.take_if(|name| name.is_empty());
        all.merge(next).map_err(|error| with_causes(&error))
    })
}

/// kube refreshes an OIDC token too, but saves nothing. A provider that replaces the refresh token at each use
/// would then refuse kubectl's.
fn has_kubectl_refreshed(files: &[PathBuf], context: &str) -> bool {
    let mut kubectl = Command::new("kubectl");
    kubectl.env("KUBECONFIG", env::join_paths(files).unwrap_or_default());
    kubectl.args(["get", "--raw=/version", "--request-timeout=10s"]);
    kubectl.arg(format!("--context={context}"));
    let output = kubectl.stdin(Stdio::null()).output();
    output.is_ok_and(|output| output.status.success())
}

fn of_context(kubeconfig: &Kubeconfig, name: &str) -> Result<Config, String> {
    let context = kubeconfig.contexts.iter().find(|named| named.name == name);
    let context = context.and_then(|named| named.context.as_ref());
    let context = context.ok_or_else(|| format!("the kubeconfig has no context {name:?}"))?;
    let cluster = kubeconfig
        .clusters
        .iter()
        .find(|named| named.name == context.cluster);
    let cluster = cluster.and_then(|named| named.cluster.as_ref());
    let cluster = cluster.ok_or_else(|| format!("the context {name:?} has no cluster"))?;
    let mut config = of_cluster(cluster)
        .map_err(|error| format!("in the cluster {:?}: {error}", context.cluster))?;
    if let Some(namespace) = context.namespace.as_ref().filter(|name| !name.is_empty()) {
        config.default_namespace.clone_from(namespace);
    }
    let user = kubeconfig
        .auth_infos
        .iter()
        .find(|named| Some(&named.name) == context.user.as_ref());
    config.auth_info = user
        .and_then(|named| named.auth_info.clone())
        .unwrap_or_default();
    if let Some(exec) = config
        .auth_info
        .exec
        .as_mut()
        .filter(|exec| exec.provide_cluster_info)
    {
        exec.cluster = Some(cluster.try_into().map_err(|error| with_causes(&error))?);
    }
    Ok(config)
}

fn of_cluster(cluster: &Cluster) -> Result<Config, Box<dyn std::error::Error>> {
    let given = |text: &Option<String>| text.clone().filter(|text| !text.is_empty());
    let authority = match given(&cluster.certificate_authority_data) {
        Some(data) => Some(BASE64_STANDARD.decode(data.replace(['\r', '\n'], ""))?),
        None => given(&cluster.certificate_authority)
            .map(|path| std::fs::read(&path).map_err(|why| format!("cannot read {path}: {why}")))
            .transpose()?,
    };
    let skips_verification = cluster.insecure_skip_tls_verify == Some(true);
    let server = given(&cluster.server).ok_or("there is no server")?;
    let server = match server.contains("://") {
        true => server,
        false if authority.is_some() || skips_verification => format!("https://{server}"),
        false => format!("http://{server}"),
    };
    let mut config = Config::new(without_login(&server).parse()?);
    if let Some(pem) = authority {
        let certificates = CertificateDer::pem_slice_iter(&pem)
            .map(|parsed| parsed.map(|certificate| certificate.to_vec()));
        config.root_cert = Some(certificates.collect::<Result<_, _>>()?);
    }
    config.accept_invalid_certs = skips_verification;
    config.disable_compression = cluster.disable_compression == Some(true);
    config.tls_server_name = given(&cluster.tls_server_name);
    let from_environment = || proxy::for_server(&config.cluster_url, |name| env::var(name).ok());
    let proxy = given(&cluster.proxy_url).or_else(from_environment);
    // Its text may hold a password.
    let proxy = proxy.map(|address| {
        address
            .parse()
            .map_err(|_| "the proxy's address is not a URL")
    });
    config.proxy_url = proxy.transpose()?;
    Ok(config)
}

/// kube does not send a `user:password@` in the address, and messages and metrics show the address.
fn without_login(url: &str) -> String {
    let (scheme, rest) = url.split_once("://").unwrap_or_default();
    let authority = rest.split('/').next().unwrap_or_default();
    let host_start = authority.rfind('@').map_or(0, |at| at + 1);
    format!("{scheme}://{}", &rest[host_start..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_missing_or_empty_kubeconfig_gives_way_to_the_pods_cluster() {
        let file = [env::temp_dir().join(format!("opgen-kubeconfig-{}", std::process::id()))];
        assert!(names_no_cluster(&file));
        for (text, expected) in [
            ("", true),
            ("current-context: gone", false),
            ("clusters: [", false),
        ] {
            std::fs::write(&file[0], text).unwrap();
            assert_eq!(names_no_cluster(&file), expected, "{text}");
        }
        std::fs::remove_file(&file[0]).unwrap();
    }

    #[test]
    fn a_password_in_the_servers_address_is_not_kept_for_messages() {
        let cluster = Cluster {
            server: Some("https://anna:hunter2@cluster.invalid:6443/a@b".to_owned()),
            ..Cluster::default()
        };
        let url = of_cluster(&cluster).unwrap().cluster_url;
        assert_eq!(url, "https://cluster.invalid:6443/a@b");
    }
}
