use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, anyhow};
use opgen_common::kubeconfig::find_cluster;
use serde_json::{Value, json};

use super::{Program, client::BlockingClient, output_of};

/// kubectl, tied to one kubeconfig.
#[derive(Clone)]
pub struct Kubectl {
    program: PathBuf,
    kubeconfig: PathBuf,
}

impl Kubectl {
    /// Writes a kubeconfig at `path` for `cluster` (its `server` and authority) and `token`.
    pub fn create(path: PathBuf, cluster: &Value, token: &str) -> Result<Self> {
        Self::with_config(path, &kubeconfig_for(cluster, token).to_string())
    }

    /// One of the user's contexts, by default the current one, copied into `folder`.
    pub fn of_context(folder: &Path, context: Option<&str>) -> Result<Self> {
        let mut view = Command::new(Program::Kubectl.path()?);
        view.args(["config", "view", "--minify", "--flatten", "--output=json"]);
        view.args(context.map(|name| format!("--context={name}")));
        // kubectl's complaint may quote a credential, so ours takes its place.
        let config = output_of(&mut view, "").map_err(|_| match find_cluster(None, context) {
            Err(why) => anyhow!(why),
            Ok(_) => anyhow!(
                "kubectl cannot use the kubeconfig; `kubectl config view --minify` says why"
            ),
        })?;
        Self::with_config(folder.join("kubeconfig"), &config)
    }

    fn with_config(kubeconfig: PathBuf, config: &str) -> Result<Self> {
        fs::write(&kubeconfig, config)?;
        Ok(Self {
            program: Program::Kubectl.path()?,
            kubeconfig,
        })
    }

    /// The same user at another `cluster`, in a kubeconfig called `name` beside this one.
    pub fn at(&self, cluster: &Value, name: &str) -> Result<Self> {
        let mut config: Value = serde_json::from_str(&fs::read_to_string(&self.kubeconfig)?)?;
        *config
            .pointer_mut("/clusters/0/cluster")
            .context("no cluster")? = cluster.clone();
        let path = self.kubeconfig.with_file_name(format!("{name}.kubeconfig"));
        Self::with_config(path, &config.to_string())
    }

    /// The file to put in `KUBECONFIG`.
    pub fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }

    pub(crate) fn client(&self) -> Result<BlockingClient> {
        BlockingClient::connect(self.client_config()?, std::time::Duration::from_secs(60))
    }

    /// The same for kube's client.
    pub fn client_config(&self) -> Result<kube::Config> {
        let found = find_cluster(Some(&self.kubeconfig), None);
        Ok(found.map_err(anyhow::Error::msg)?.0)
    }

    /// Returns what kubectl printed, or an error with what it complained of.
    pub fn run(&self, arguments: &[&str]) -> Result<String> {
        self.pipe(arguments, "")
    }

    /// The same, with `input` on standard input.
    pub fn pipe(&self, arguments: &[&str], input: &str) -> Result<String> {
        let mut kubectl = Command::new(&self.program);
        kubectl.env("KUBECONFIG", &self.kubeconfig);
        kubectl.env("KUBECACHEDIR", self.kubeconfig.with_file_name("cache"));
        output_of(kubectl.args(arguments), input)
    }

    /// Applies an object, or a `List`, on the server's side.
    pub fn apply(&self, object: &Value) -> Result<()> {
        let apply = ["apply", "--server-side", "--force-conflicts", "-f", "-"];
        // kubectl would judge a `List` itself, and refuse what only the server's defaults make valid.
        let documents = match object["items"].as_array() {
            Some(items) if object["kind"] == "List" => items.iter().map(Value::to_string).collect(),
            _ => object.to_string(),
        };
        self.pipe(&apply, &documents).map(drop)
    }

    /// Installs the CRDs in `path`, if it exists, and waits until they are served.
    pub fn install_crds(&self, path: &Path) -> Result<()> {
        if path.exists() {
            let path = &path.to_string_lossy();
            self.run(&["apply", "--server-side", "--force-conflicts", "-f", path])?;
            self.await_crds(&["-f", path])?;
        }
        Ok(())
    }

    /// Waits until the CRDs that these arguments select are served.
    pub fn await_crds(&self, which: &[&str]) -> Result<()> {
        let wait = || self.run(&[&["wait", "--for=condition=Established"], which].concat());
        // kubectl fails at once on a CRD so new that it has no conditions.
        wait().or_else(|_| wait()).or_else(|_| wait()).map(drop)
    }

    /// The rules of all roles in a file.
    pub fn rules_in(&self, file: &Path) -> Result<Vec<Value>> {
        let file = file.to_string_lossy();
        let roles = self.run(&["create", "--dry-run=client", "-o", "json", "-f", &file])?;
        let mut rules = Vec::new();
        for role in serde_json::Deserializer::from_str(&roles).into_iter::<Value>() {
            rules.extend(role?["rules"].as_array().into_iter().flatten().cloned());
        }
        Ok(rules)
    }

    /// Makes `rules` all that `account` may do in `namespace`, or in the whole cluster.
    pub fn grant(&self, account: &str, namespace: Option<&str>, rules: &[Value]) -> Result<()> {
        let group = "rbac.authorization.k8s.io";
        let api = format!("{group}/v1");
        let kind = namespace.map_or("ClusterRole", |_| "Role");
        let metadata = json!({"name": account, "namespace": namespace});
        self.apply(&json!({"apiVersion": "v1", "kind": "List", "items": [
            {"apiVersion": api, "kind": kind, "metadata": metadata, "rules": rules},
            {
                "apiVersion": api,
                "kind": format!("{kind}Binding"),
                "metadata": metadata,
                "roleRef": {"apiGroup": group, "kind": kind, "name": account},
                "subjects": [{"kind": "ServiceAccount", "namespace": "default", "name": account}],
            },
        ]}))
    }

    /// Acts as the service account of that name in `default`, creating it if need be.
    pub fn as_account(&self, account: &str) -> Result<Self> {
        self.as_account_in("default", account)
    }

    /// The same in another namespace, which must exist. It becomes that of the context too.
    pub fn as_account_in(&self, namespace: &str, account: &str) -> Result<Self> {
        let metadata = json!({"name": account, "namespace": namespace});
        self.apply(&json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata}))?;
        let token = self.run(&[
            "create",
            "token",
            account,
            "-n",
            namespace,
            "--duration=24h",
        ])?;

        let own: Value = serde_json::from_str(&fs::read_to_string(&self.kubeconfig)?)?;
        let cluster = own.pointer("/clusters/0/cluster").context("no cluster")?;
        let mut config = kubeconfig_for(cluster, token.trim());
        config["contexts"][0]["context"]["namespace"] = namespace.into();
        let path = self
            .kubeconfig
            .with_file_name(format!("{account}.kubeconfig"));
        Self::with_config(path, &config.to_string())
    }
}

fn kubeconfig_for(cluster: &Value, token: &str) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    })
}
