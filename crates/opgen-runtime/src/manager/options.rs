//! How an operator runs. Each field is also one of its flags.

use std::{
    net::{Ipv6Addr, SocketAddr, ToSocketAddrs},
    path::PathBuf,
    time::Duration,
};

use clap::{ArgAction, Args, builder::TypedValueParser};

use crate::{
    cluster::caches::InstallScope,
    model::{
        error::{Error, Result},
        names::hex_digest,
    },
    reconcile::settings::OperatorSettings,
    registry::Registry,
    webhook::ServerOptions,
};

const CONCURRENCY: u16 = 16;
const WEBHOOK_PORT: u16 = 9443;

/// How an operator runs, for [`Operator::start`](crate::Operator::start).
///
/// Each option has the name and the default of the operator's flag, but no port is opened for the probes.
///
/// ```
/// use opgen_runtime::Options;
///
/// let options = Options::default().watch_namespaces(["shop"]).leader_elect(true);
/// ```
///
/// It implements [`clap::Args`], so a command line of your own can take the flags that the chart passes with
/// `#[command(flatten)]`.
#[derive(Args, Clone, Debug, PartialEq)]
#[group(skip)]
// The comment above is for authors, and must not become the help of a program.
#[command(about = None, long_about = None)]
#[must_use]
pub struct Options {
    /// Namespaces to watch, separated by commas [default: all]
    #[arg(
        long,
        env = "WATCH_NAMESPACE",
        value_delimiter = ',',
        value_name = "LIST"
    )]
    pub(crate) watch_namespace: Vec<String>,

    /// Further namespaces in which to read objects by name, separated by commas
    #[arg(long, value_delimiter = ',', value_name = "LIST")]
    pub(crate) read_namespace: Vec<String>,

    /// Reconcile only objects whose labels match, to share a fleet between installs
    #[arg(long, value_name = "SELECTOR")]
    pub(crate) watch_selector: Option<String>,

    /// How many objects each controller reconciles at once
    #[arg(long, default_value_t = CONCURRENCY, value_name = "N")]
    #[arg(value_parser = clap::value_parser!(u16).range(1..))]
    pub(crate) max_concurrent_reconciles: u16,

    /// Seconds after which a reconcile is abandoned and retried
    #[arg(long, default_value = "120", value_parser = seconds_from(1), value_name = "SECONDS")]
    pub(crate) reconcile_timeout: Duration,

    /// Seconds in which every object is reconciled once though nothing has changed; 0 for never
    #[arg(long, default_value = "0", value_parser = seconds_from(0), value_name = "SECONDS")]
    pub(crate) resync_period: Duration,

    /// Reconcile only while holding a Lease, so that several replicas can run
    #[arg(long, action = ArgAction::Set, default_value_t = false, value_name = "BOOL")]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub(crate) leader_elect: bool,

    /// Name of the Lease [default: the operator's, with a hash of any --watch-selector]
    #[arg(long, value_name = "NAME")]
    pub(crate) leader_election_id: Option<String>,

    /// Namespace of the Lease [default: the pod's or the kubeconfig's]
    #[arg(long, value_name = "NAMESPACE")]
    pub(crate) leader_election_namespace: Option<String>,

    /// Where to serve /healthz and /readyz; 0 for nowhere
    #[arg(long, default_value = ":8081", value_parser = address, value_name = "ADDRESS")]
    pub(crate) health_probe_bind_address: Address,

    /// Where to serve /metrics; 0 for nowhere
    #[arg(long, default_value = "0", value_parser = address, value_name = "ADDRESS")]
    pub(crate) metrics_bind_address: Address,

    /// Serve metrics over TLS, and only to callers that may get /metrics
    #[arg(long, action = ArgAction::Set, default_value_t = true, value_name = "BOOL")]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub(crate) metrics_secure: bool,

    /// Folder with tls.crt and tls.key for the metrics [default: a self-signed certificate]
    #[arg(long, value_name = "DIR")]
    pub(crate) metrics_cert_path: Option<PathBuf>,

    /// The port of the webhooks
    #[arg(long, default_value_t = WEBHOOK_PORT, value_name = "PORT")]
    pub(crate) webhook_port: u16,

    /// Folder with tls.crt and tls.key for the webhooks, instead of issuing a certificate
    #[arg(long, value_name = "DIR")]
    pub(crate) webhook_cert_path: Option<PathBuf>,

    /// The Service in front of the webhooks, to issue a certificate for
    #[arg(long, value_name = "NAME")]
    pub(crate) webhook_service: Option<String>,

    /// The Secret to keep that certificate in [default: the Service's name, and -cert]
    #[arg(long, value_name = "NAME")]
    pub(crate) webhook_secret: Option<String>,

    /// The webhook configurations to put that certificate in [default: the Service's name]
    #[arg(long, value_name = "NAME")]
    pub(crate) webhook_configuration: Option<String>,

    #[arg(skip)]
    pub(crate) are_webhooks_off: bool,
}

/// Where an endpoint listens. Without an address it is off.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Address(pub Option<SocketAddr>);

fn address(text: &str) -> Result<Address, String> {
    let address = match text.strip_prefix(':') {
        _ if text == "0" => return Ok(Address(None)),
        Some(port) => port
            .parse()
            .ok()
            .map(|port| (Ipv6Addr::UNSPECIFIED, port).into()),
        None => text.to_socket_addrs().ok().and_then(|mut all| all.next()),
    };
    let address = address.ok_or("expected :PORT, HOST:PORT or 0")?;
    Ok(Address(Some(address)))
}

fn seconds_from(least: i64) -> impl TypedValueParser<Value = Duration> {
    let seconds = clap::value_parser!(u32).range(least..);
    seconds.map(|seconds| Duration::from_secs(seconds.into()))
}

impl Default for Options {
    fn default() -> Self {
        Self {
            watch_namespace: Vec::new(),
            read_namespace: Vec::new(),
            watch_selector: None,
            max_concurrent_reconciles: CONCURRENCY,
            reconcile_timeout: Duration::from_secs(120),
            resync_period: Duration::ZERO,
            leader_elect: false,
            leader_election_id: None,
            leader_election_namespace: None,
            health_probe_bind_address: Address(None),
            metrics_bind_address: Address(None),
            metrics_secure: true,
            metrics_cert_path: None,
            webhook_port: WEBHOOK_PORT,
            webhook_cert_path: None,
            webhook_service: None,
            webhook_secret: None,
            webhook_configuration: None,
            are_webhooks_off: false,
        }
    }
}

impl Options {
    /// Watches only these namespaces, and not all of them.
    pub fn watch_namespaces(
        mut self,
        namespaces: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        self.watch_namespace = namespaces.into_iter().map(Into::into).collect();
        self
    }

    /// Also reads objects by name in these namespaces, without watching them.
    pub fn read_namespaces(
        mut self,
        namespaces: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        self.read_namespace = namespaces.into_iter().map(Into::into).collect();
        self
    }

    /// Reconciles only the objects whose labels match.
    pub fn watch_selector(mut self, selector: &str) -> Self {
        self.watch_selector = Some(selector.to_owned());
        self
    }

    /// Sets how many objects each controller reconciles at once. The default is 16.
    pub fn max_concurrent_reconciles(mut self, count: u16) -> Self {
        self.max_concurrent_reconciles = count;
        self
    }

    /// Sets when a reconcile is abandoned and retried. The default is 120 s.
    pub fn reconcile_timeout(mut self, timeout: Duration) -> Self {
        self.reconcile_timeout = timeout;
        self
    }

    /// Reconciles every object once in each period, though nothing has changed.
    pub fn resync_period(mut self, period: Duration) -> Self {
        self.resync_period = period;
        self
    }

    /// Reconciles only while it holds a Lease, so that several replicas can run.
    pub fn leader_elect(mut self, is_on: bool) -> Self {
        self.leader_elect = is_on;
        self
    }

    /// Names the Lease. By default it has the operator's name.
    pub fn leader_election_id(mut self, name: &str) -> Self {
        self.leader_election_id = Some(name.to_owned());
        self
    }

    /// Puts the Lease in this namespace, and not in the config's default one.
    pub fn leader_election_namespace(mut self, namespace: &str) -> Self {
        self.leader_election_namespace = Some(namespace.to_owned());
        self
    }

    /// Serves `/healthz` and `/readyz` there.
    pub fn health_probe_bind_address(mut self, address: SocketAddr) -> Self {
        self.health_probe_bind_address = Address(Some(address));
        self
    }

    /// Serves `/metrics` there.
    pub fn metrics_bind_address(mut self, address: SocketAddr) -> Self {
        self.metrics_bind_address = Address(Some(address));
        self
    }

    /// Sets whether that address uses TLS and checks who asks. By default it does.
    pub fn metrics_secure(mut self, is_on: bool) -> Self {
        self.metrics_secure = is_on;
        self
    }

    /// Serves the metrics with the `tls.crt` and `tls.key` in this folder, and not a self-signed pair.
    pub fn metrics_cert_path(mut self, folder: impl Into<PathBuf>) -> Self {
        self.metrics_cert_path = Some(folder.into());
        self
    }

    /// Sets whether the registered webhooks are served, as `ENABLE_WEBHOOKS` does. By default they are.
    pub fn webhooks(mut self, are_on: bool) -> Self {
        self.are_webhooks_off = !are_on;
        self
    }

    /// Serves the webhooks on this port. The default is 9443.
    pub fn webhook_port(mut self, port: u16) -> Self {
        self.webhook_port = port;
        self
    }

    /// Serves the webhooks with the `tls.crt` and `tls.key` in this folder, and issues no certificate.
    pub fn webhook_cert_path(mut self, folder: impl Into<PathBuf>) -> Self {
        self.webhook_cert_path = Some(folder.into());
        self
    }

    /// Names the Service in front of the webhooks, to issue a certificate for.
    pub fn webhook_service(mut self, name: &str) -> Self {
        self.webhook_service = Some(name.to_owned());
        self
    }

    /// Names the Secret that keeps that certificate. The default is the Service's name and `-cert`.
    pub fn webhook_secret(mut self, name: &str) -> Self {
        self.webhook_secret = Some(name.to_owned());
        self
    }

    /// Names the webhook configurations that get that certificate. The default is the Service's name.
    pub fn webhook_configuration(mut self, name: &str) -> Self {
        self.webhook_configuration = Some(name.to_owned());
        self
    }

    /// Refuses options that cannot work, and gives the others one spelling.
    pub(crate) fn checked(mut self) -> Result<Self> {
        if self.max_concurrent_reconciles == 0 {
            return Err(Error::terminal(
                "max_concurrent_reconciles is 0, so nothing would run; give 1 or more",
            ));
        }
        if self.reconcile_timeout.is_zero() {
            return Err(Error::terminal(
                "reconcile_timeout is zero, so no reconcile could end; give a longer one",
            ));
        }
        for list in [&mut self.watch_namespace, &mut self.read_namespace] {
            let names = list.iter().map(|name| name.trim().to_owned());
            *list = names.filter(|name| !name.is_empty()).collect();
            list.sort();
            list.dedup();
        }
        let watched = &self.watch_namespace;
        self.read_namespace
            .retain(|name| !watched.is_empty() && !watched.contains(name));
        self.watch_selector
            .take_if(|selector| selector.trim().is_empty());
        Ok(self)
    }

    pub(crate) fn install_scope(&self, own_namespace: &str) -> InstallScope {
        InstallScope {
            watched_namespaces: self.watch_namespace.clone(),
            read_namespaces: self.read_namespace.clone(),
            own_namespace: own_namespace.to_owned(),
            selector: self.watch_selector.clone(),
        }
    }

    /// What every controller shares. The states are taken out of `operator`.
    pub(crate) fn settings(
        &self,
        operator: &mut Registry,
        identity: &str,
        scope: &InstallScope,
    ) -> OperatorSettings {
        OperatorSettings {
            name: operator.name,
            identity: identity.to_owned(),
            install: self.install(operator.name, &scope.own_namespace),
            namespace: scope.own_namespace.clone(),
            states: std::mem::take(&mut operator.states),
            read_at_start_up: Default::default(),
            reconcile_timeout: self.reconcile_timeout,
            resync_period: Some(self.resync_period).filter(|period| !period.is_zero()),
            selector_labels: self.selector_labels(),
        }
    }

    pub(crate) fn lease_name(&self, operator: &str) -> String {
        match (&self.leader_election_id, &self.watch_selector) {
            (Some(name), _) => name.clone(),
            (None, Some(selector)) => format!("{operator}-{}", hex_digest(selector.as_bytes(), 4)),
            (None, None) => operator.to_owned(),
        }
    }

    /// A hash of the Lease's namespace and name, which finalizers carry. `--watch-selector` is left out of
    /// it, so that an object which moves to another shard is released there.
    fn install(&self, operator: &str, own_namespace: &str) -> String {
        let namespace = self
            .leader_election_namespace
            .as_deref()
            .unwrap_or(own_namespace);
        let name = self.leader_election_id.as_deref().unwrap_or(operator);
        hex_digest(format!("{namespace}/{name}").as_bytes(), 4)
    }

    pub(crate) fn webhook_options(&self) -> ServerOptions {
        ServerOptions {
            port: self.webhook_port,
            cert_path: self.webhook_cert_path.clone(),
            service: self.webhook_service.clone(),
            secret: self.webhook_secret.clone(),
            configuration: self.webhook_configuration.clone(),
        }
    }

    pub(crate) fn serves_secure_metrics(&self) -> bool {
        self.metrics_secure && self.metrics_bind_address.0.is_some()
    }

    /// The label keys that `--watch-selector` tests.
    pub(crate) fn selector_labels(&self) -> Vec<String> {
        let selector = self.watch_selector.as_deref().unwrap_or_default();
        let outside_sets = selector.split(['(', ')']).step_by(2);
        outside_sets
            .flat_map(|part| part.split(','))
            .filter_map(|term| term.split([' ', '=', '!']).find(|word| !word.is_empty()))
            .map(str::to_owned)
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use clap::FromArgMatches;

    use super::*;

    fn flags(arguments: &[&str]) -> Options {
        let command = Options::augment_args(clap::Command::new("shop"));
        let matches = command.try_get_matches_from([&["shop"], arguments].concat());
        Options::from_arg_matches(&matches.unwrap())
            .unwrap()
            .checked()
            .unwrap()
    }

    #[test]
    fn the_defaults_are_those_of_the_flags_but_open_no_port() {
        assert_eq!(
            Options::default(),
            flags(&["--health-probe-bind-address=0"])
        );
    }

    #[test]
    fn options_under_which_nothing_could_be_reconciled_are_refused() {
        for (options, named) in [
            (
                Options::default().max_concurrent_reconciles(0),
                "max_concurrent_reconciles",
            ),
            (
                Options::default().reconcile_timeout(Duration::ZERO),
                "reconcile_timeout",
            ),
        ] {
            assert!(options.checked().unwrap_err().to_string().contains(named));
        }
    }

    #[test]
    fn the_labels_of_a_selector_are_its_keys() {
        let cases: [(&str, &[&str]); 4] = [
            (" ", &[]),
            ("shard=a,tier!=web", &["shard", "tier"]),
            ("!legacy, example.com/zone", &["legacy", "example.com/zone"]),
            ("shard in (a, b),tier notin (c)", &["shard", "tier"]),
        ];
        for (selector, expected) in cases {
            assert_eq!(
                flags(&["--watch-selector", selector]).selector_labels(),
                expected
            );
        }
    }

    /// Two releases must agree on it, or both would lead during an upgrade.
    #[test]
    fn the_lease_keeps_its_name() {
        let cases: [(&[&str], &str); 4] = [
            (&[], "shop"),
            (&["--watch-selector="], "shop"),
            (&["--watch-selector=shard=a"], "shop-3d8dfb26"),
            (
                &["--watch-selector=shard=a", "--leader-election-id=old"],
                "old",
            ),
        ];
        for (arguments, expected) in cases {
            assert_eq!(flags(arguments).lease_name("shop"), expected);
        }
    }

    /// It is in the names of stored finalizers.
    #[test]
    fn an_install_is_known_by_its_lease_and_not_by_its_shard() {
        let cases: [(&[&str], &str); 4] = [
            (&[], "60ed1e58"),
            (&["--watch-selector=shard=a"], "60ed1e58"),
            (&["--leader-election-id=east"], "5786b739"),
            (&["--leader-election-namespace=away"], "e2468d50"),
        ];
        for (arguments, expected) in cases {
            assert_eq!(flags(arguments).install("shop", "home"), expected);
        }
    }

    #[test]
    fn each_namespace_is_watched_once() {
        assert_eq!(
            flags(&["--watch-namespace=b, a,,b"]).watch_namespace,
            ["a", "b"]
        );
    }

    #[test]
    fn addresses_are_spelled_as_for_a_go_operator() {
        for (text, expected) in [
            ("0", Some(None)),
            (":8080", Some(Some("[::]:8080"))),
            ("127.0.0.1:1", Some(Some("127.0.0.1:1"))),
            (":http", None),
            ("8080", None),
        ] {
            let expected = expected.map(|outcome| outcome.map(|address| address.parse().unwrap()));
            assert_eq!(
                address(text).ok().map(|address| address.0),
                expected,
                "{text}"
            );
        }
    }
}
