//! Makes the fields that name an object or a namespace follow the instance.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{
    child::{Child, Piece},
    manifest::{Place, RBAC},
    names::Names,
    report::{Report, Topic},
};
use crate::formats::json::{list, text};

/// How a key ends, or the key above a `name`, and the kind that it then names.
const KEYS: [(&str, &str); 12] = [
    ("claim", "PersistentVolumeClaim"),
    ("configmap", "ConfigMap"),
    ("ingressclass", "IngressClass"),
    ("priorityclass", "PriorityClass"),
    ("runtimeclass", "RuntimeClass"),
    ("secret", "Secret"),
    ("serviceaccount", "ServiceAccount"),
    ("service", "Service"),
    ("storageclass", "StorageClass"),
    ("backend", "Service"),
    ("parent", "Gateway"),
    ("issuer", "Issuer"),
];

const POD_NAME: &str = "statefulset.kubernetes.io/pod-name";

/// Kinds and names.
#[derive(Default)]
pub struct Referenced {
    pub found: BTreeSet<(String, String)>,
    /// Those that the input lacks, and cannot do without.
    pub missing: BTreeSet<(String, String)>,
}

impl Referenced {
    pub fn report(&self, children: &[Child], names: &Names, report: &mut Report) {
        for (kind, name) in &self.missing {
            let line = format!(
                "{kind}/{}: the input names it, so each namespace needs one",
                name.escape_debug()
            );
            report.add(Topic::Prerequisites, line);
        }
        for child in children
            .iter()
            .filter(|child| child.is("", "ConfigMap Secret Service") && !names.are_kept)
        {
            // A chart's application cannot count on a name that starts with the release's.
            let may_be_built_in = names.without_release(&child.name).is_none();
            let is_entrance = ["LoadBalancer", "NodePort"].contains(&text(child.at("/spec/type")));
            if may_be_built_in
                && !is_entrance
                && !self
                    .found
                    .contains(&(child.manifest.kind.clone(), child.name.clone()))
            {
                report.add(Topic::Unmentioned, &child.manifest);
            }
        }
    }
}

pub fn follow(child: &mut Child, names: &Names, referenced: &mut Referenced, report: &mut Report) {
    let mut texts = Vec::new();
    let mut config_maps = BTreeSet::new();
    let is_data = child.is("", "ConfigMap Secret");
    child.walk(|place, value| {
        let Some(name) = value.as_str().filter(|name| !name.is_empty()) else {
            return;
        };
        if is_data && place.keys[0] != "metadata" {
            return;
        }
        let piece = if place.keys == ["metadata", "name"] {
            Some(names.own(name, child.is_outside()))
        } else if is_home(place, name, names) {
            Some(Piece::Namespace)
        } else if place.key(0) == POD_NAME {
            texts.extend(pod_name(name, names).map(|pieces| (place.pointer.clone(), pieces)));
            None
        } else if let Some(pieces) =
            claim_of_pod(name, names).filter(|_| place.key(0) == "claimName")
        {
            texts.push((place.pointer.clone(), pieces));
            None
        } else if place.key(0).ends_with("job-name") && names.has("Job", name) {
            // The name of a Job that runs once ends in a hash.
            report.add(
                Topic::Uncertain,
                format!("{}: {name}", child.place(&place.pointer)),
            );
            None
        } else if let Some(kind) = kind_named(child, place, name, names) {
            let identity = (kind.to_owned(), name.to_owned());
            let namespace = place.parent["namespace"].as_str().unwrap_or(&names.home);
            let is_here = namespace == names.home || names.is_outside(kind, name);
            let is_made_by_pods =
                ["", "Secret", "ConfigMap"].contains(&kind) && names.is_derived(name);
            let piece = names
                .of(kind, name)
                .or(is_made_by_pods.then(|| names.own(name, false)));
            let piece = piece.filter(|_| is_here);
            if piece.is_some() {
                config_maps.extend((kind == "ConfigMap").then(|| name.to_owned()));
                referenced.found.insert(identity);
            } else if is_here && !names.are_kept && names.may_be_derived(name) {
                report.add(
                    Topic::Uncertain,
                    format!("{}: {}", child.place(&place.pointer), name.escape_debug()),
                );
            } else if is_here && is_needed(place, kind, name) {
                referenced.missing.insert(identity);
            }
            piece
        } else {
            None
        };
        texts.extend(piece.map(|piece| (place.pointer.clone(), vec![piece])));
    });
    child.texts.extend(texts);
    child.config_maps = config_maps;
}

/// A ClusterRoleBinding cannot leave a ServiceAccount's namespace out, though kustomize's input may.
pub fn complete_subjects(child: &mut Child, home: &str) {
    let is_needed = child.is(RBAC, "ClusterRoleBinding") || child.fixed_namespace.is_some();
    let subjects = child
        .manifest
        .json
        .get_mut("subjects")
        .and_then(Value::as_array_mut);
    for subject in subjects.filter(|_| is_needed).into_iter().flatten() {
        if subject["kind"] == "ServiceAccount" && text(&subject["namespace"]).is_empty() {
            subject["namespace"] = home.into();
        }
    }
}

fn pod_name(name: &str, names: &Names) -> Option<Vec<Piece>> {
    let (set, ordinal) = name.rsplit_once('-')?;
    Some(vec![
        names.of("StatefulSet", set)?,
        Piece::Literal(format!("-{ordinal}")),
    ])
}

/// A StatefulSet calls a pod's claim `<template>-<pod>`.
fn claim_of_pod(name: &str, names: &Names) -> Option<Vec<Piece>> {
    if name.len() > 253
        || !name.ends_with(|character: char| character.is_ascii_digit())
        || names.has("PersistentVolumeClaim", name)
    {
        return None;
    }
    name.match_indices('-').find_map(|(end, _)| {
        let (template, pod) = name.split_at(end + 1);
        Some(
            [
                vec![Piece::Literal(template.to_owned())],
                pod_name(pod, names)?,
            ]
            .concat(),
        )
    })
}

fn is_home(place: &Place, value: &str, names: &Names) -> bool {
    const NAME_LABEL: &str = "kubernetes.io/metadata.name";
    value == names.home
        && ["namespace", "namespaces", "matchNames", NAME_LABEL].contains(&place.key(0))
        && place.key(1) != "labels"
}

/// An empty one for a name in a role's rule of which no child is the resource.
fn kind_named<'a>(
    child: &'a Child,
    place: &Place<'a>,
    name: &str,
    names: &'a Names,
) -> Option<&'a str> {
    let key = place.key(0);
    if key == "resourceNames" && child.group == RBAC {
        let rule = child.at(place.pointer.rsplit_once("/resourceNames")?.0);
        let mut resources = list(&rule["resources"])
            .iter()
            .filter_map(|resource| text(resource).split('/').next());
        return Some(
            resources
                .find_map(|resource| names.kind_serving(resource, name))
                .unwrap_or_default(),
        );
    }
    if ["labels", "matchLabels", "selector", "nodeSelector"].contains(&place.key(1)) {
        return None;
    }
    let stem = match key {
        "name" if place.parent["kind"].is_string() => return place.parent["kind"].as_str(),
        "name" => place.key(1),
        "subdomain" => "service",
        "policyName" => return Some("ValidatingAdmissionPolicy"),
        "serviceAccount" | "kubernetes.io/service-account.name" => "serviceAccount",
        "kubernetes.io/ingress.class" => "ingressClass",
        _ if place.key(1) == "annotations" => key.ends_with("-secret").then_some("secret")?,
        _ => key.strip_suffix("Name")?,
    };
    let stem = ["s", "Ref", "Key"].iter().fold(stem, |stem, end| {
        stem.strip_suffix(end)
            .filter(|_| !stem.ends_with("ss"))
            .unwrap_or(stem)
    });
    let stem = stem.to_lowercase();
    let known = KEYS
        .iter()
        .find(|(end, _)| stem.ends_with(end))
        .map(|(_, kind)| *kind);
    let kinds = names
        .kinds_of(name)
        .into_iter()
        .filter(|_| child.kind.is_custom);
    let sibling = kinds
        .filter(|kind| stem.ends_with(&kind.to_lowercase()))
        .max();
    // Custom kinds select a key of a Secret under any name, such as `password`.
    known.or(sibling).or(
        (key == "name" && place.parent["key"].is_string() && child.kind.is_custom)
            .then_some("Secret"),
    )
}

fn is_needed(place: &Place, kind: &str, name: &str) -> bool {
    let kinds = [
        "ConfigMap",
        "PersistentVolumeClaim",
        "Secret",
        "ServiceAccount",
        "Role",
    ];
    kinds.contains(&kind)
        && place.parent["optional"] != true
        && place.key(0) != "resourceNames"
        && !["default", "kube-root-ca.crt"].contains(&name)
}
