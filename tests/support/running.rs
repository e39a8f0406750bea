use std::process::Command;

use k8s_openapi::jiff::Timestamp;
use serde_json::Value;

use super::{
    Outcome, Space, http,
    local::{Kubectl, Process, free_port, unique_name},
    operators::Built,
    settling::Enrolment,
    until, yaml_documents,
};

/// A service account of one test, so that the audit log tells its requests from the others'.
pub struct Account {
    pub name: String,
    pub kubectl: Kubectl,
    pub space: Space,
    built: &'static Built,
}

impl Account {
    /// With the operator's generated role, in `space` only.
    pub fn new(built: &'static Built, space: &Space) -> Self {
        let account = Self::powerless(built, space);
        account.grant(Some(&space.name), &["role"], |_| true);
        account
    }

    pub fn powerless(built: &'static Built, space: &Space) -> Self {
        let name = unique_name("operator").unwrap();
        Self {
            kubectl: space.kubectl.as_account(&name).unwrap(),
            space: space.clone(),
            name,
            built,
        }
    }

    /// Sets its rules to those of `files` in config/rbac that pass `keep`.
    pub fn grant(&self, namespace: Option<&str>, files: &[&str], keep: impl Fn(&Value) -> bool) {
        let files = files
            .iter()
            .map(|it| self.built.project.read(&format!("config/rbac/{it}.yaml")));
        let roles = files.flat_map(|text| yaml_documents(&text));
        let rules = roles.flat_map(|role| super::items(&role["rules"]).to_vec());
        let rules: Vec<Value> = rules.filter(keep).collect();
        self.space
            .kubectl
            .grant(&self.name, namespace, &rules)
            .unwrap();
    }

    /// Starts the operator on this account's namespace, and waits until it is ready.
    pub fn run(&self, flags: &str) -> Running {
        let running = self.launch(&self.space.name, flags);
        running.wait_until_ready();
        running
    }

    pub fn launch(&self, watched: &str, flags: &str) -> Running {
        self.launch_with(watched, flags, &[])
    }

    pub fn launch_with(&self, watched: &str, flags: &str, variables: &[(&str, &str)]) -> Running {
        self.launch_as(&self.kubectl, watched, flags, variables)
    }

    pub fn launch_as(
        &self,
        user: &Kubectl,
        watched: &str,
        flags: &str,
        variables: &[(&str, &str)],
    ) -> Running {
        let mut command = Command::new(&self.built.executable);
        command
            .env("WATCH_NAMESPACE", watched)
            .envs(variables.iter().copied());
        Running::launch(command, user, flags)
    }

    /// Its requests so far, from the API server's audit log.
    pub fn requests(&self) -> Vec<Value> {
        let log = std::fs::read_to_string(self.space.audit_log.as_ref().unwrap()).unwrap();
        let ours = log.lines().filter(|line| line.contains(&self.name));
        ours.filter_map(|line| serde_json::from_str(line).ok())
            .collect()
    }

    /// The requests that could change something, leases and access reviews aside.
    pub fn write_requests(&self) -> Vec<Value> {
        let mut requests = self.requests();
        requests.retain(|it| {
            let resource = it["objectRef"]["resource"].as_str().unwrap_or_default();
            let reads = ["get", "list", "watch"]
                .iter()
                .any(|verb| it["verb"] == *verb);
            !reads && resource != "leases" && !resource.ends_with("reviews")
        });
        requests
    }

    /// The same, each as `verb resource[/subresource] name code`.
    pub fn writes(&self) -> Vec<String> {
        let line = |request: &Value| {
            let target = |field: &str| request["objectRef"][field].as_str().unwrap_or_default();
            let resource = format!("{}/{}", target("resource"), target("subresource"));
            let (verb, code) = (
                request["verb"].as_str().unwrap(),
                &request["responseStatus"]["code"],
            );
            format!(
                "{verb} {} {} {code}",
                resource.trim_end_matches('/'),
                target("name")
            )
        };
        self.write_requests().iter().map(line).collect()
    }
}

/// When the API server got a request of the audit log.
pub fn received_at(request: &Value) -> Timestamp {
    let time = request["requestReceivedTimestamp"].as_str();
    time.unwrap().parse().unwrap()
}

/// The sum of the series in `scrape` that start with `prefix`, if there are any.
pub fn sum_of(scrape: &str, prefix: &str) -> Option<f64> {
    let lines = scrape.lines().filter(|line| line.starts_with(prefix));
    let values = lines.map(|line| line.rsplit(' ').next().unwrap().parse().unwrap());
    values.reduce(|sum, value: f64| sum + value)
}

pub(super) fn scrape(port: u16) -> String {
    http(&format!("http://127.0.0.1:{port}/metrics"), &[]).1
}

pub struct Running {
    pub process: Process,
    pub health: u16,
    pub metrics: u16,
    _enrolment: Enrolment,
}

impl Running {
    pub fn launch(mut command: Command, account: &Kubectl, flags: &str) -> Self {
        let (health, metrics) = (free_port().unwrap(), free_port().unwrap());
        command
            .env("KUBECONFIG", account.kubeconfig())
            .env_remove("RUST_LOG");
        command.arg(format!("--health-probe-bind-address=127.0.0.1:{health}"));
        command.arg(format!("--metrics-bind-address=127.0.0.1:{metrics}"));
        if !flags.contains("--metrics-secure") {
            command.arg("--metrics-secure=false");
        }
        command.args(flags.split_whitespace());
        let log = account.kubeconfig().with_file_name(format!("{health}.log"));
        Self {
            process: Process::spawn(command, &log).unwrap(),
            health,
            metrics,
            _enrolment: Enrolment::new(account, metrics),
        }
    }

    pub fn probe(&self, path: &str) -> (u16, String) {
        http(&format!("http://127.0.0.1:{}{path}", self.health), &[])
    }

    #[track_caller]
    pub fn wait_until_ready(&self) {
        until(|| self.probe("/readyz"), |(status, _)| *status == 200);
    }

    pub fn scrape(&self) -> String {
        scrape(self.metrics)
    }

    /// The sum of the series that start with `prefix`.
    pub fn metric(&self, prefix: &str) -> f64 {
        sum_of(&self.scrape(), prefix).unwrap_or_default()
    }

    pub fn log(&self) -> String {
        self.process.log()
    }

    #[track_caller]
    pub fn wait_for_log(&self, text: &str) {
        until(|| self.log(), |log| log.contains(text));
    }

    /// It may have ended already. Its log stays.
    pub(crate) fn kill(&mut self) {
        if self.process.exit_status().is_none() {
            self.signal("KILL");
        }
    }

    pub fn signal(&self, signal: &str) {
        let kill = format!("kill -s {signal} {}", self.process.id());
        Outcome::of(Command::new("sh").args(["-c", &kill])).ok();
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("The operator's log ends:\n{}", self.process.log_tail(8));
        }
    }
}
