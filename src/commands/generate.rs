//! `opgen gen`. The word is reserved in Rust.

use std::{
    path::{Path, PathBuf},
    time::SystemTime,
};

use clap::builder::PossibleValuesParser;

use super::{diff_crd, output::Output, save};
use crate::{
    crd::{
        self,
        breaking::{self, Changes},
    },
    diagnostic::{Error, Result, listed},
    lint, manifests,
    model::description::Description,
    project::{Build, Fingerprint, Project, cargo},
    system::{git, ui},
};

#[derive(Default, clap::Args)]
pub struct Args {
    /// Always build, write nothing, and fail with a diff if a file is out of date
    #[arg(long, conflicts_with_all = ["dry_run", "force"])]
    check: bool,

    /// Print the changes as a diff, and write nothing
    #[arg(long)]
    dry_run: bool,

    /// Always build, and overwrite generated files that were edited by hand
    #[arg(long)]
    force: bool,

    /// Cut each description to N characters; 0 removes them
    #[arg(long, value_name = "N")]
    max_description_length: Option<usize>,

    /// Drop the permissions that remain for former finalizers of these kinds, once no object holds them
    #[arg(long, value_name = "KINDS", value_delimiter = ',')]
    retire_finalizers: Vec<String>,

    /// Also have a throwaway local API server judge the CRDs and samples
    #[arg(long)]
    server_check: bool,

    /// Fail if a change to the CRDs since this commit would break users
    #[arg(long, value_name = "GIT_REF")]
    against: Option<String>,

    /// Sorts of change that are only noted, separated by commas
    #[arg(
        long,
        value_name = "LIST",
        value_delimiter = ',',
        hide_possible_values = true,
        requires = "against"
    )]
    #[arg(value_parser = PossibleValuesParser::new(Changes::NAMES))]
    allow: Vec<String>,

    /// How --against prints the breaking changes [default: text]
    #[arg(long, requires = "against")]
    output: Option<Output>,
}

pub fn run(folder: &Path, args: &Args) -> Result<()> {
    generate(&mut Project::open(folder)?, args, args.check || args.force).map(drop)
}

/// A plain `gen` that always builds, for the commands that then run the operator.
pub fn build(folder: &Path) -> Result<Build> {
    let mut project = Project::open(folder)?;
    let executable = generate(&mut project, &Args::default(), true)?;
    Ok(Build {
        root: project.staged.root().to_owned(),
        description: project.description()?,
        executable: executable.ok_or_else(|| Error::bug("nothing was built"))?,
        original: None,
        config: project.config,
    })
}

/// Returns the executable, if it was built.
fn generate(project: &mut Project, args: &Args, must_build: bool) -> Result<Option<PathBuf>> {
    project.discards_edits = args.force;
    let root = project.staged.root().to_owned();

    project.config.max_description_length = args
        .max_description_length
        .or(project.config.max_description_length);
    let released = args
        .against
        .as_deref()
        .map(|revision| crds_at(&root, revision))
        .transpose()?;

    let (mut description, executable, fingerprint) =
        describe(project, must_build, &args.retire_finalizers)?;
    if args.server_check {
        lint::ask_server(project, &description)?;
    }
    if let Some(released) = released {
        let generated = manifests::generated_crds(&project.config, &description)?.into_iter();
        let webhook = serde_json::json!({"strategy": "Webhook"});
        let current: Vec<_> = generated.map(|crd| crd.as_installed(&webhook)).collect();
        diff_crd::report(
            &breaking::changes(&released, &current).allowing(&args.allow),
            args.output.unwrap_or(Output::Text),
        )?;
    }
    manifests::write(project, &mut description)?;

    if args.check {
        return check(project).map(|()| executable);
    }
    save::finish(project, args.dry_run)?;
    if args.dry_run {
        return Ok(executable);
    }
    save::report_changes(project);
    if let Some(fingerprint) = fingerprint {
        fingerprint.renew(&project.staged)?;
    }
    ui::status("Finished", "the manifests match the code");
    Ok(executable)
}

/// Plans what a plain `gen` would write, for a command that adds to it.
pub fn stage(project: &mut Project) -> Result<Description> {
    let (mut description, ..) = describe(project, false, &[])?;
    manifests::write(project, &mut description)?;
    Ok(description)
}

/// The description, once it has passed the checks. If it was built, also the executable and its fingerprint.
fn describe(
    project: &Project,
    must_build: bool,
    retired: &[String],
) -> Result<(Description, Option<PathBuf>, Option<Fingerprint>)> {
    let root = project.staged.root();
    let mut fingerprint = None;
    let mut executable = None;
    let mut description = if must_build || Fingerprint::if_current(root).is_none() {
        let before = Fingerprint::take(root, Default::default());
        let started = SystemTime::now();
        let built = cargo::describe(root, &project.config.name)?;
        fingerprint = before
            .zip(built.inputs)
            .and_then(|(before, inputs)| before.after_build(root, inputs, started));
        executable = Some(built.executable);
        built.description
    } else {
        ui::status("Fresh", "the code has not changed, so it was not built");
        project.description()?
    };
    require_controllers(&description, retired)?;
    // A record that cannot be read is what this command is run to replace.
    description.keep_former_rules(&project.description().unwrap_or_default(), retired);
    description.normalize();
    lint::check_project(project, &description)?;
    Ok((description, executable, fingerprint))
}

fn require_controllers(description: &Description, kinds: &[String]) -> Result<()> {
    let known = Vec::from_iter(
        description
            .controllers
            .iter()
            .map(|controller| &controller.kind),
    );
    match kinds.iter().find(|kind| !known.contains(kind)) {
        Some(kind) => {
            let cure = format!("name one of these:{}", listed(known));
            Err(Error::new(
                format!("{kind} has no controller, and so no finalizers to retire"),
                cure,
            ))
        }
        None => Ok(()),
    }
}

fn crds_at(root: &Path, revision: &str) -> Result<Vec<serde_json::Value>> {
    let mut crds = Vec::new();
    for (path, text) in git::files_at(root, revision, "config/crd/bases")? {
        crds.extend(crd::parse(&format!("{revision}:{path}"), &text)?);
    }
    Ok(crds)
}

fn check(project: &mut Project) -> Result<()> {
    ui::output(&project.staged.diff());
    project.prepare_save()?;
    let stale: Vec<&str> = project.staged.changes().map(|(path, _)| path).collect();
    if stale.is_empty() {
        ui::status("Finished", "the manifests match the code");
        return Ok(());
    }
    let cause = format!("these files are out of date:{}", listed(stale));
    Err(Error::new(cause, "run `opgen gen` and commit the result"))
}
