//! Gives each instance's objects a label of its own, and narrows their selectors by it.

use std::collections::HashSet;

use serde_json::{Map, Value};

use super::{
    child::{Child, Piece},
    manifest::Place,
    names::{INSTANCE_LABEL, Names},
};
use crate::formats::json::{list, split_pointer, text};

pub struct Labels {
    /// The label that tells instances apart. `None` if a namespace has only one.
    pub instance_key: Option<String>,
    /// Every key and value of the input.
    pub all: HashSet<(String, String)>,
    of_pods: HashSet<(String, String)>,
    keys: HashSet<String>,
    home: String,
}

impl Labels {
    /// `group` is the new kind's.
    pub fn new(children: &[Child], group: &str, names: &Names) -> Self {
        let pods = children.iter().filter_map(|child| {
            Some(child.at(&format!("{}/metadata/labels", child.pod_template()?)))
        });
        let of_pods: HashSet<_> = pods.clone().flat_map(pairs).collect();
        let of_objects = children
            .iter()
            .flat_map(|child| pairs(child.at("/metadata/labels")));
        let all: HashSet<_> = of_objects.chain(of_pods.iter().cloned()).collect();
        // The usual label will not do if the input tells its own pods apart by it.
        let values = all.iter().filter(|(key, _)| key == INSTANCE_LABEL).count();
        let mut selects_by_it = false;
        for child in children {
            child.walk(|place, value| {
                let is_alone = value
                    .as_object()
                    .is_some_and(|fields| fields.len() == 1 && fields.contains_key(INSTANCE_LABEL));
                selects_by_it |= is_alone && place.key(0) != "labels";
            });
        }
        let is_taken = values > 1
            || (selects_by_it
                && pods
                    .into_iter()
                    .any(|labels| labels[INSTANCE_LABEL].is_null()));
        let key = if is_taken {
            format!("{group}/instance")
        } else {
            INSTANCE_LABEL.to_owned()
        };
        Self {
            instance_key: (!names.are_kept).then_some(key),
            home: names.home.clone(),
            keys: of_pods.iter().map(|entry| entry.0.clone()).collect(),
            all,
            of_pods,
        }
    }

    pub fn mark(&self, child: &mut Child) {
        let mut pointers = vec!["/metadata/labels".to_owned()];
        pointers.extend(
            child
                .pod_template()
                .map(|template| format!("{template}/metadata/labels")),
        );
        let mut texts = Vec::new();
        child.walk(|place, value| {
            if !value.is_object() {
                return;
            }
            let is_own = |key: &String| {
                value[key].is_string()
                    && self
                        .all
                        .contains(&(key.clone(), text(&value[key]).to_owned()))
            };
            if place.key(0) == "labels" && self.instance_key.as_ref().is_some_and(is_own) {
                pointers.push(place.pointer.clone());
            } else if place.keys == ["spec", "selector"]
                && child.is("", "Service ReplicationController")
            {
                pointers.extend(
                    self.selects(value, &self.of_pods)
                        .then(|| place.pointer.clone()),
                );
            } else if self.is_ours(child, place, value) {
                pointers.push(format!("{}/matchLabels", place.pointer));
            } else if value["key"].as_str() == self.instance_key.as_deref()
                && place.key(0) == "matchExpressions"
            {
                let values = list(&value["values"]).iter().enumerate();
                let own = values.filter(|(_, allowed)| {
                    self.all
                        .contains(&(text(&value["key"]).to_owned(), text(allowed).to_owned()))
                });
                texts.extend(own.map(|(index, _)| {
                    (
                        format!("{}/values/{index}", place.pointer),
                        vec![Piece::Instance],
                    )
                }));
            }
        });
        child.texts.extend(texts);
        for pointer in pointers {
            if self.instance_key.is_none() && !child.at(&pointer).is_object() {
                continue;
            }
            let Some(labels) = map_at(&mut child.manifest.json, &pointer) else {
                continue;
            };
            self.instance_key
                .iter()
                .for_each(|key| drop(labels.remove(key)));
            child.labels.insert(pointer);
        }
    }

    /// Whether it is a label selector for the instance's own objects.
    fn is_ours(&self, child: &Child, place: &Place, selector: &Value) -> bool {
        let key = place.key(0);
        let is_for_pods = match key {
            "selector" => {
                !child.is("", "PersistentVolumeClaim")
                    && !place.keys.contains(&"volumeClaimTemplates")
            }
            "podSelector" | "labelSelector" | "endpointSelector" => true,
            _ => false,
        };
        let is_selector = |fields: &Map<String, Value>| {
            fields
                .keys()
                .all(|key| key == "matchLabels" || key == "matchExpressions")
        };
        if !is_for_pods || !selector.as_object().is_some_and(is_selector) {
            return false;
        }
        let labels = &selector["matchLabels"];
        let expressions = list(&selector["matchExpressions"]);
        // A peer in other namespaces is somebody else, unless it says otherwise.
        let namespaces = &place.parent["namespaceSelector"];
        let is_at_home = namespaces["matchLabels"]["kubernetes.io/metadata.name"] == self.home;
        if namespaces.is_object() && !is_at_home && labels[INSTANCE_LABEL].is_null() {
            return false;
        }
        let known = if child.kind.is_custom {
            &self.all
        } else {
            &self.of_pods
        };
        if pairs(labels).next().is_some() {
            return self.selects(labels, known);
        }
        let is_met = |expression: &Value| {
            let mut values = list(&expression["values"])
                .iter()
                .map(|value| (text(&expression["key"]).to_owned(), text(value).to_owned()));
            expression["operator"] == "In" && values.any(|pair| known.contains(&pair))
        };
        // What applies to all pods would apply to those of other instances too.
        let is_subject = place.keys.len() == 2 && !child.kind.is_custom;
        is_subject || expressions.iter().any(is_met)
    }

    fn selects(&self, labels: &Value, known: &HashSet<(String, String)>) -> bool {
        // Pods may get other labels while they run, such as one for the leader.
        let is_possible =
            |pair: (String, String)| known.contains(&pair) || !self.keys.contains(&pair.0);
        let names_instance = |pair: (String, String)| {
            Some(&pair.0) == self.instance_key.as_ref() && known.contains(&pair)
        };
        pairs(labels).any(names_instance)
            || pairs(labels).any(|pair| known.contains(&pair)) && pairs(labels).all(is_possible)
    }
}

pub fn pairs(labels: &Value) -> impl Iterator<Item = (String, String)> + '_ {
    let entries = labels.as_object().into_iter().flatten();
    entries.map(|(key, value)| (key.clone(), text(value).to_owned()))
}

/// It makes the maps on the way that are missing.
fn map_at<'a>(root: &'a mut Value, pointer: &str) -> Option<&'a mut Map<String, Value>> {
    if root.pointer(pointer).is_none() {
        let (parent, key) = split_pointer(pointer)?;
        map_at(root, parent)?.insert(key, Map::new().into());
    }
    root.pointer_mut(pointer)?.as_object_mut()
}
