use std::{path::Path, time::Duration};

use super::{generate, operator_args::OperatorArgs};
use crate::{
    cluster::verify::{self, Verdict},
    diagnostic::{Error, Result},
    system::ui,
};

#[derive(clap::Args)]
pub struct Args {
    /// How long the operator gets for each thing that it should do
    #[arg(long, default_value_t = 30, value_name = "SECONDS")]
    timeout: u32,

    #[command(flatten)]
    operator: OperatorArgs,
}

pub fn run(folder: &Path, args: &Args) -> Result<()> {
    let build = generate::build(folder)?;
    let timeout = Duration::from_secs(args.timeout.into());
    let rows = verify::run(&build, &args.operator.arguments, timeout)?;
    for row in &rows {
        let word = match row.verdict {
            Verdict::Passed => "ok",
            Verdict::Failed => "FAILED",
            Verdict::NotRun => "not run",
            Verdict::Noted => "note",
        };
        ui::output(&format!("{word:<8} {:<12} {}\n", row.name, row.claim));
        row.evidence
            .iter()
            .for_each(|line| ui::output(&format!("{:24}{line}\n", "")));
    }
    let failed = rows.iter().filter(|it| it.verdict == Verdict::Failed);
    match failed
        .map(|it| it.name)
        .collect::<Vec<_>>()
        .join(", ")
        .as_str()
    {
        "" => Ok(()),
        names => Err(Error::new(
            format!("the operator fails: {names}"),
            "the evidence is above; `opgen dev` shows it live",
        )),
    }
}
