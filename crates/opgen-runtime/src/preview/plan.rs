//! What this build, or an edit, would change in a cluster.

use std::collections::BTreeSet;

use opgen_common::json::text;
use serde::Serialize;
use serde_json::Value;

use super::{
    changes::{PlannedChange, Source},
    diff::{self, Field},
    edits,
    impact::Impact,
    masking::{Mask, each_text},
    problem::{Problem, ProblemType},
    sandbox::{Sandbox, journal::Id, runner::Runner, world::key_of},
    settle::{Progress, Settling, reads},
};
use crate::{
    cluster::api::Api,
    decisions::desired::fold_string_data,
    model::{
        error::{Error, Result},
        kind::Kind,
        object::Key,
    },
    telemetry::redact::{MASK, Redactor},
};

pub(crate) struct PlanRequest<'a> {
    /// As `KIND/NAME`.
    pub object: Option<&'a str>,
    pub edits: Option<Vec<Value>>,
    /// Of the objects to start from. `None` for all.
    pub only_namespace: Option<&'a str>,
    /// Of those that name none.
    pub default_namespace: &'a str,
    pub concurrency: usize,
}

#[derive(Serialize)]
pub(crate) struct Plan {
    pub changes: Vec<Planned>,
    pub problems: BTreeSet<Problem>,
    pub summary: Summary,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Planned {
    pub action: Action,
    pub api_version: String,
    pub kind: String,
    pub namespace: String,
    pub name: String,
    /// The object whose reconcile makes the change, or a start-up function.
    pub by: String,
    pub restarts_pods: bool,
    pub destroys_data: bool,
    pub fields: Vec<Field>,
    pub before: Value,
    pub after: Value,
    /// That of the object that `by` names.
    #[serde(skip)]
    pub owner: Key,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Action {
    Create,
    Change,
    Replace,
    Delete,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Summary {
    /// How many were reconciled.
    pub objects: usize,
    pub create: usize,
    pub change: usize,
    pub replace: usize,
    pub delete: usize,
    pub restart_pods: usize,
    pub destroy_data: usize,
}

impl Plan {
    /// Nothing would change, and nothing kept the plan from finding that out.
    pub fn is_empty(&self) -> bool {
        self.changes.is_empty()
            && self
                .problems
                .iter()
                .all(|problem| problem.type_ == ProblemType::Stopped)
    }
}

/// `api` is gated, and the sandbox's caches are filled.
pub(crate) async fn plan(
    sandbox: &Sandbox,
    api: &Api,
    request: &PlanRequest<'_>,
    progress: Progress<'_>,
) -> Result<Plan> {
    let mut settling = Settling::new(sandbox, None, request.concurrency);
    let mut first = BTreeSet::new();
    let mut secrets = Redactor::default();
    let kind_of = |edit: &Value| sandbox.kinds.iter().find(|kind| kind.is_that_of(edit));
    let edits = request.edits.as_deref().unwrap_or_default();
    let type_of_left_out = if edits.iter().any(|edit| kind_of(edit).is_some()) {
        ProblemType::Stopped
    } else {
        ProblemType::Failed
    };
    for edit in edits {
        let Some(kind) = kind_of(edit) else {
            let why = "it is left out, as no parameter of this operator has its kind";
            let left_out = || Problem::with_given(type_of_left_out, edit, why);
            settling
                .problems
                .insert(Problem::of_misspelt(edit, sandbox).unwrap_or_else(left_out));
            continue;
        };
        match apply_edit(sandbox, api, request, (kind, edit), &mut secrets).await {
            Ok(id) => {
                if sandbox.runner_of(kind).is_some() && sandbox.reconciled(&id).is_none() {
                    let why = "the operator does not watch it; check --watch-namespace and --watch-selector";
                    settling
                        .problems
                        .insert(Problem::new(ProblemType::Stopped, &id, why));
                }
                first.extend(concerned(&settling, sandbox, request, (kind, id)));
            }
            Err(error) => {
                let why = format!("the edit is refused: {}", secrets.redact(&error.message));
                settling
                    .problems
                    .insert(Problem::with_given(ProblemType::Failed, edit, why));
            }
        }
    }
    if let Some(object) = request.object {
        first = BTreeSet::from([named(sandbox, object, request.default_namespace)?]);
    } else if request.edits.is_none() {
        first = all(sandbox, request, |_| true);
    }
    settling
        .start_up(request.object.is_none() && request.edits.is_none())
        .await;
    settling
        .run(with_descendants(sandbox, first), progress)
        .await;

    let is_explained = |problem: &Problem| problem.type_ != ProblemType::Stopped;
    if !settling.has_reconciled() && !settling.problems.iter().any(is_explained) {
        let why = format!("nothing was planned, as {}", why_nothing(request));
        settling
            .problems
            .insert(Problem::new(ProblemType::NotRun, "", why));
    }

    let changes = settling.changes();
    let changes = changes.0.iter().filter_map(|(id, change)| {
        let mut redactor = settling.redactor_of(&change.source);
        redactor.learn_from(&secrets);
        planned(id, change, redactor)
    });
    let changes = Vec::from_iter(changes);
    let count =
        |holds: &dyn Fn(&Planned) -> bool| changes.iter().filter(|change| holds(change)).count();
    let [create, change, replace, delete] = [
        Action::Create,
        Action::Change,
        Action::Replace,
        Action::Delete,
    ]
    .map(|action| count(&|change| change.action == action));
    let summary = Summary {
        objects: settling.objects(),
        create,
        change,
        replace,
        delete,
        restart_pods: count(&|change| change.restarts_pods),
        destroy_data: count(&|change| change.destroys_data),
    };
    Ok(Plan {
        changes,
        problems: settling.problems,
        summary,
    })
}

fn why_nothing(request: &PlanRequest) -> String {
    let flags = "the context, --watch-namespace and --watch-selector";
    match (request.object, &request.edits, request.only_namespace) {
        (Some(object), _, _) => format!("the operator leaves {object} alone"),
        (_, Some(_), _) => "the edits concern no object that the operator reconciles".to_owned(),
        (_, _, Some(namespace)) => format!(
            "the operator reconciles no object in the namespace {namespace}; check its spelling, {flags}"
        ),
        _ => format!("the operator finds no object to reconcile; check {flags}"),
    }
}

/// Teaches `secrets` the old and the new values, if it is a Secret.
async fn apply_edit(
    sandbox: &Sandbox,
    api: &Api,
    request: &PlanRequest<'_>,
    (kind, edit): (&Kind, &Value),
    secrets: &mut Redactor,
) -> Result<Id> {
    let key = key_of(kind, edit, request.default_namespace)?;
    if kind.is("", "Secret") {
        let mut folded = edit.clone();
        fold_string_data(&mut folded);
        secrets.learn(kind, || folded);
        api.get(kind, &key)
            .await?
            .inspect(|stored| secrets.learn(kind, || stored.value()));
    }
    let its_kind = match text(&edit["apiVersion"]).split_once('/') {
        Some((_, version)) => kind.at_version(version),
        None => kind.clone(),
    };
    let (object, is_new) = edits::judged(api, &its_kind, &key, edit).await?;
    sandbox.world.give_judged(&its_kind, &object, is_new)?;
    Ok(Id::new(kind, &key))
}

/// The edited object itself, its owner, and those that may read it.
fn concerned(
    settling: &Settling,
    sandbox: &Sandbox,
    request: &PlanRequest,
    (kind, id): (&Kind, Id),
) -> BTreeSet<Id> {
    let mut concerned = all(sandbox, request, |runner| reads(runner, &id));
    let object = sandbox.world.get(kind, &id.key).ok().flatten();
    concerned.extend(object.and_then(|object| settling.owner_of(&object)));
    concerned.extend(sandbox.runner_of(kind).map(|_| id));
    concerned
}

fn all(
    sandbox: &Sandbox,
    request: &PlanRequest,
    is_wanted: impl Fn(&Runner) -> bool,
) -> BTreeSet<Id> {
    let runners = sandbox.runners.iter().filter(|runner| is_wanted(runner));
    let objects = runners.flat_map(|runner| {
        let objects = runner
            .objects
            .list(request.only_namespace.filter(|name| !name.is_empty()));
        objects
            .into_iter()
            .map(|object| Id::new(runner.kind(), &object.key))
    });
    objects.collect()
}

/// A child that is reconciled too may have changes ahead of it, though its owner has none.
fn with_descendants(sandbox: &Sandbox, mut all: BTreeSet<Id>) -> BTreeSet<Id> {
    let mut owners = Vec::from_iter(all.iter().cloned());
    while let Some(id) = owners.pop() {
        let Some(owner) = sandbox.reconciled(&id) else {
            continue;
        };
        for runner in &sandbox.runners {
            let children = runner.objects.owned_by(&owner).into_iter();
            let children = children.map(|child| Id::new(runner.kind(), &child.key));
            owners.extend(children.filter(|child| all.insert(child.clone())));
        }
    }
    all
}

fn named(sandbox: &Sandbox, object: &str, namespace: &str) -> Result<Id> {
    let (word, name) = object.split_once('/').unwrap_or((object, ""));
    let is_meant = |kind: &Kind| {
        let (word, group) = word.split_once('.').unwrap_or((word, kind.group()));
        group == kind.group()
            && [kind.name(), &kind.resource.plural]
                .iter()
                .any(|name| name.eq_ignore_ascii_case(word))
    };
    let mut meant = sandbox
        .runners
        .iter()
        .filter(|runner| is_meant(runner.kind()));
    let (Some(runner), None, false) = (meant.next(), meant.next(), name.is_empty()) else {
        let kinds = Vec::from_iter(
            sandbox
                .runners
                .iter()
                .map(|runner| runner.kind().qualified_plural()),
        );
        let kinds = kinds.join(", ");
        return Err(Error::terminal(format!(
            "{object:?} names no object of this operator; give KIND/NAME, with one of {kinds}"
        )));
    };
    let key = Key::new(
        if runner.kind().namespaced {
            namespace
        } else {
            ""
        },
        name,
    );
    let id = Id::new(runner.kind(), &key);
    match runner.objects.get(&key) {
        Some(_) => Ok(id),
        None => Err(Error::terminal(format!(
            "there is no {id} among the objects that are watched; check its name, and --namespace"
        ))),
    }
}

/// `None` if it all comes to nothing.
fn planned(id: &Id, change: &PlannedChange, mut redactor: Redactor) -> Option<Planned> {
    let kind = &change.kind;
    let mut before = change.before();
    let mut after = change.after();
    let action = match (before.is_null(), after.is_null(), change.removal) {
        (true, true, _) => return None,
        (true, false, _) => Action::Create,
        (false, true, _) => Action::Delete,
        (false, false, Some(_)) => Action::Replace,
        (false, false, None) => Action::Change,
    };
    let mut fields = match action {
        Action::Delete => Vec::new(),
        _ => diff::fields(&before, &after),
    };
    if action == Action::Change && fields.is_empty() {
        return None;
    }
    let stored = change.stored();
    let impact = Impact {
        kind,
        before: &stored,
        after: &after,
        removal: change.removal,
        status: &stored["status"],
    };
    let restarts_pods = impact.restarts_pods();
    let destroys_data = impact.destroys_data();

    // Where a Secret's value is now, an earlier one was, which no Secret may hold any longer.
    let mask = Mask {
        redactor: &redactor,
        word: MASK,
    };
    let earlier = fields
        .iter()
        .filter(|field| mask.hides_part_of(&field.after));
    for mut value in Vec::from_iter(earlier.map(|field| field.before.clone())) {
        each_text(&mut value, &mut |text| redactor.learn_only_whole(text));
    }
    let mask = Mask {
        redactor: &redactor,
        word: MASK,
    };
    [&mut before, &mut after]
        .into_iter()
        .for_each(|version| mask.object(kind, version));
    for Field {
        path,
        before,
        after,
    } in &mut fields
    {
        [before, after]
            .into_iter()
            .for_each(|value| mask.field(kind, path, value));
    }
    Some(Planned {
        action,
        api_version: kind.resource.api_version.clone(),
        kind: kind.name().to_owned(),
        namespace: id.key.namespace.to_string(),
        name: id.key.name.to_string(),
        by: change.source.to_string(),
        owner: match &change.source {
            Source::Reconcile(owner) => owner.key.clone(),
            Source::StartUp(_) => Key::new("", ""),
        },
        restarts_pods,
        destroys_data,
        fields,
        before,
        after,
    })
}
