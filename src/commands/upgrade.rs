use std::path::Path;

use super::{runtime_args::RuntimeArgs, save};
use crate::{
    diagnostic::{Error, Result, listed},
    manifests,
    model::runtime_source::RuntimeSource,
    project::Project,
    scaffold::upgrade,
    system::{git, ui},
};

#[derive(clap::Args)]
pub struct Args {
    /// Go ahead although the project has uncommitted changes
    #[arg(long)]
    allow_dirty: bool,

    /// Replace generated files and the runtime even if they were edited by hand
    #[arg(long)]
    force: bool,

    #[command(flatten)]
    runtime: RuntimeArgs,

    /// Keep a copy of opgen's crates in the project, as `init` does by default
    #[arg(long, conflicts_with_all = ["runtime_git", "runtime_rev", "runtime_path"])]
    runtime_vendored: bool,

    /// Print the changes as a diff, and write nothing
    #[arg(long)]
    dry_run: bool,
}

pub fn run(folder: &Path, args: &Args) -> Result<()> {
    let mut project = Project::open_to_upgrade(folder)?;
    project.discards_edits = args.force;
    let new_source = if args.runtime_vendored {
        Some(RuntimeSource::Vendored)
    } else {
        args.runtime.source(folder, project.staged.root())?
    };
    let mut description = project.description()?;
    let steps = upgrade::steps_for(&project, &description)?;
    project.mark_upgraded()?;
    if !args.allow_dirty && !args.dry_run {
        require_committed(project.staged.root())?;
    }
    let report = upgrade::apply(&mut project, new_source)?;
    // Before any markers go in, as the chart is made from one of the author's files.
    manifests::write(&mut project, &mut description)?;
    for (path, marked) in &report.conflicts {
        project.staged.write(path, marked)?;
    }
    save::finish(&mut project, args.dry_run)?;

    if !args.dry_run {
        save::report_changes(&project);
    }
    for (path, change) in &report.not_applied {
        ui::note(format!(
            "you edited {path}, so it was left alone. Its template has changed:"
        ));
        if args.dry_run {
            // Standard output stays a patch that applies.
            ui::rendered(change);
        } else {
            ui::output(change);
        }
    }
    for release in steps {
        let texts = listed(release.texts.iter().map(|text| format!("- {text}")));
        ui::note(format!("the upgrade steps for {}:{texts}", release.version));
    }
    if !report.conflicts.is_empty() {
        let conflicts = listed(report.conflicts.iter().map(|(path, _)| path));
        return Err(Error::new(
            format!("your edits and the template's conflict in:{conflicts}"),
            if args.dry_run {
                "a real run marks each conflict for you to settle"
            } else {
                "the rest is upgraded; settle what lies between <<<<<<< and >>>>>>>, then run `opgen gen`"
            },
        ));
    }
    if project.staged.changes().next().is_none() {
        ui::status("Finished", "the project already has this opgen's templates");
    } else if !args.dry_run {
        ui::status(
            "Finished",
            "now run `opgen gen`, which also updates Cargo.lock",
        );
    }
    Ok(())
}

fn require_committed(root: &Path) -> Result<()> {
    let cure =
        "commit first, so that the upgrade can be reviewed and undone, or pass --allow-dirty";
    let files = git::uncommitted(root).map_err(|error| Error::new(error.cause, cure))?;
    if files.is_empty() {
        return Ok(());
    }
    let cause = format!("the project has uncommitted changes:{}", listed(files));
    Err(Error::new(cause, cure))
}
