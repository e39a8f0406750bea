//! `opgen gen`. The word is reserved in Rust.

use std::path::Path;

use crate::{
    cargo,
    diagnostic::{Error, Result, listed},
    fingerprint::Fingerprint,
    manifests,
    tree::Tree,
    ui,
};

#[derive(clap::Args)]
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
}

pub fn run(folder: &Path, args: &Args) -> Result<()> {
    let mut tree = Tree::open(folder)?;
    tree.discards_edits = args.force;
    let root = tree.plan.root().to_owned();

    let mut inputs = None;
    let mut description = if args.check || args.force || Fingerprint::if_current(&root).is_none() {
        let before = Fingerprint::take(&root, Default::default());
        let built = cargo::describe(&root, &tree.project.name)?;
        // A file saved during the build may or may not be in it.
        let undisturbed = before == Fingerprint::take(&root, Default::default());
        inputs = built.inputs.filter(|_| undisturbed);
        built.description
    } else {
        ui::status("Fresh", "the code has not changed, so it was not built");
        tree.description()?
    };
    manifests::write(&mut tree, &mut description)?;
    manifests::check_conversions(&tree.project, &description)?;

    if args.check {
        return check(&mut tree);
    }
    super::finish(&mut tree, args.dry_run)?;
    if args.dry_run {
        return Ok(());
    }
    super::report_changes(&tree);
    if let Some(inputs) = inputs {
        Fingerprint::renew(&root, inputs)?;
    }
    ui::status("Finished", "the manifests match the code");
    Ok(())
}

fn check(tree: &mut Tree) -> Result<()> {
    ui::output(&tree.plan.diff());
    tree.seal()?;
    let stale: Vec<&str> = tree.plan.changes().map(|(path, _)| path).collect();
    if stale.is_empty() {
        ui::status("Finished", "the manifests match the code");
        return Ok(());
    }
    let cause = format!("these files are out of date:{}", listed(stale));
    Err(Error::new(cause, "run `opgen gen` and commit the result"))
}
