//! What the test kit's stand-in kubelet does for volumes and load balancers, and what its etcd must do for watches.

use serde_json::{Value, json};

use crate::support::{local::Kubelet, *};

fn claim(name: &str, field: &str, value: &str) -> Value {
    let resources = json!({"requests": {"storage": "1Gi"}});
    let spec = json!({"accessModes": ["ReadWriteOnce"], "resources": resources, field: value});
    json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": name}, "spec": spec})
}

#[test]
fn claims_are_bound_whatever_they_name_and_load_balancers_get_an_address() {
    let cluster = Cluster::start(&[]);
    let (space, _kubelet) = (cluster.new_space(), Kubelet::start(&cluster.admin).unwrap());
    let wait_bound = |name: &str| {
        let bound = space.wait(&format!("pvc/{name}"), |it| {
            it["status"]["phase"] == "Bound"
        });
        bound["spec"]["volumeName"].clone()
    };
    space.apply(&claim("classy", "storageClassName", "absent"));
    space.apply(&claim("first", "volumeName", "disk"));
    wait_bound("classy");
    assert_eq!(wait_bound("first"), "disk");

    space.apply(&claim("second", "volumeName", "disk"));
    let spec = json!({"accessModes": ["ReadWriteOnce"], "capacity": {"storage": "1Gi"}, "hostPath": {"path": "/data"}});
    let volume = json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": "late"}, "spec": spec});
    space.create_all([claim("early", "volumeName", "late"), volume]);
    assert_eq!(wait_bound("early"), "late");
    assert_eq!(space.get("pv/late")["spec"]["hostPath"]["path"], "/data");

    space.run("create service clusterip inner --tcp=80");
    space.run("create service loadbalancer outer --tcp=80");
    let address = |it: &Value| it["status"]["loadBalancer"]["ingress"][0]["ip"].clone();
    space.wait("service/outer", |it| address(it) == "192.0.2.1");
    assert_eq!(address(&space.get("service/inner")), Value::Null);

    let waiting = space.get("pvc/second");
    assert_eq!(waiting["status"]["phase"], "Pending");
    assert_eq!(
        waiting["metadata"]["annotations"].get("opgen/provided-at"),
        None
    );
    space.run("delete pvc/first");
    assert_eq!(wait_bound("second"), "disk");
}

/// Clients such as Python's watch like this. With a silent etcd, the server ended that watch after three seconds.
#[test]
fn a_watch_that_names_no_version_stays_open() {
    let space = crate::CLUSTER.new_space();
    let watch = format!(
        "/api/v1/namespaces/{}/limitranges?watch=true&timeoutSeconds=6",
        space.name
    );
    // This takes etcd past the version at which the server's cache of that kind stands.
    space.run("create configmap unrelated");
    let started = std::time::Instant::now();
    assert_eq!(space.run(&format!("get --raw {watch}")).trim(), "");
    assert!(started.elapsed().as_secs() >= 6);
}
