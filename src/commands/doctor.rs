use std::path::Path;

use serde_json::json;

use super::output::Output;
use crate::{
    cluster::{
        ApiClient,
        doctor::{self, Problem},
    },
    diagnostic::{Error, Result},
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
    let mut problems = Vec::new();
    let mut tree = None;
    match (api, &args.object) {
        (Err(error), _) => problems.push(Problem::new(
            "cluster",
            error.cause,
            error.cure.unwrap_or_default(),
        )),
        (Ok(api), Some(object)) => {
            let namespace = args.namespace.as_deref().unwrap_or(api.default_namespace());
            let node = doctor::object_tree(&api, object, namespace)?;
            problems = node.blockers();
            tree = Some(node);
        }
        (Ok(api), None) => {
            let project = Project::open(folder)?;
            ui::status("Checking", &api.place);
            problems = doctor::install(&api, &project.config, &project.description()?)?;
        }
    }

    match args.output {
        Output::Json => ui::output(&to_json(&json!({"problems": problems, "tree": tree}))?),
        Output::Text => {
            tree.iter().for_each(|node| ui::output(&node.drawn()));
            for it in &problems {
                ui::output(&format!(
                    "problem[{}]: {}\n   cure: {}\n",
                    it.check, it.cause, it.cure
                ));
            }
        }
    }
    match problems.len() {
        0 => ui::status("Healthy", "found nothing wrong"),
        count => {
            return Err(Error::new(
                format!(
                    "found {count} {}",
                    if count == 1 { "problem" } else { "problems" }
                ),
                "each has its cure above",
            ));
        }
    }
    Ok(())
}
