//! Tests an operator. [`UnitEnv`] calls its reconcilers and webhooks with no cluster, and [`TestEnv`] runs it
//! against a real etcd, kube-apiserver and kube-controller-manager.
//!
//! There, garbage collection and namespace deletion work. The operator holds only the rules of
//! `config/rbac/role.yaml`, and finds what is in `config/fixtures`. [`TestEnv::builder`] adds admission
//! webhooks, a stand-in for the kubelet, flags and variables. Missing programs are installed on first
//! use, and `USE_EXISTING_CLUSTER=true` uses kubectl's current cluster instead.
//!
//! ```
//! use k8s_openapi::api::apps::v1::Deployment;
//! use opgen_testkit::{Result, TestEnv};
//! use serde_json::json;
//!
//! // In a project, `env!("CARGO_BIN_EXE_myapp-operator")`.
//! const OPERATOR: &str = "target/debug/myapp-operator";
//!
//! async fn the_deployment_follows_the_spec() -> Result {
//!     let env = TestEnv::start(OPERATOR).await?;
//!     let sample = "config/samples/apps_v1_myapp.yaml";
//!     let name = env.apply(sample, json!({"spec": {"replicas": 3}}))?;
//!
//!     let replicas = |it: &Deployment| it.spec.as_ref()?.replicas;
//!     env.wait_until(&format!("{name}-deployment"), |it| replicas(it) == Some(3)).await?;
//!     Ok(())
//! }
//! ```

mod shared;
mod unit;

use std::{
    ffi::OsStr,
    fmt::Debug,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Context, bail};
use kube::{
    Client, Resource,
    api::{ApiResource, DynamicObject},
};
use opgen_control_plane::unique_name;
use serde::de::DeserializeOwned;
use serde_json::Value;

use shared::{Options, Shared};
pub use unit::{Call, Event, Failure, ReconcileError, Reconciled, Review, UnitEnv};

/// What a test returns, so that it can use `?`.
pub type Result<T = ()> = anyhow::Result<T>;

const PATIENCE: Duration = Duration::from_secs(60);
const LOG_LINES_SHOWN: usize = 20;

/// One test's namespace, on the cluster and operator that its file's tests with the same options share.
///
/// # Guarantees
///
/// The programs that it starts end with the tests, even if those are killed.
///
/// # Defaults
///
/// Paths are relative to the project's folder, where cargo runs tests. Unless the
/// [builder](Self::builder) says otherwise, admission webhooks are off and pods never start. A wait fails
/// after 60 s.
pub struct TestEnv {
    /// An administrator's client, whose default namespace is this test's.
    pub client: Client,
    /// The name of this test's namespace.
    pub namespace: String,
    shared: Arc<Shared>,
}

/// The options of a [`TestEnv`]. Tests get the same cluster and operator only if theirs are equal.
///
/// ```no_run
/// # use opgen_testkit::{Result, TestEnv};
/// # const OPERATOR: &str = "target/debug/myapp-operator";
/// # async fn test() -> Result {
/// let env = TestEnv::builder(OPERATOR)
///     .webhooks()
///     .kubelet()
///     .arg("--pool-size=2")
///     .env("RUST_LOG", "debug")
///     .start()
///     .await?;
/// # Ok(())
/// # }
/// ```
///
/// # Cost
///
/// Each different set of options costs a control plane until the file's tests end. With
/// `USE_EXISTING_CLUSTER=true` they take turns instead, so one test cannot hold two at once.
#[derive(Clone, Debug)]
#[must_use]
pub struct TestEnvBuilder {
    options: Options,
}

impl TestEnvBuilder {
    /// Registers the admission webhooks of `config/manager/webhooks.yaml`, and has
    /// [`start`](Self::start) wait until the operator is ready. That fails on an existing cluster,
    /// which cannot reach this machine.
    pub fn webhooks(mut self) -> Self {
        self.options.webhooks = true;
        self
    }

    /// Stands in for the kubelet: pods become ready, Jobs complete, PersistentVolumeClaims are bound
    /// and LoadBalancer Services get an address, though nothing runs. An existing cluster is left to its
    /// own kubelets.
    pub fn kubelet(mut self) -> Self {
        self.options.kubelet = true;
        self
    }

    /// Passes an argument to the operator. [`start`](Self::start) refuses
    /// `--health-probe-bind-address`, `--webhook-port` and `--webhook-cert-path`, which it sets.
    pub fn arg(mut self, argument: impl AsRef<OsStr>) -> Self {
        self.options.arguments.push(argument.as_ref().to_owned());
        self
    }

    /// Sets a variable for the operator. [`start`](Self::start) refuses `KUBECONFIG` and
    /// `ENABLE_WEBHOOKS`, which it sets.
    pub fn env(mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        let name = name.as_ref().to_owned();
        let value = value.as_ref().to_owned();
        self.options.variables.insert(name, value);
        self
    }

    /// Makes a namespace. The first call with these options also starts the cluster, installs
    /// `config/fixtures`, and starts the operator.
    pub async fn start(self) -> Result<TestEnv> {
        let shared = Shared::get(&self.options).await?;
        let admin = shared.cluster.admin();
        let namespace = unique_name("test")?;
        admin.run(&["create", "namespace", &namespace])?;
        let mut config = admin.client_config()?;
        config.default_namespace.clone_from(&namespace);
        Ok(TestEnv {
            client: opgen_common::kubeconfig::connect(config)?,
            namespace,
            shared,
        })
    }
}

impl TestEnv {
    /// Makes a namespace. The first call also starts the cluster and the `operator` executable.
    pub async fn start(operator: &str) -> Result<Self> {
        Self::builder(operator).start().await
    }

    /// For a test that needs admission webhooks, pods that become ready, flags or variables.
    pub fn builder(operator: &str) -> TestEnvBuilder {
        let options = Options {
            operator: operator.into(),
            ..Options::default()
        };
        TestEnvBuilder { options }
    }

    /// Runs kubectl as an administrator in this test's namespace, and returns what it printed.
    pub fn kubectl(&self, arguments: &[&str]) -> Result<String> {
        let admin = self.shared.cluster.admin();
        admin.run(&[&["--namespace", &self.namespace], arguments].concat())
    }

    /// Applies the YAML in `file` after merging `changes` into it, and returns the object's name.
    pub fn apply(&self, file: &str, changes: Value) -> Result<String> {
        let changes = changes.to_string();
        let patch = ["patch", "--local", "--type=merge", "--output=json"];
        let object = self.kubectl(&[&patch[..], &["-f", file, "-p", &changes]].concat())?;
        let apply = ["apply", "-n", &self.namespace, "-o", "json", "-f", "-"];
        let stored = self.shared.cluster.admin().pipe(&apply, &object)?;
        let stored: Value = serde_json::from_str(&stored)?;
        let name = stored["metadata"]["name"].as_str();
        Ok(name.context("expected one object")?.to_owned())
    }

    /// Waits for the object to exist.
    pub async fn get<K: Object>(&self, name: &str) -> Result<K> {
        self.wait_until(name, |_| true).await
    }

    /// Waits for the object to exist and satisfy `holds`. On a timeout the error shows the object
    /// and the end of the operator's log.
    pub async fn wait_until<K: Object>(&self, name: &str, holds: impl Fn(&K) -> bool) -> Result<K> {
        let found = self.poll(name, "as expected", |found| found.is_some_and(&holds));
        found.await?.context("the object has gone")
    }

    /// Waits for the object not to exist.
    pub async fn wait_until_gone<K: Object>(&self, name: &str) -> Result {
        self.poll::<K>(name, "gone", |found| found.is_none())
            .await?;
        Ok(())
    }

    async fn poll<K: Object>(
        &self,
        name: &str,
        expectation: &str,
        holds: impl Fn(Option<&K>) -> bool,
    ) -> Result<Option<K>> {
        let client = self.client.clone();
        let resource = ApiResource::erase::<K>(&());
        let cluster_scope = std::any::TypeId::of::<kube::core::ClusterResourceScope>();
        let api: kube::Api<DynamicObject> = if std::any::TypeId::of::<K::Scope>() == cluster_scope {
            kube::Api::all_with(client, &resource)
        } else {
            kube::Api::default_namespaced_with(client, &resource)
        };
        let started = Instant::now();
        loop {
            let raw = api.get_opt(name).await?;
            let object = raw.clone().map(DynamicObject::try_parse).transpose()?;
            if holds(object.as_ref()) {
                return Ok(object);
            }
            if started.elapsed() > PATIENCE {
                let seen = raw.map_or("It does not exist.".to_owned(), |object| {
                    format!("{:#}", object.data)
                });
                bail!(
                    "{} {name} is not {expectation} after {PATIENCE:?}.\n{seen}\n\
                     The operator's log ends:\n{}",
                    resource.kind,
                    self.shared.operator.log_tail(LOG_LINES_SHOWN)
                );
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }
}

impl Drop for TestEnv {
    fn drop(&mut self) {
        // A test's verdict does not depend on tidying up.
        let _ = self.kubectl(&["delete", "namespace", &self.namespace, "--wait=false"]);
    }
}

/// Reads the object in a YAML file, for tests that need no cluster.
///
/// ```no_run
/// use k8s_openapi::api::core::v1::ConfigMap;
///
/// let settings: ConfigMap = opgen_testkit::sample("config/samples/settings.yaml")?;
/// # opgen_testkit::Result::Ok(())
/// ```
pub fn sample<K: Object>(file: &str) -> Result<K> {
    let text = std::fs::read_to_string(file).with_context(|| format!("cannot read {file}"))?;
    opgen_common::yaml::document(&text).with_context(|| format!("cannot decode {file}"))
}

/// A typed Kubernetes object.
pub trait Object: Resource<DynamicType = ()> + DeserializeOwned + Debug + 'static {}
impl<K: Resource<DynamicType = ()> + DeserializeOwned + Debug + 'static> Object for K {}
