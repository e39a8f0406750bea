//! The kinds that are compared, and random edits of their specs.

use fastrand::Rng;
use serde_json::{Value, json};

pub struct Subject {
    pub(crate) group: &'static str,
    pub(crate) plural: &'static str,
    pub(crate) sample: &'static str,
    /// As kubectl takes them: the kinds that are reconciled, and those of the children.
    pub(crate) owners: &'static str,
    pub(crate) children: &'static str,
    pub(crate) edit: fn(&mut Rng, &mut Value),
}

pub const MYAPP_EDITS: Subject = Subject {
    group: "apps.example.com",
    plural: "myapps",
    sample: "config/samples/apps_v1_myapp.yaml",
    owners: "myapps",
    children: "deployments,services",
    edit: |random, spec| {
        for _ in 0..random.usize(1..3) {
            let patch = match random.u8(..4) {
                0 => json!({"replicas": random.u8(..4)}),
                1 => json!({"image": format!("nginx:1.{}", random.u8(20..28))}),
                2 => json!({"port": random.u16(80..84)}),
                _ => {
                    json!({"appName": one_of(random, [json!("shop"), json!("blog"), Value::Null])})
                }
            };
            json_patch::merge(spec, &patch);
        }
    },
};

pub const DATABASE_EDITS: Subject = Subject {
    group: "db.example.com",
    plural: "clusters",
    sample: "config/samples/db_v1_cluster.yaml",
    owners: "clusters,components",
    children: "components,statefulsets",
    edit: |random, spec| {
        let components = spec["components"].as_array_mut().unwrap();
        let index = random.usize(..components.len());
        let component = &mut components[index];
        match random.u8(..7) {
            // A volume cannot shrink, so this fails.
            _ if component["volumes"][0]["size"] == "7Gi" && random.bool() => {
                component["volumes"][0]["size"] = "1Gi".into();
            }
            0 => component["replicas"] = random.u8(..4).into(),
            1 => component["cpu"] = one_of(random, ["250m", "500m", "0.5", "1"]).into(),
            2 => component["memory"] = one_of(random, ["256Mi", "512Mi", "0.5Gi"]).into(),
            3 => component["prerequisite"] = (component["prerequisite"] != true).into(),
            // A first volume replaces the StatefulSet.
            4 => component["volumes"] = json!([{"name": "data", "size": "7Gi"}]),
            5 if components.len() > 2 => drop(components.remove(index)),
            _ => {
                let name = format!("extra{}", random.u32(..));
                components.insert(
                    index,
                    json!({"name": name, "replicas": 1, "cpu": "100m", "memory": "64Mi"}),
                );
            }
        }
    },
};

pub const WEB_CLUSTER_EDITS: Subject = Subject {
    group: "platform.example.com",
    plural: "webclusters",
    sample: "config/samples/platform_v1_webcluster.yaml",
    owners: "webclusters",
    children: "configmaps,services,poddisruptionbudgets,servicemonitors,jobs,statefulsets",
    edit: |random, spec| {
        let size: u8 = spec["storage"]["size"]
            .as_str()
            .unwrap()
            .trim_end_matches("Gi")
            .parse()
            .unwrap();
        let patch = match random.u8(..8) {
            0 => json!({"replicas": random.u8(1..4)}),
            1 => json!({"version": format!("1.{}", random.u8(20..28))}),
            2 => json!({"config": format!("gzip on;\nexpires {}h;\n", random.u8(..))}),
            3 => json!({"autoscaled": spec["autoscaled"] != true}),
            4 => json!({"storage": {"size": format!("{}Gi", size + 1)}}),
            5 if size > 1 => json!({"storage": {"size": "1Gi"}}),
            6 => {
                json!({"podTemplate": {"metadata": {"annotations": {"team": random.u8(..).to_string()}}}})
            }
            _ => json!({"podTemplate": null}),
        };
        json_patch::merge(spec, &patch);
    },
};

fn one_of<T, const N: usize>(random: &mut Rng, choices: [T; N]) -> T {
    random.choice(choices).unwrap()
}
