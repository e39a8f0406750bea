use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use serde_json::json;

use super::{generate, operator_args::OperatorArgs, output::Output};
use crate::{
    cluster::verify::{Exploration, Run, Search, Selection},
    diagnostic::{Error, Result},
    formats::json::to_json,
    model::verify::{Check, Stage},
    project::{EarlierBuild, Project},
    system::{git, ui},
};

#[derive(clap::Args)]
pub struct Args {
    /// How long the operator gets for each thing that it should do
    #[arg(long, default_value_t = 30, value_name = "SECONDS")]
    timeout: u32,

    /// After the checks on the samples, try generated specs, edits and faults
    #[arg(long)]
    explore: bool,

    /// The same seed gives the same cases
    #[arg(long, default_value_t = 0, value_name = "N", requires = "explore")]
    seed: u64,

    /// How long to explore
    #[arg(
        long,
        default_value_t = 120,
        value_name = "SECONDS",
        requires = "explore"
    )]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    budget: u32,

    /// How many cases to try at once, each with an operator of its own
    #[arg(long, default_value_t = 6, value_name = "N", requires = "explore")]
    #[arg(value_parser = clap::value_parser!(u8).range(1..=26))]
    jobs: u8,

    /// Stop exploring at the first finding
    #[arg(long, requires = "explore")]
    fail_fast: bool,

    /// Run only the steps of a finding
    #[arg(long, value_name = "FILE", conflicts_with_all = ["explore", "against", "only"])]
    replay: Option<PathBuf>,

    /// Also test an upgrade from this commit's operator
    #[arg(long, value_name = "GIT_REF")]
    against: Option<String>,

    /// Run only these checks
    #[arg(long, value_name = "CHECK", value_delimiter = ',')]
    only: Vec<Check>,

    /// Leave these checks out
    #[arg(long, value_name = "CHECK", value_delimiter = ',')]
    #[arg(hide_possible_values = true)]
    skip: Vec<Check>,

    /// How to print the result
    #[arg(long, default_value = "text")]
    output: Output,

    #[command(flatten)]
    operator: OperatorArgs,
}

impl Args {
    /// What clap cannot tell.
    pub fn misuse(&self) -> Option<String> {
        self.only.iter().find_map(|check| match check.stage() {
            Stage::Exploration if !self.explore => Some(format!("--only {check} needs --explore")),
            Stage::Upgrade if self.against.is_none() => {
                Some(format!("--only {check} needs --against GIT_REF"))
            }
            _ => None,
        })
    }

    fn search(&self, folder: &Path) -> Result<Option<Search>> {
        Ok(match &self.replay {
            Some(file) => Some(Search::replay(&folder.join(file))?),
            None => self.explore.then(|| Search::Generated {
                seed: self.seed,
                budget: Duration::from_secs(self.budget.into()),
                jobs: self.jobs.into(),
                fails_fast: self.fail_fast,
            }),
        })
    }
}

pub fn run(folder: &Path, args: &Args) -> Result<()> {
    let search = args.search(folder)?;
    let commit = commit_to_compare(folder, args)?;
    let mut build = generate::build(folder)?;
    let _copy = build.pin()?;
    let only = match args.replay {
        Some(_) => Check::of(Stage::Exploration).collect(),
        None => args.only.clone(),
    };
    let selection = Selection {
        only: &only,
        skipped: &args.skip,
        waivers: &build.config.verify.waive,
    };
    selection.validate()?;
    let exploration = search
        .map(|search| Exploration::new(&build, search))
        .transpose()?;
    let earlier = commit
        .map(|commit| EarlierBuild::of(&build, &commit))
        .transpose()?;
    let run = Run {
        build: &build,
        arguments: &args.operator.arguments,
        timeout: Duration::from_secs(args.timeout.into()),
        selection,
        exploration,
        earlier: earlier.as_ref().map(|earlier| &earlier.build),
    };

    let report = run.report()?;
    let failed = report.failed().join(", ");
    ui::output(&match args.output {
        Output::Text => report.text(),
        Output::Json => to_json(&json!({
            "passed": failed.is_empty(),
            "checks": report.checks,
            "exploration": report.exploration,
        }))?,
    });
    if failed.is_empty() {
        Ok(())
    } else {
        Err(Error::new(
            format!("the operator fails: {failed}"),
            "the evidence is above; `opgen dev` shows it live",
        ))
    }
}

/// Returns the commit that `--against` names.
fn commit_to_compare(folder: &Path, args: &Args) -> Result<Option<String>> {
    let project = Project::open(folder)?;
    let commit = |revision: &String| git::commit(project.staged.root(), revision);
    args.against.as_ref().map(commit).transpose()
}
