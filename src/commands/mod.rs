//! One file for each command. Each builds a plan and hands it to [`finish`].

pub mod create_api;
pub mod create_webhook;
pub mod delete;
pub mod dev;
pub mod diff_crd;
pub mod doctor;
pub mod generate;
pub mod init;
pub mod upgrade;
pub mod verify;

use std::path::Path;

use crate::{
    check::Check, description::Description, diagnostic::Result, fingerprint::Fingerprint,
    manifests, scaffold::Certainty, tree::Tree, ui,
};

/// The flags of every `create` command.
#[derive(clap::Args)]
struct CreateArgs {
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
fn create(
    folder: &Path,
    args: &CreateArgs,
    scaffold: impl FnOnce(&mut Tree, &mut Description) -> Result<Certainty>,
) -> Result<()> {
    let mut tree = Tree::open(folder)?;
    tree.replaces_scaffolds = args.force;
    let root = tree.plan.root().to_owned();
    let fingerprint = Fingerprint::if_current(&root);
    let mut description = tree.description()?;
    let certainty = scaffold(&mut tree, &mut description)?;
    manifests::write(&mut tree, &mut description)?;
    finish(&mut tree, args.dry_run)?;
    if args.dry_run {
        return Ok(());
    }

    report_changes(&tree);
    // The next `create` may be what cures it.
    let unconverted = manifests::unconverted(&description).into_iter();
    for (_, unfinished) in
        unconverted.filter(|(crd, _)| !tree.project.allows(Check::UnconvertedVersions, Some(crd)))
    {
        ui::note(format!(
            "{}; {}",
            unfinished.cause,
            unfinished.cure.unwrap_or_default()
        ));
    }
    match fingerprint.filter(|_| certainty == Certainty::Exact) {
        Some(fingerprint) => Fingerprint::renew(&root, fingerprint.other_inputs)?,
        None => ui::note("run `opgen gen` to bring the manifests in line with your own code"),
    }
    Ok(())
}

/// Writes the plan, or with `dry_run` shows it.
fn finish(tree: &mut Tree, dry_run: bool) -> Result<()> {
    tree.seal()?;
    if dry_run {
        ui::output(&tree.plan.diff());
        ui::note("this was a dry run, so nothing was written");
        return Ok(());
    }
    tree.save()
}

/// Lists what was written, without opgen's own records.
fn report_changes(tree: &Tree) {
    let changes = tree.plan.changes();
    for (path, change) in changes.filter(|(path, _)| !path.starts_with(".opgen/")) {
        let verb = match (&change.old, &change.new) {
            (None, _) => "Created",
            (_, None) => "Removed",
            _ => "Updated",
        };
        ui::status(verb, path);
    }
}
