use std::path::{Path, PathBuf};

use serde_json::Value;

use super::{generate, operator_args::OperatorArgs};
use crate::{
    diagnostic::{Error, Result, counted, listed},
    manifests::rendering::{self, Request},
    model::names::check_namespace,
    project::Build,
    system::{disk, ui},
};

#[derive(clap::Args)]
pub struct Args {
    /// Files with the objects to render; - for standard input [default: the samples]
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// A file of objects that exist already, besides those of config/fixtures
    #[arg(long, value_name = "FILE")]
    given: Vec<PathBuf>,
    /// The namespace of the objects that name none
    #[arg(short, long, default_value = "default")]
    namespace: String,
    /// Print the values of Secrets instead of masking them
    #[arg(long)]
    show_secrets: bool,
    #[command(flatten)]
    operator: OperatorArgs,
}

pub fn run(folder: &Path, args: &Args) -> Result<()> {
    check_namespace(&args.namespace)?;
    let chosen = read_all(folder, &args.files)?;
    let given = read_all(folder, &args.given)?;
    let build = generate::build(folder)?;
    let request = Request {
        objects: if args.files.is_empty() {
            samples(&build)?
        } else {
            chosen
        },
        given,
        namespace: &args.namespace,
        shows_secrets: args.show_secrets,
        is_whole: args.files.is_empty(),
    };
    let rendering = rendering::of(&build, request, &args.operator.arguments)?;
    ui::output(&rendering.yaml()?);
    let problems = rendering.problems();
    match (problems.is_empty(), rendering.objects) {
        (true, 0) => Err(Error::new(
            "none of these objects is one that this operator reconciles",
            "check their kinds and groups; `opgen create api` adds a kind with a sample",
        )),
        (true, objects) => {
            if !rendering.has_children() {
                ui::note(format!(
                    "{} reconciled, and none has a child",
                    counted(objects, "object")
                ));
            }
            Ok(())
        }
        (false, _) => Err(Error::new(
            format!("not everything could be rendered:{}", listed(problems)),
            "correct that; an object that a reconciler lacks can go into config/fixtures, or a file for --given",
        )),
    }
}

fn samples(build: &Build) -> Result<Vec<Value>> {
    Ok(Vec::from_iter(
        build
            .samples()?
            .iter()
            .map(|sample| sample.object().clone()),
    ))
}

fn read_all(folder: &Path, files: &[PathBuf]) -> Result<Vec<Value>> {
    let mut all = Vec::new();
    for file in files {
        let name = file.display();
        let text = if file == Path::new("-") {
            Some(disk::read_standard_input()?)
        } else {
            disk::read(&folder.join(file))?
        };
        let text =
            text.ok_or_else(|| Error::new(format!("there is no file {name}"), "check the path"))?;
        let objects = opgen_common::manifest::objects_in(&text);
        all.extend(
            objects
                .map_err(|why| Error::new(format!("cannot read {name}: {why}"), "correct it"))?,
        );
    }
    Ok(all)
}
