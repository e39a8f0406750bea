use std::path::Path;

use serde_json::json;

use super::output::Output;
use crate::{
    cluster::{
        ApiClient, Verdict,
        doctor::{self, Diagnosis, Problem},
    },
    diagnostic::{Error, Result, counted},
    formats::json::to_json,
    project::Project,
    system::ui,
};

#[derive(clap::Args)]
pub struct Args {
    /// Show this object's children and what blocks it, instead of checking the install
    #[arg(value_name = "KIND/NAME")]
    object: Option<String>,

    /// The object's namespace [default: the context's]
    #[arg(short, long, requires = "object")]
    namespace: Option<String>,

    /// The kubectl context [default: the current one]
    #[arg(long, value_name = "NAME")]
    context: Option<String>,

    /// How to print the result
    #[arg(long, default_value = "text")]
    output: Output,
}

pub fn run(folder: &Path, args: &Args) -> Result<()> {
    let api = ApiClient::connect(None, args.context.as_deref())
        .and_then(|api| api.get("/version").map(|_| api));
    let mut tree = None;
    let diagnosis = match (api, &args.object) {
        (Err(error), _) => Diagnosis {
            checks: Vec::new(),
            problems: vec![Problem::new(
                "cluster",
                error.cause,
                error.cure.unwrap_or_default(),
            )],
        },
        (Ok(api), Some(object)) => {
            let namespace = args.namespace.as_deref().unwrap_or(api.default_namespace());
            tree.insert(doctor::object_tree(&api, object, namespace)?)
                .diagnosis()
        }
        (Ok(api), None) => {
            let project = Project::open(folder)?;
            ui::status("Checking", &api.place);
            doctor::install(&api, &project.config, &project.description()?)?
        }
    };

    let root = tree.as_ref().map(|tree| &tree.root);
    let Diagnosis { checks, problems } = &diagnosis;
    match args.output {
        Output::Json => ui::output(&to_json(
            &json!({"checks": checks, "problems": problems, "tree": root}),
        )?),
        Output::Text => {
            root.iter().for_each(|root| ui::output(&root.drawn()));
            // A check that has failed is shown by its problems, which have their cures.
            let others = checks.iter().filter(|row| row.verdict() != Verdict::Failed);
            others.for_each(|row| ui::output(&row.text()));
            for Problem { check, cause, cure } in problems {
                ui::output(&format!("problem[{check}]: {cause}\n   cure: {cure}\n"));
            }
        }
    }
    let passed = diagnosis.count(Verdict::Passed);
    if !problems.is_empty() {
        let cause = format!("found {}", counted(problems.len(), "problem"));
        return Err(Error::new(cause, "each has its cure above"));
    } else if passed == 0 || tree.is_some_and(|tree| !tree.is_judged()) {
        let cure = "each check that was not run says why, above";
        return Err(Error::new("cannot tell whether it works", cure));
    }
    let not_run = diagnosis.count(Verdict::NotRun);
    ui::status(
        "Checked",
        format!("{passed} passed, {not_run} not run, and none failed"),
    );
    Ok(())
}
