//! The children that some objects get, with no cluster.

use std::{collections::BTreeSet, sync::Arc};

use opgen_common::stored::{CONFIG_HASH, OWNER, OWNER_UID};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    changes::without_empty_annotations,
    masking::Mask,
    problem::{Problem, ProblemType},
    sandbox::{Sandbox, journal::Id, offline::Offline},
    settle::Settling,
    stand_in::{StandIn, version_in},
};
use crate::{
    engine::Served,
    model::{error::Result, kind::Kind, object::Object},
};

/// It fits where a name or a label's value has to.
const MASK: &str = "redacted";

/// From `opgen render`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct RenderRequest {
    /// Those that are of no controller's kind count as given.
    objects: Vec<Value>,
    /// Later ones replace earlier ones.
    given: Vec<Value>,
    crds: Vec<Value>,
    pub namespace: String,
    shows_secrets: bool,
    /// Whether these are the samples, and not a choice of the user's.
    is_whole: bool,
}

#[derive(Serialize)]
pub(crate) struct Rendering {
    children: Vec<Child>,
    problems: BTreeSet<Problem>,
    /// How many were reconciled.
    objects: usize,
}

#[derive(Serialize)]
struct Child {
    owner: String,
    object: Value,
}

impl RenderRequest {
    /// An optional custom kind is installed if its CRD is given.
    pub fn backend(&self, kinds: &[Kind], optional: &[Kind]) -> Offline {
        let served = |kind: &Kind| match version_in(&self.crds, kind, &kind.resource.version) {
            Some(version) if version["subresources"]["status"].is_null() => Served::WithoutStatus,
            None if kind.is_custom() && optional.contains(kind) => Served::No,
            _ => Served::WithStatus,
        };
        let backend = Offline::default();
        backend.0.lock().kinds = kinds
            .iter()
            .map(|kind| (kind.clone(), served(kind)))
            .collect();
        backend
    }
}

pub(crate) async fn render(sandbox: &Sandbox, request: &RenderRequest) -> Rendering {
    let stand_in = StandIn {
        sandbox,
        crds: &request.crds,
    };
    let mut settling = Settling::new(sandbox, Some(&stand_in), 1);
    let mut chosen = Vec::new();
    let all = request
        .given
        .iter()
        .map(|given| (given, false))
        .chain(request.objects.iter().map(|given| (given, true)));
    for (object, is_chosen) in all {
        let Some(kind) = sandbox.kinds.iter().find(|kind| kind.is_that_of(object)) else {
            let misspelt = Problem::of_misspelt(object, sandbox).filter(|_| is_chosen);
            settling.problems.extend(misspelt);
            continue;
        };
        match give(&stand_in, kind, object.clone(), &request.namespace) {
            Ok(given) if is_chosen && sandbox.runner_of(kind).is_some() => {
                chosen.push((kind, given))
            }
            Ok(_) => {}
            Err(error) => {
                settling
                    .problems
                    .insert(Problem::with_given(ProblemType::Failed, object, error));
            }
        }
    }
    settling.start_up(request.is_whole).await;
    let mut first = BTreeSet::new();
    for (kind, object) in chosen {
        let id = Id::new(kind, &object.key);
        // The webhook of a kind whose controller does not run may need what did not run either.
        let runs = sandbox
            .runner_of(kind)
            .is_some_and(|runner| runner.is_dry_run_safe);
        match runs {
            _ if object.deleting => {
                let why = "it has a deletionTimestamp, and so gets no children";
                settling
                    .problems
                    .insert(Problem::new(ProblemType::Failed, id, why));
            }
            true if let Err(error) = stand_in.admit(kind, &object).await => {
                settling
                    .problems
                    .insert(Problem::new(ProblemType::Failed, id, error));
            }
            _ => drop(first.insert(id)),
        }
    }
    settling.run(first, &|_, _| {}).await;
    Rendering {
        children: children(&settling, request.shows_secrets),
        objects: settling.objects(),
        problems: settling.problems,
    }
}

fn give(stand_in: &StandIn, kind: &Kind, object: Value, namespace: &str) -> Result<Arc<Object>> {
    stand_in
        .sandbox
        .world
        .give(kind, stand_in.as_stored(kind, object)?, namespace)
}

/// By owner, but first what kubectl has to create before the others.
fn children(settling: &Settling, shows_secrets: bool) -> Vec<Child> {
    let changes = settling.changes();
    let mut changes = Vec::from_iter(changes.0.iter().filter(|(_, change)| change.is_child));
    changes.sort_by_key(|&(id, change)| {
        let comes_later = !["Namespace", "CustomResourceDefinition"].contains(&&*id.kind);
        (comes_later, &change.source, &id.kind, id)
    });
    let children = changes.into_iter().filter_map(|(_, change)| {
        let mut object = Some(change.after_or_as_run()).filter(|after| !after.is_null())?;
        // The owner has no real uid, and Kubernetes would delete a child that names a false one.
        let ties = json!({"ownerReferences": null, "labels": {OWNER_UID: null}, "annotations": {OWNER: null}});
        json_patch::merge(&mut object["metadata"], &ties);
        if !shows_secrets {
            let redactor = &settling.redactor_of(&change.source);
            Mask { redactor, word: MASK }.object(&change.kind, &mut object);
            if redactor.has_seen_a_secret() {
                mask_config_hash(&mut object);
            }
            if change.kind.is("", "Secret") {
                make_masked_secret_valid(&mut object);
            }
        }
        Some(Child { owner: change.source.to_string(), object: without_empty_annotations(object) })
    });
    children.collect()
}

/// It changes with each generated password, and its key, a uid, is no secret here.
fn mask_config_hash(value: &mut Value) {
    for (name, field) in value.as_object_mut().into_iter().flatten() {
        if name == CONFIG_HASH {
            *field = MASK.into()
        } else {
            mask_config_hash(field)
        }
    }
}

/// `data` must be base64, and a registry's login JSON.
fn make_masked_secret_valid(secret: &mut Value) {
    let Some(Value::Object(mut data)) = secret
        .as_object_mut()
        .and_then(|fields| fields.remove("data"))
    else {
        return;
    };
    for (_, value) in data
        .iter_mut()
        .filter(|(key, _)| *key == ".dockerconfigjson" || *key == ".dockercfg")
    {
        *value = "{}".into();
    }
    secret["stringData"] = data.into();
}
