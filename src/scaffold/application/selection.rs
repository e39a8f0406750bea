//! Decides which objects become children, and says why the others do not.

use std::collections::{HashMap, HashSet};

use super::{
    child::{Child, Hook},
    cleaning,
    labels::pairs,
    manifest::{Manifest, RBAC},
    report::{Report, Topic},
};
use crate::formats::json::{list, text};

const ADMISSION: &str = "admissionregistration.k8s.io";

/// The namespace that the input is for: that of most workloads, or else of most objects.
pub fn home_of(manifests: &[Manifest]) -> String {
    let unplaced = manifests
        .iter()
        .filter(|manifest| manifest.namespace.is_none());
    let unplaced =
        Vec::from_iter(unplaced.filter_map(|manifest| Some(manifest.at(manifest.pod_template()?))));
    let labels = HashSet::<_>::from_iter(
        unplaced
            .iter()
            .flat_map(|template| pairs(&template["metadata"]["labels"])),
    );
    let accounts = HashSet::<_>::from_iter(
        unplaced
            .iter()
            .map(|template| text(&template["spec"]["serviceAccountName"])),
    );
    // A chart may name the namespace in some templates only. These must be where their pods are.
    let is_with_unplaced = |manifest: &Manifest| {
        let selector = Vec::from_iter(pairs(manifest.at("/spec/selector")));
        (manifest.is("", "ServiceAccount") && accounts.contains(manifest.name.as_str()))
            || (manifest.is("", "Service")
                && !selector.is_empty()
                && selector.iter().all(|pair| labels.contains(pair)))
    };
    let mut counts: HashMap<&str, (bool, usize, usize)> = HashMap::new();
    for manifest in manifests {
        if let Some(namespace) = &manifest.namespace {
            let (has_unplaced, workloads, objects) = counts.entry(namespace).or_default();
            *has_unplaced |= is_with_unplaced(manifest);
            *workloads += usize::from(manifest.pod_template().is_some());
            *objects += 1;
        }
    }
    counts.retain(|name, (has_unplaced, workloads, _)| {
        *has_unplaced
            || unplaced.is_empty()
            || (*workloads >= unplaced.len() && *name != "kube-system")
    });
    let commonest = counts
        .into_iter()
        .max_by_key(|(name, count)| (*count, *name));
    commonest.map_or("default", |(name, _)| name).to_owned()
}

/// The CRDs, and the objects that can be children if there are types for them.
pub fn candidates(manifests: Vec<Manifest>, report: &mut Report) -> (Vec<Manifest>, Vec<Manifest>) {
    let claims_of_sets = claims_of_stateful_sets(&manifests);
    let is_candidate = |manifest: &Manifest| {
        let stem = manifest
            .name
            .trim_end_matches(|character: char| character.is_ascii_digit());
        let (topic, why) = if manifest.is("apiextensions.k8s.io", "CustomResourceDefinition")
            || manifest.is("", "Namespace PersistentVolume")
        {
            (
                Topic::Prerequisites,
                "deleting it with one instance would destroy what it holds".to_owned(),
            )
        } else if manifest.is("apiregistration.k8s.io", "APIService")
            || manifest.is("storage.k8s.io", "CSIDriver")
        {
            (
                Topic::Prerequisites,
                "a cluster has only one of that name".to_owned(),
            )
        } else if manifest.is(RBAC, "ClusterRole") && manifest.json["aggregationRule"].is_object() {
            (
                Topic::Prerequisites,
                "only who holds every permission may create an aggregated role".to_owned(),
            )
        } else if manifest.is("", "ServiceAccount")
            && manifest.name == "default"
            && has_settings(manifest)
        {
            (
                Topic::Prerequisites,
                "all of a namespace shares it, so give it these settings there".to_owned(),
            )
        } else if let Some(maker) = cleaning::maker_of(manifest) {
            (Topic::LeftOut, format!("{maker} makes it"))
        } else if manifest.is("", "PersistentVolumeClaim")
            && manifest.at("/metadata/uid").is_string()
            && claims_of_sets.contains(stem)
        {
            (Topic::LeftOut, "its StatefulSet makes it".to_owned())
        } else if let (Some(events), None) = (hook_events(manifest), hook_of(manifest)) {
            (
                Topic::LeftOut,
                format!("it is a hook for {}", events.escape_debug()),
            )
        } else {
            return true;
        };
        report.add(topic, format!("{manifest}: {why}"));
        false
    };
    let (candidates, mut others): (Vec<_>, Vec<_>) = manifests.into_iter().partition(is_candidate);
    others.retain(|manifest| manifest.kind == "CustomResourceDefinition");
    (others, candidates)
}

fn has_settings(account: &Manifest) -> bool {
    ["/imagePullSecrets", "/automountServiceAccountToken"]
        .iter()
        .any(|pointer| !account.at(pointer).is_null())
}

fn is_default_class(child: &Child) -> bool {
    let mut annotations = pairs(child.at("/metadata/annotations"));
    child.json["globalDefault"] == true
        || annotations.any(|(key, value)| key.ends_with("/is-default-class") && value == "true")
}

fn claims_of_stateful_sets(manifests: &[Manifest]) -> HashSet<String> {
    let sets = manifests
        .iter()
        .filter(|manifest| manifest.is("apps", "StatefulSet"));
    let stems = sets.flat_map(|set| {
        let templates = list(set.at("/spec/volumeClaimTemplates")).iter();
        templates.map(|template| format!("{}-{}-", text(&template["metadata"]["name"]), set.name))
    });
    stems.collect()
}

fn hook_events(manifest: &Manifest) -> Option<&str> {
    manifest
        .annotation("helm.sh/hook")
        .or(manifest.annotation("argocd.argoproj.io/hook"))
}

/// `None` too for one that a new install does not run.
fn hook_of(manifest: &Manifest) -> Option<Hook> {
    let weight = manifest
        .annotation("helm.sh/hook-weight")
        .or(manifest.annotation("argocd.argoproj.io/sync-wave"));
    let weight = weight
        .and_then(|weight| weight.trim().parse().ok())
        .unwrap_or(0);
    let hooks = hook_events(manifest)?
        .split(',')
        .filter_map(|event| match event.trim() {
            "pre-install" | "PreSync" => Some(Hook::Before(weight)),
            "post-install" | "Sync" | "PostSync" => Some(Hook::After(weight)),
            _ => None,
        });
    hooks.min()
}

/// Notes how `child` is to be applied, and returns whether it may be.
pub fn admit(child: &mut Child, home: &str, has_cluster_access: bool, report: &mut Report) -> bool {
    let namespace = child
        .namespace
        .clone()
        .filter(|namespace| namespace != home && child.kind.is_namespaced);
    let reach = match &namespace {
        Some(namespace) => Some(format!(" in the namespace {}", namespace.escape_debug())),
        None if child.is(RBAC, "RoleBinding") && child.json["roleRef"]["kind"] == "ClusterRole" => {
            Some(", which binds a ClusterRole".to_owned())
        }
        None if child.is(RBAC, "ClusterRole ClusterRoleBinding") || child.group == ADMISSION => {
            Some(String::new())
        }
        None if is_default_class(child) => Some(", which is the cluster's default".to_owned()),
        None => None,
    };
    if let Some(reach) = reach {
        let topic = if has_cluster_access {
            Topic::ClusterAccess
        } else {
            Topic::NeedsClusterAccess
        };
        report.add(topic, format!("{}{reach}", child.manifest));
        if !has_cluster_access {
            return false;
        }
    }
    child.fixed_namespace = namespace;
    child.hook = hook_of(child);
    child.is_kept = child.annotation("helm.sh/resource-policy") == Some("keep") && !child.is_job();
    let how = match (child.is_job(), child.hook) {
        (true, Some(Hook::Before(_))) => "this hook runs once, and the workloads wait for it",
        (true, Some(Hook::After(_))) => "this hook runs once, after the rest is applied",
        (true, None) => "it runs once",
        (false, Some(_)) => "this hook is now an ordinary child",
        (false, None) if child.is_kept => "it outlives the instance, as its resource policy asks",
        (false, None) if child.is("", "LimitRange ResourceQuota") => {
            "it binds the whole namespace, other instances too"
        }
        (false, None) => return true,
    };
    report.add(Topic::Lifecycle, format!("{}: {how}", child.manifest));
    true
}

pub fn mark_scaled(children: &mut [Child], report: &mut Report) {
    let scalers = children.iter().filter(|child| {
        child.is("autoscaling", "HorizontalPodAutoscaler") || child.is("keda.sh", "ScaledObject")
    });
    let targets = scalers.map(|scaler| {
        let target = scaler.at("/spec/scaleTargetRef");
        (
            target["kind"].as_str().unwrap_or("Deployment").to_owned(),
            text(&target["name"]).to_owned(),
        )
    });
    let targets: HashSet<_> = targets.collect();
    for child in children {
        child.is_scaled = targets.contains(&(child.manifest.kind.clone(), child.name.clone()));
        if child.is_scaled {
            report.add(
                Topic::Lifecycle,
                format!(
                    "{}: its autoscaler keeps `replicas`, so that is no field",
                    child.manifest
                ),
            );
        }
    }
}

/// Lists the values that only one instance in a cluster can have, unless they are fields.
pub fn report_unique_values(child: &Child, report: &mut Report) {
    child.walk(|place, value| {
        let is_unique = match place.key(0) {
            "nodePort" | "hostPort" => value != 0,
            "clusterIP" | "loadBalancerIP" | "volumeName" => {
                place.key(1) == "spec" && !["", "None"].contains(&text(value))
            }
            "host" => child.manifest.kind == "Ingress",
            "hostNetwork" => value == true,
            _ => false,
        };
        if is_unique
            && !child.kind.is_custom
            && place.key(1) != "data"
            && !child.fields.contains_key(&place.pointer)
        {
            let cure = if value == true {
                ": their pods need different nodes"
            } else {
                ""
            };
            report.add(Topic::Unique, child.place(&place.pointer) + cure);
        }
    });
}
