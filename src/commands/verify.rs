use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use opgen_control_plane::check_argument;
use serde_json::json;

use super::{generate, output::Output};
use crate::{
    cluster::verify::{Exploration, Invocation, ProgramRequest, Run, Search, Selection, Target},
    diagnostic::{Error, Result},
    formats::json::to_json,
    model::verify::{Check, Settings, Stage},
    project::{Build, EarlierBuild, Project},
    system::{disk, git, ui},
};

#[derive(clap::Args)]
pub struct Args {
    /// Verify this program, in any language, in place of a project
    #[arg(long, value_name = "PROGRAM", requires_all = ["manifests", "samples"], conflicts_with = "against")]
    operator: Option<PathBuf>,

    /// The program's CRDs and RBAC: a file, a folder or a kustomization; may be repeated
    #[arg(long, value_name = "PATH", requires = "operator")]
    manifests: Vec<PathBuf>,

    /// The objects that the program is to reconcile, likewise
    #[arg(long, value_name = "PATH", requires = "operator")]
    samples: Vec<PathBuf>,

    /// The account that the program runs as, if its manifests leave that open
    #[arg(long, value_name = "[NAMESPACE/]NAME", requires = "operator")]
    service_account: Option<String>,

    /// A TOML file with waivers and values, under [verify] as in opgen.toml
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,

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

    /// Flags for the operator
    #[arg(last = true, value_name = "ARGS")]
    arguments: Vec<String>,
}

impl Args {
    /// What clap cannot tell.
    pub fn misuse(&self) -> Option<String> {
        // Only a project's operator gets flags from opgen.
        let mut own_flags = self.arguments.iter().filter(|_| self.operator.is_none());
        if let Some(why) = own_flags.find_map(|argument| check_argument(argument).err()) {
            return Some(why);
        }
        self.only.iter().find_map(|check| match check.stage() {
            Stage::Exploration if !self.explore => Some(format!("--only {check} needs --explore")),
            Stage::Upgrade if self.against.is_none() => {
                Some(format!("--only {check} needs --against GIT_REF"))
            }
            _ => None,
        })
    }

    /// The flags that name the operator and its settings, for the command that replays a finding.
    fn flags_to_repeat(&self) -> Vec<String> {
        let paths = [
            ("--operator", self.operator.as_slice()),
            ("--manifests", &self.manifests),
            ("--samples", &self.samples),
            ("--config", self.config.as_slice()),
        ];
        let mut flags = Vec::new();
        for (flag, paths) in paths {
            flags.extend(
                paths
                    .iter()
                    .flat_map(|path| [flag.to_owned(), path.display().to_string()]),
            );
        }
        flags.extend(
            self.service_account
                .iter()
                .flat_map(|name| ["--service-account".to_owned(), name.clone()]),
        );
        flags
    }

    fn settings(&self, folder: &Path) -> Result<Settings> {
        let Some(file) = &self.config else {
            return Ok(Settings::default());
        };
        let name = file.display().to_string();
        let text = disk::read(&folder.join(file))?;
        let text =
            text.ok_or_else(|| Error::new(format!("there is no {name}"), "check the path"))?;
        Settings::parse_file(&name, &text)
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
    let settings = args.settings(folder)?;
    if let Some(executable) = &args.operator {
        let request = ProgramRequest {
            folder,
            executable,
            arguments: &args.arguments,
            manifests: &args.manifests,
            samples: &args.samples,
            service_account: args.service_account.as_deref(),
        };
        let mut target = request.target()?;
        target.settings = settings;
        return verify(folder, args, &target, search, None);
    }
    let commit = commit_to_compare(folder, args)?;
    let mut build = generate::build(folder)?;
    let _copy = build.pin()?;
    let mut target = Target::of_project(&build, &args.arguments)?;
    target.settings.add(settings);
    verify(
        folder,
        args,
        &target,
        search,
        commit.as_deref().map(|commit| (&build, commit)),
    )
}

/// `against` is the project, and the commit of it to upgrade from.
fn verify(
    folder: &Path,
    args: &Args,
    target: &Target,
    search: Option<Search>,
    against: Option<(&Build, &str)>,
) -> Result<()> {
    let only = match args.replay {
        Some(_) => Check::of(Stage::Exploration).collect(),
        None => args.only.clone(),
    };
    let selection = Selection {
        only: &only,
        skipped: &args.skip,
        waivers: &target.settings.waive,
    };
    selection.validate()?;
    let invocation = Invocation {
        folder,
        flags: args.flags_to_repeat(),
    };
    let exploration = search
        .map(|search| Exploration::new(target, search, invocation))
        .transpose()?;
    let earlier = against
        .map(|(build, commit)| EarlierBuild::of(build, commit))
        .transpose()?;
    let run = Run {
        target,
        timeout: Duration::from_secs(args.timeout.into()),
        selection,
        exploration,
        earlier: earlier.as_ref().map(|earlier| &earlier.build),
    };

    let report = run.report()?;
    let conclusion = report.conclusion();
    ui::output(&match args.output {
        Output::Text => report.text(),
        Output::Json => to_json(&json!({
            "passed": conclusion.is_ok(),
            "checks": report.checks,
            "exploration": report.exploration,
        }))?,
    });
    conclusion
}

/// Returns the commit that `--against` names.
fn commit_to_compare(folder: &Path, args: &Args) -> Result<Option<String>> {
    let project = Project::open(folder)?;
    let commit = |revision: &String| git::commit(project.staged.root(), revision);
    args.against.as_ref().map(commit).transpose()
}
