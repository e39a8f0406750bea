use std::{
    any::{Any, TypeId},
    collections::HashMap,
    process::ExitCode,
    sync::Arc,
};

use futures::future::BoxFuture;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::{Client, CustomResourceExt};
use schemars::{JsonSchema, Schema, SchemaGenerator};

use crate::{Controller, KubeObject, Result, Rule, Webhook, controller::Spec, kind::Kind, manager};

pub(crate) type States = HashMap<TypeId, Arc<dyn Any + Send + Sync>>;
pub(crate) type Task = Box<dyn Fn(Client) -> BoxFuture<'static, Result<()>> + Send + Sync>;

/// Everything that one operator serves. `opgen gen` derives the manifests from it.
#[must_use]
pub struct Operator {
    pub(crate) name: &'static str,
    pub(crate) version: &'static str,
    pub(crate) source_dir: Option<&'static str>,
    pub(crate) crds: Vec<Crd>,
    pub(crate) controllers: Vec<Spec>,
    pub(crate) webhooks: Vec<Webhook>,
    pub(crate) states: States,
    pub(crate) tasks: Vec<Task>,
    pub(crate) rules: Vec<Rule>,
}

pub(crate) struct Crd {
    pub kind: Kind,
    pub type_name: &'static str,
    pub build: fn() -> CustomResourceDefinition,
    pub schema: fn(&mut SchemaGenerator) -> Schema,
}

impl Operator {
    /// `name` is the field manager of every write and the `app.kubernetes.io/managed-by` label of
    /// every child, so keep it for as long as those objects live.
    pub fn new(name: &'static str) -> Self {
        Self {
            name,
            version: "unknown",
            source_dir: None,
            crds: Vec::new(),
            controllers: Vec::new(),
            webhooks: Vec::new(),
            states: States::new(),
            tasks: Vec::new(),
            rules: Vec::new(),
        }
    }

    /// Sets what `--version` prints.
    pub fn version(mut self, version: &'static str) -> Self {
        self.version = version;
        self
    }

    /// Records where this was built. In a shared target folder cargo can mistake two projects of
    /// one name for each other, and `opgen gen` uses this to notice.
    pub fn source_dir(mut self, folder: &'static str) -> Self {
        self.source_dir = Some(folder);
        self
    }

    /// Ships the CRD of `K`, and lets the runtime write its status.
    pub fn crd<K: KubeObject + CustomResourceExt + JsonSchema>(mut self) -> Self {
        self.crds.push(Crd {
            kind: Kind::of::<K>(),
            type_name: std::any::type_name::<K>(),
            build: K::crd,
            schema: K::json_schema,
        });
        self
    }

    /// Runs a controller. A kind can have only one.
    pub fn controller<K>(mut self, controller: Controller<K>) -> Self {
        self.controllers.push(controller.spec);
        self
    }

    /// Serves a webhook, unless `ENABLE_WEBHOOKS` is `false`.
    pub fn webhook(mut self, webhook: Webhook) -> Self {
        self.webhooks.push(webhook);
        self
    }

    /// Shares `value` with every reconciler that takes [`State<T>`](crate::State).
    pub fn state<T: Send + Sync + 'static>(mut self, value: T) -> Self {
        self.states.insert(TypeId::of::<T>(), Arc::new(value));
        self
    }

    /// Starts `task` whenever this replica becomes the leader, and drops it when that ends. A task
    /// that fails or panics is logged and started again; one that returns `Ok` is finished.
    pub fn leader_task<Work>(
        mut self,
        task: impl Fn(Client) -> Work + Send + Sync + 'static,
    ) -> Self
    where
        Work: Future<Output = Result<()>> + Send + 'static,
    {
        let task: Task = Box::new(move |client| Box::pin(task(client)));
        self.tasks.push(task);
        self
    }

    /// Adds a permission for a [`leader_task`](Self::leader_task).
    pub fn rule(mut self, rule: Rule) -> Self {
        self.rules.push(rule);
        self
    }

    /// Reads the command line and runs until SIGTERM or Ctrl-C.
    pub fn run(self) -> impl Future<Output = ExitCode> {
        manager::main(self)
    }
}
