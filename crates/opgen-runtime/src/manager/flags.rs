use std::{
    net::{Ipv6Addr, SocketAddr, ToSocketAddrs},
    path::PathBuf,
    time::Duration,
};

use clap::{
    ArgAction, ArgMatches, FromArgMatches, Parser, Subcommand, ValueEnum, parser::ValueSource,
};
use tracing_subscriber::filter::Targets;

use crate::{
    cluster::caches::Share, names::hex_digest, reconcile::settings::OperatorSettings,
    registry::Registry, webhook::ServerOptions,
};

/// A Kubernetes operator. It uses KUBECONFIG, ~/.kube/config or the pod's service account.
#[derive(Parser)]
#[group(skip)]
// So that the chart's `extraArgs` can replace a flag that the chart sets.
#[command(args_override_self = true)]
pub(crate) struct Flags {
    #[command(subcommand)]
    pub command: Option<Command>,

    /// Namespaces to watch, separated by commas [default: all]
    #[arg(
        long,
        env = "WATCH_NAMESPACE",
        value_delimiter = ',',
        value_name = "LIST"
    )]
    pub watch_namespace: Vec<String>,

    /// Further namespaces in which to read objects by name, separated by commas
    #[arg(long, value_delimiter = ',', value_name = "LIST")]
    pub read_namespace: Vec<String>,

    /// Reconcile only objects whose labels match, to share a fleet between installs
    #[arg(long, value_name = "SELECTOR")]
    pub watch_selector: Option<String>,

    /// How many objects each controller reconciles at once
    #[arg(long, default_value_t = 16, value_name = "N")]
    #[arg(value_parser = clap::value_parser!(u16).range(1..))]
    pub max_concurrent_reconciles: u16,

    /// Seconds after which a reconcile is abandoned and retried
    #[arg(long, default_value_t = 120, value_name = "SECONDS")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    pub reconcile_timeout: u32,

    /// Seconds in which every object is reconciled once though nothing has changed; 0 for never
    #[arg(long, default_value_t = 0, value_name = "SECONDS")]
    pub resync_period: u32,

    /// Reconcile only while holding a Lease, so that several replicas can run
    #[arg(long, action = ArgAction::Set, default_value_t = false, value_name = "BOOL")]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub leader_elect: bool,

    /// Name of the Lease [default: the operator's, with a hash of any --watch-selector]
    #[arg(long, value_name = "NAME")]
    leader_election_id: Option<String>,

    /// Namespace of the Lease [default: the pod's or the kubeconfig's]
    #[arg(long, value_name = "NAMESPACE")]
    pub leader_election_namespace: Option<String>,

    /// Where to serve /healthz and /readyz; 0 for nowhere
    #[arg(long, default_value = ":8081", value_parser = address, value_name = "ADDRESS")]
    pub health_probe_bind_address: Address,

    /// Where to serve /metrics; 0 for nowhere
    #[arg(long, default_value = "0", value_parser = address, value_name = "ADDRESS")]
    pub metrics_bind_address: Address,

    /// Serve metrics over TLS, and only to callers that may get /metrics
    #[arg(long, action = ArgAction::Set, default_value_t = true, value_name = "BOOL")]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub metrics_secure: bool,

    /// Folder with tls.crt and tls.key for the metrics [default: a self-signed certificate]
    #[arg(long, value_name = "DIR")]
    pub metrics_cert_path: Option<PathBuf>,

    /// The port of the webhooks
    #[arg(long, default_value_t = 9443, value_name = "PORT")]
    webhook_port: u16,

    /// Folder with tls.crt and tls.key for the webhooks, instead of issuing a certificate
    #[arg(long, value_name = "DIR")]
    webhook_cert_path: Option<PathBuf>,

    /// The Service in front of the webhooks, to issue a certificate for
    #[arg(long, value_name = "NAME")]
    webhook_service: Option<String>,

    /// The Secret to keep that certificate in [default: the Service's name, and -cert]
    #[arg(long, value_name = "NAME")]
    webhook_secret: Option<String>,

    /// The webhook configurations to put that certificate in [default: the Service's name]
    #[arg(long, value_name = "NAME")]
    webhook_configuration: Option<String>,

    /// A level, or levels by module, as in info,kube=debug
    #[arg(long, env = "RUST_LOG", default_value = "info", value_name = "FILTER")]
    pub log_level: Targets,

    #[arg(long, default_value = "text")]
    pub log_format: Format,
}

#[derive(Clone, Subcommand)]
pub(crate) enum Command {
    /// Print the CRDs and permissions as JSON, for `opgen gen`
    Describe,
    /// Rewrite every object in its kind's storage version, and trim storedVersions
    MigrateStorage,
    /// Show what this build would change in the cluster, and change nothing
    Plan(PlanFlags),
    /// Answer a request of `opgen render` on standard input
    #[command(hide = true)]
    Render,
}

#[derive(Clone, clap::Args)]
pub(crate) struct PlanFlags {
    /// Only this object, and those that it affects [default: all, or those of --filename]
    #[arg(value_name = "KIND/NAME")]
    pub object: Option<String>,
    /// Plan as if the objects in this file were applied; - for standard input
    #[arg(short, long, value_name = "FILE")]
    pub filename: Vec<PathBuf>,
    /// Only the objects of this namespace, which is also that of those that name none
    #[arg(short, long)]
    pub namespace: Option<String>,
    /// The kubectl context [default: the current one, or the pod's service account]
    #[arg(long, value_name = "NAME")]
    pub context: Option<String>,
    /// How to print the plan
    #[arg(long, default_value = "text")]
    pub output: Format,
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Format {
    Text,
    Json,
}

/// `None` turns an endpoint off.
#[derive(Clone, Copy)]
pub(crate) struct Address(pub Option<SocketAddr>);

fn address(text: &str) -> Result<Address, String> {
    let address = match text.strip_prefix(':') {
        _ if text == "0" => return Ok(Address(None)),
        Some(port) => port
            .parse()
            .ok()
            .map(|it| (Ipv6Addr::UNSPECIFIED, it).into()),
        None => text.to_socket_addrs().ok().and_then(|mut all| all.next()),
    };
    let address = address.ok_or("expected :PORT, HOST:PORT or 0")?;
    Ok(Address(Some(address)))
}

impl Flags {
    /// Ends the process if a flag is wrong.
    pub fn from_matches(matches: &ArgMatches) -> Self {
        let mut flags = Self::from_arg_matches(matches).unwrap_or_else(|error| error.exit());
        // The log would tell of writes that were never made, and an author's lines are not redacted.
        if flags.previews() && matches.value_source("log_level") == Some(ValueSource::DefaultValue)
        {
            flags.log_level = Targets::new();
        }
        flags.normalized()
    }

    pub fn previews(&self) -> bool {
        matches!(self.command, Some(Command::Plan(_) | Command::Render))
    }

    fn normalized(mut self) -> Self {
        for list in [&mut self.watch_namespace, &mut self.read_namespace] {
            let names = list.iter().map(|name| name.trim().to_owned());
            *list = names.filter(|name| !name.is_empty()).collect();
            list.sort();
            list.dedup();
        }
        let watched = &self.watch_namespace;
        (self.read_namespace).retain(|it| !watched.is_empty() && !watched.contains(it));
        self.watch_selector.take_if(|it| it.trim().is_empty());
        self
    }

    pub fn share(&self, own_namespace: &str) -> Share {
        Share {
            watched_namespaces: self.watch_namespace.clone(),
            read_namespaces: self.read_namespace.clone(),
            own_namespace: own_namespace.to_owned(),
            selector: self.watch_selector.clone(),
        }
    }

    /// Takes the states out of `operator`.
    pub fn settings(
        &self,
        operator: &mut Registry,
        identity: &str,
        share: &Share,
    ) -> OperatorSettings {
        OperatorSettings {
            name: operator.name,
            identity: identity.to_owned(),
            install: self.install(operator.name, &share.own_namespace),
            namespace: share.own_namespace.clone(),
            states: std::mem::take(&mut operator.states),
            read_at_start_up: Default::default(),
            reconcile_timeout: Duration::from_secs(self.reconcile_timeout.into()),
            resync_period: Some(Duration::from_secs(self.resync_period.into()))
                .filter(|it| !it.is_zero()),
            selector_labels: self.selector_labels(),
        }
    }

    pub fn lease_name(&self, operator: &str) -> String {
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

    pub fn webhook_options(&self) -> ServerOptions {
        ServerOptions {
            port: self.webhook_port,
            cert_path: self.webhook_cert_path.clone(),
            service: self.webhook_service.clone(),
            secret: self.webhook_secret.clone(),
            configuration: self.webhook_configuration.clone(),
        }
    }

    pub fn serves_secure_metrics(&self) -> bool {
        self.metrics_secure && self.metrics_bind_address.0.is_some()
    }

    /// The label keys that `--watch-selector` tests.
    pub fn selector_labels(&self) -> Vec<String> {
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
    use super::*;

    fn flags(arguments: &[&str]) -> Flags {
        let arguments = [&["shop", "--log-level=info"], arguments].concat();
        Flags::try_parse_from(arguments).unwrap().normalized()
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
    fn the_last_of_a_repeated_flag_wins() {
        let repeated = flags(&[
            "--leader-elect",
            "--webhook-port=1",
            "--leader-elect=false",
            "--webhook-port=2",
        ]);
        assert_eq!((repeated.leader_elect, repeated.webhook_port), (false, 2));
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
            let expected = expected.map(|it| it.map(|it| it.parse().unwrap()));
            assert_eq!(address(text).ok().map(|it| it.0), expected, "{text}");
        }
    }
}
