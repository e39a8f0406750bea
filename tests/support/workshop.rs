//! The operator that has a controller for each capability, and the role that `gen` gives each.

use std::{
    collections::BTreeMap,
    path::PathBuf,
    sync::{LazyLock, Mutex},
};

use serde_json::{Value, json};

use super::{
    Account, Outcome, Project, Running, Space,
    behind::SPEED,
    items,
    local::{ScratchDir, faults::FaultProxy},
    operators::{Built, custom},
    yaml_documents,
};

/// Its manifests are those of the controller with limits.
pub static WORKSHOP: LazyLock<Built> = LazyLock::new(|| Built::new(project("workshop-operator")));

fn project(name: &str) -> Project {
    let project = Project::init(name, "");
    project.overlay("workshop");
    project.replace("Cargo.toml", "[\"mimalloc\"]", "[\"exec\", \"mimalloc\"]");
    project
}

/// The rules of `config/rbac/role.yaml` when the operator has only that controller.
pub fn role_of(controller: &str) -> Vec<Value> {
    // A copy, as other tests read the manifests of the original.
    static COPY: LazyLock<Mutex<(Project, BTreeMap<String, String>)>> =
        LazyLock::new(|| Mutex::new((project("workshop-roles"), BTreeMap::new())));
    let (project, roles) = &mut *COPY.lock().unwrap();
    let role = roles.entry(controller.to_owned()).or_insert_with(|| {
        let _ = std::fs::remove_file(project.root.join(".opgen/fingerprint"));
        let mut command = project.command(crate::opgen_executable());
        Outcome::of(
            command
                .args(["gen", "--retire-finalizers=Task"])
                .env("CONTROLLER", controller),
        )
        .ok();
        project.read("config/rbac/role.yaml")
    });
    items(&yaml_documents(role)[0]["rules"]).to_vec()
}

/// One of its controllers, running under its own role.
pub struct Bench {
    pub space: Space,
    pub account: Account,
    pub operator: Running,
    controller: &'static str,
    scratch: ScratchDir,
}

impl Bench {
    pub fn start(space: Space, controller: &'static str) -> Self {
        let watched = space.name.clone();
        Self::watching(space, controller, &[&watched])
    }

    /// Rules for IngressClasses, its only cluster-scoped kind, go into a ClusterRole.
    pub fn watching(space: Space, controller: &'static str, namespaces: &[&str]) -> Self {
        let account = Account::powerless(&WORKSHOP, &space);
        let (cluster_wide, namespaced): (Vec<_>, Vec<_>) = (role_of(controller).into_iter())
            .partition(|it| it["resources"][0] == "ingressclasses");
        let grant = |namespace, rules| {
            space
                .kubectl
                .grant(&account.name, namespace, rules)
                .unwrap()
        };
        namespaces
            .iter()
            .for_each(|it| grant(Some(*it), &namespaced));
        if !cluster_wide.is_empty() {
            grant(None, &cluster_wide);
        }
        Self {
            operator: launch(&account, controller, &namespaces.join(",")),
            scratch: ScratchDir::new().unwrap(),
            space,
            account,
            controller,
        }
    }

    /// Behind the fault proxy, with shortened timers. It may not be ready yet.
    pub fn behind<T>(
        space: Space,
        controller: &'static str,
        first: impl FnOnce(&FaultProxy) -> T,
    ) -> (Self, FaultProxy, T) {
        let account = Account::powerless(&WORKSHOP, &space);
        space
            .kubectl
            .grant(&account.name, Some(&space.name), &role_of(controller))
            .unwrap();
        let proxy = FaultProxy::start(&account.kubectl).unwrap();
        let (prepared, variables) = (
            first(&proxy),
            [("CONTROLLER", controller), ("OPGEN_TIMER_SPEED", SPEED)],
        );
        let bench = Self {
            operator: account.launch_as(proxy.account(), &space.name, "", &variables),
            scratch: ScratchDir::new().unwrap(),
            space,
            account,
            controller,
        };
        (bench, proxy, prepared)
    }

    pub fn kill(&self) {
        self.operator.signal("KILL");
    }

    pub fn restart(&mut self) {
        self.kill();
        self.operator = launch(&self.account, self.controller, &self.space.name);
    }

    /// Creates the Task, or replaces its spec.
    pub fn ask(&self, name: &str, spec: Value) {
        self.space.apply(&task(name, spec));
    }

    /// Returns once its reconciler has read its inputs, and waits for [`Self::open_gate`].
    pub fn ask_and_hold(&self, name: &str, mut spec: Value) {
        spec["gate"] = json!(self.gate());
        self.hold_after(|| self.ask(name, spec));
    }

    /// Returns once `action` has brought one more reconcile to the gate.
    pub fn hold_after(&self, action: impl FnOnce()) {
        let arrivals = || self.operator.log().matches("at the gate").count();
        let before = arrivals();
        action();
        super::until(arrivals, |it| *it > before);
    }

    pub fn open_gate(&self) {
        std::fs::write(self.gate(), "").unwrap();
    }

    pub fn gate(&self) -> PathBuf {
        self.scratch.path().join("gate")
    }

    #[track_caller]
    pub fn wait_seen(&self, name: &str, seen: &str) -> Value {
        wait_seen(&self.space, name, seen)
    }

    /// How often the Task's reconciler has been called.
    pub fn runs(&self, name: &str) -> usize {
        let line = format!("running {name}");
        self.operator
            .log()
            .lines()
            .filter(|it| it.ends_with(&line))
            .count()
    }

    /// Its writes to resources whose name starts with `resource`, once it has no work left.
    pub fn writes_to(&self, resource: &str) -> Vec<String> {
        let mut writes = self.account.settled_writes();
        writes.retain(|it| it.split(' ').nth(1).unwrap().starts_with(resource));
        writes
    }

    /// One more reconcile of the Task writes nothing.
    #[track_caller]
    pub fn assert_settled(&self, name: &str) {
        let before = self.account.settled_writes();
        let poke = || {
            self.space.run(&format!(
                "annotate --overwrite task/{name} at={}",
                self.runs(name)
            ))
        };
        assert_eq!(self.account.writes_after(poke), before);
    }
}

fn launch(account: &Account, controller: &str, watched: &str) -> Running {
    let operator = account.launch_with(watched, "", &[("CONTROLLER", controller)]);
    operator.wait_until_ready();
    operator
}

pub fn task(name: &str, spec: Value) -> Value {
    custom("workshop", "Task", name, spec)
}

#[track_caller]
pub fn wait_seen(space: &Space, name: &str, seen: &str) -> Value {
    space.wait(&format!("task/{name}"), |it| {
        it["status"]["seen"] == seen
            && it["status"]["observedGeneration"] == it["metadata"]["generation"]
    })
}

pub fn secret(name: &str, value: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": {"key": value}})
}

pub fn pod(name: &str) -> Value {
    let container = json!({"name": "main", "image": "localhost/pause:1"});
    let metadata = json!({"name": name, "labels": {"app": name}});
    let spec = json!({"containers": [container], "terminationGracePeriodSeconds": 1});
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
}

/// A storage class that is named after the namespace, and `count` volumes of it.
pub fn provide_storage(space: &Space, count: usize, can_grow: bool) {
    let name = &space.name;
    space.apply(&json!({
        "apiVersion": "storage.k8s.io/v1",
        "kind": "StorageClass",
        "metadata": {"name": name},
        "provisioner": "kubernetes.io/no-provisioner",
        "allowVolumeExpansion": can_grow,
    }));
    for index in 0..count {
        let spec = json!({
            "storageClassName": name,
            "accessModes": ["ReadWriteOnce"],
            "capacity": {"storage": "1Gi"},
            "hostPath": {"path": "/tmp"},
        });
        let metadata = json!({"name": format!("{name}-{index}")});
        space.apply(&json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": metadata, "spec": spec}));
    }
}

pub fn uid(object: &Value) -> String {
    object["metadata"]["uid"].as_str().unwrap().to_owned()
}
