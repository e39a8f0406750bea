use std::{
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::Command,
};

use super::{generate, operator_args::OperatorArgs, output::Output};
use crate::diagnostic::{Context, Result};

#[derive(clap::Args)]
pub struct Args {
    /// Only this object, and those that it affects [default: all, or those of --filename]
    #[arg(value_name = "KIND/NAME")]
    object: Option<String>,
    /// Plan as if the objects in this file were applied; - for standard input
    #[arg(short, long, value_name = "FILE")]
    filename: Vec<PathBuf>,
    /// Only the objects of this namespace, which is also that of those that name none
    #[arg(short, long)]
    namespace: Option<String>,
    /// The kubectl context [default: the current one]
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
    /// How to print the plan
    #[arg(long, default_value = "text")]
    output: Output,
    #[command(flatten)]
    operator: OperatorArgs,
}

/// Becomes the operator's own `plan`, so that its output and exit code are the same from either.
pub fn run(folder: &Path, args: &Args) -> Result<()> {
    let build = generate::build(folder)?;
    let mut plan = Command::new(&build.executable);
    plan.current_dir(folder).env_remove("RUST_LOG");
    plan.args(&args.operator.arguments).arg("plan");
    for file in &args.filename {
        plan.arg("--filename").arg(file);
    }
    plan.args(
        args.namespace
            .iter()
            .map(|namespace| format!("--namespace={namespace}")),
    );
    plan.args(
        args.context
            .iter()
            .map(|context| format!("--context={context}")),
    );
    if let Output::Json = args.output {
        plan.arg("--output=json");
    }
    plan.args(args.object.iter().flat_map(|object| ["--", object]));
    Err(plan.exec()).context("cannot run the operator")
}
