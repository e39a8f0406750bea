//! The `plan` subcommand: connects, lists what the operator would watch, and prints the plan.

use std::{
    fs::File,
    io::{Read, Write},
    path::Path,
    process::ExitCode,
    sync::Arc,
};

use futures::future::try_join_all;
use opgen_common::manifest::objects_in;
use serde_json::Value;

use super::{
    config::find_config,
    flags::{Format, PlanFlags},
};
use crate::{
    cluster::{api::Api, cache::Cache, extent::Extent, selection::Keeps},
    engine::Served,
    manager::{Options, client, discovery::Resources},
    model::{
        error::{Error, Result},
        kind::Kind,
    },
    preview::{
        plan::{PlanRequest, plan},
        problem::{Problem, ProblemType},
        sandbox::{Sandbox, dry_run::DryRun},
        text,
    },
    registry::Registry,
};

const LARGEST_FILE: u64 = 64 << 20;
/// With fewer objects a plan is done before anybody wonders.
const PROGRESS_FROM: usize = 100;

pub(super) async fn run(
    mut operator: Registry,
    options: &Options,
    asked: &PlanFlags,
) -> Result<ExitCode> {
    let edits: Vec<Vec<Value>> = asked
        .filename
        .iter()
        .map(|file| read(file))
        .collect::<Result<_>>()?;
    let config = find_config(asked.context.as_deref())?;
    let address = config.cluster_url.to_string();
    let scope = options.install_scope(&config.default_namespace);
    let agent = format!("{}/{} (plan)", operator.name, operator.version);
    let api = client::Connector::new(config, &agent)?.api(operator.name, None);
    let kinds = discover(&api, &operator).await;
    let kinds =
        kinds.map_err(|error| error.while_doing(format!("cannot plan against {address}")))?;

    let backend = Arc::new(DryRun::new(api, kinds.clone()));
    let api = backend.gated_api();
    let namespace = scope.own_namespace.clone();
    let settings = options.settings(&mut operator, "plan", &scope);
    let sandbox = Sandbox::new(operator, settings, scope, backend.clone());
    let caches = sandbox.world.caches.iter();
    try_join_all(caches.map(|cache| fill(cache, &sandbox, api, &kinds))).await?;
    let request = PlanRequest {
        object: asked.object.as_deref(),
        edits: (!edits.is_empty()).then(|| edits.concat()),
        only_namespace: asked.namespace.as_deref(),
        default_namespace: asked.namespace.as_deref().unwrap_or(&namespace),
        concurrency: options.max_concurrent_reconciles.into(),
    };
    let mut plan = plan(&sandbox, api, &request, &show_progress).await?;
    for kind in sandbox.runners.iter().map(|runner| runner.kind()) {
        if served_version(kind, &kinds).is_none() {
            let name = kind.name();
            let version = &kind.resource.api_version;
            let why = format!(
                "the cluster does not serve {name} in {version} yet, so none is planned; apply its CRD first"
            );
            plan.problems
                .insert(Problem::new(ProblemType::Stopped, "", why));
        }
    }
    let output = match asked.output {
        Format::Text => text::of(&plan),
        Format::Json => serde_json::to_string_pretty(&plan)? + "\n",
    };
    // A closed pipe is the reader's choice.
    let _ = std::io::stdout().write_all(output.as_bytes());
    Ok(if plan.is_empty() {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

fn read(path: &Path) -> Result<Vec<Value>> {
    let failed = |why: &dyn std::fmt::Display, cure: &str| {
        Error::terminal(format!("cannot read {}: {why}; {cure}", path.display()))
    };
    let source: Box<dyn Read> = if path == Path::new("-") {
        Box::new(std::io::stdin())
    } else {
        Box::new(File::open(path).map_err(|error| failed(&error, "check the path"))?)
    };
    let text = std::io::read_to_string(source.take(LARGEST_FILE + 1));
    let text = text.map_err(|error| failed(&error, "it must be a text file, saved as UTF-8"))?;
    if text.len() as u64 > LARGEST_FILE {
        return Err(failed(
            &"it is larger than 64 MiB",
            "check that it is the right file",
        ));
    }
    match objects_in(&text).map_err(|error| failed(&error, "correct it"))? {
        none if none.is_empty() => Err(failed(
            &"it holds no object",
            "check that it is the right file",
        )),
        objects => Ok(objects),
    }
}

/// Its own CRDs may be missing, as they come with the upgrade that is being planned.
async fn discover(api: &Api, operator: &Registry) -> Result<Vec<(Kind, Served)>> {
    let mut kinds = Vec::new();
    for kind in operator.kinds() {
        let served = Resources::beside(api, &kind).await?.serves(&kind);
        let is_own = operator.crds.iter().any(|crd| crd.kind == kind);
        if served == Served::No
            && !is_own
            && operator.required_kinds().any(|required| *required == kind)
        {
            let plural = kind.qualified_plural();
            return Err(Error::terminal(format!(
                "it does not serve {plural}, without which this operator would not start; install that CRD"
            )));
        }
        kinds.push((kind, served));
    }
    Ok(kinds)
}

/// `kind`, or else another of its versions.
fn served_version<'a>(kind: &Kind, kinds: &'a [(Kind, Served)]) -> Option<&'a Kind> {
    let versions = kinds
        .iter()
        .filter(|(version, served)| *served != Served::No && version.is(kind.group(), kind.name()));
    versions
        .map(|(version, _)| version)
        .min_by_key(|version| *version != kind)
}

async fn fill(cache: &Cache, sandbox: &Sandbox, api: &Api, kinds: &[(Kind, Served)]) -> Result<()> {
    let keeps = cache.selection.keeps;
    let Some(kind) = served_version(&cache.kind, kinds).filter(|_| keeps != Keeps::Nothing) else {
        return Ok(());
    };
    for (namespace, params) in cache.lists_for(&Extent::Cluster) {
        let objects = api.list_all(kind, namespace, params, keeps).await.map_err(|error| {
            let cure = "a plan needs the operator's rights, and the operator's --watch-namespace if it has one";
            Error::terminal(format!("cannot list {}: {}; {cure}", kind.qualified_plural(), Error::from(error)))
        })?;
        for object in objects {
            cache.put(&sandbox.world.converted(kind, &object, &cache.kind)?);
        }
    }
    Ok(())
}

fn show_progress(done: usize, total: usize) {
    if total >= PROGRESS_FROM && done * 10 / total > (done - 1) * 10 / total {
        let _ = writeln!(std::io::stderr(), "planned {done} of {total} objects");
    }
}
