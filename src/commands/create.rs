//! What the `create` commands share.

use std::path::Path;

use super::save;
use crate::{
    diagnostic::Result,
    lint, manifests,
    model::description::Description,
    project::{Fingerprint, Project},
    scaffold::Prediction,
    system::ui,
};

/// The flags of every `create` command.
#[derive(clap::Args)]
pub struct CreateArgs {
    /// Write the files again if they exist, losing any edits to them
    #[arg(long)]
    force: bool,

    /// Print the changes as a diff, and write nothing
    #[arg(long)]
    dry_run: bool,

    /// Accepted as kubebuilder's; the manifests are always written
    #[arg(long, hide = true, num_args = 0..=1, require_equals = true)]
    make: Option<Option<bool>>,
}

/// Adds what `scaffold` writes to the project, with the manifests that follow from it.
pub fn create(
    folder: &Path,
    args: &CreateArgs,
    scaffold: impl FnOnce(&mut Project, &mut Description) -> Result<Prediction>,
) -> Result<()> {
    let mut project = Project::open(folder)?;
    project.replaces_scaffolds = args.force;
    let root = project.staged.root().to_owned();
    let fingerprint = Fingerprint::if_current(&root);
    let mut description = project.description()?;
    let prediction = scaffold(&mut project, &mut description)?;
    manifests::write(&mut project, &mut description)?;
    save::finish(&mut project, args.dry_run)?;
    if args.dry_run {
        return Ok(());
    }

    save::report_changes(&project);
    lint::remind(&project, &description)?;
    match fingerprint.filter(|_| prediction == Prediction::Exact) {
        Some(fingerprint) => fingerprint.renew(&project.staged)?,
        None => ui::note("run `opgen gen` to bring the manifests in line with your own code"),
    }
    Ok(())
}
