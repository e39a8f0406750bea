//! The objects that a frozen project's operator is given, and what it stores for them.

use serde_json::{Value, json};

use crate::support::{operators::custom, *};

/// It is too long for a label and unfit for a Service, so its children's names hold a hash.
const AWKWARD: &str = "24.hours-a-day-and-seven-days-a-week-in-every-season-of-every-single-year";
/// In the names of the objects that are deleted between the two operators, and of their children.
pub const LEAVING: &str = "leaving";

pub struct Owner {
    pub object: Value,
    /// Whether a reconcile has finished with it.
    pub is_settled: fn(&Value) -> bool,
    /// Those that the release gave it, in order.
    pub finalizers: &'static [&'static str],
    /// Whether its cleanup leaves a ConfigMap.
    pub leaves_receipt: bool,
}

impl Owner {
    fn new(object: Value, is_settled: fn(&Value) -> bool) -> Self {
        Self {
            object,
            is_settled,
            finalizers: &[],
            leaves_receipt: false,
        }
    }

    fn with_cleanup(self, finalizers: &'static [&'static str]) -> Self {
        Self {
            finalizers,
            leaves_receipt: true,
            ..self
        }
    }

    pub fn name(&self) -> &str {
        self.object["metadata"]["name"].as_str().unwrap()
    }

    pub fn is_leaving(&self) -> bool {
        self.name().contains(LEAVING)
    }

    /// As kubectl takes it.
    pub fn reference(&self) -> String {
        let kind = self.object["kind"].as_str().unwrap();
        match self.object["apiVersion"].as_str().unwrap().split_once('/') {
            Some((group, version)) => format!("{kind}.{version}.{group}/{}", self.name()),
            None => format!("{kind}/{}", self.name()),
        }
    }
}

pub fn owners_of(version: &str) -> Vec<Owner> {
    let shop = |name, replicas| custom("apps", "Shop", name, json!({"replicas": replicas}));
    let backup = |name| {
        let backup = custom("storage", "Backup", name, json!({"shop": "corner"}));
        Owner::new(backup, is_ready).with_cleanup(&["backups.storage.example.com/cleanup"])
    };
    let tenant = custom("tenancy", "Tenant", "acme", json!({"message": "Hello"}));
    let mut owners = vec![
        Owner::new(shop("corner", 2), is_ready),
        Owner::new(shop(AWKWARD, 0), is_ready),
        backup("nightly"),
        backup("nightly-leaving"),
        Owner {
            finalizers: &["tenancy.example.com/shops"],
            ..Owner::new(tenant, is_ready)
        },
    ];
    if version == "0.1.0" {
        owners.push(ingress("door"));
        return owners;
    }
    for (group, kind, name) in [("apps", "Kiosk", "station"), ("data", "Drill", "first")] {
        owners.push(Owner::new(custom(group, kind, name, json!({})), is_ready));
    }
    for suffix in ["", "-leaving"] {
        let door = ingress(&format!("door{suffix}"));
        owners.extend([
            door.with_cleanup(&["ingresses.networking.k8s.io/cleanup"]),
            database(&format!("main{suffix}")),
            voucher(&format!("gift{suffix}")),
            account(&format!("clerk{suffix}")),
        ]);
    }
    owners
}

fn ingress(name: &str) -> Owner {
    let backend = json!({"service": {"name": "corner-service", "port": {"number": 80}}});
    let ingress = json!({
        "apiVersion": "networking.k8s.io/v1",
        "kind": "Ingress",
        "metadata": {"name": name},
        "spec": {"defaultBackend": backend},
    });
    Owner::new(ingress, |ingress| {
        ingress["status"]["loadBalancer"]["ingress"].is_array()
    })
}

fn database(name: &str) -> Owner {
    let pod_template = json!({"spec": {"nodeSelector": {"disk": "ssd"}}});
    let spec = json!({"version": "7", "podTemplate": pod_template});
    Owner::new(custom("data", "Database", name, spec), is_ready).with_cleanup(&[
        "databases.data.example.com/cleanup",
        "managed.opgen/released-operator",
    ])
}

fn voucher(name: &str) -> Owner {
    let voucher = json!({
        "apiVersion": "billing.example.org/v1",
        "kind": "Voucher",
        "metadata": {"name": name},
        "spec": {"uses": 3},
    });
    Owner::new(voucher, has_finalizer).with_cleanup(&["vouchers.billing.example.org/cleanup"])
}

fn account(name: &str) -> Owner {
    let metadata = json!({"name": name, "labels": {"example.com/staff": "true"}});
    let account = json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata});
    Owner::new(account, has_finalizer).with_cleanup(&["serviceaccounts/cleanup"])
}

fn is_ready(object: &Value) -> bool {
    condition(object, "Ready")["status"] == "True"
}

fn has_finalizer(object: &Value) -> bool {
    object["metadata"]["finalizers"].is_array()
}
