//! One file for each command. Each builds a plan and hands it to [`finish`].

pub mod create_api;
pub mod generate;
pub mod init;

use crate::{diagnostic::Result, tree::Tree, ui};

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
