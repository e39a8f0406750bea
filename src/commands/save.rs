//! How every command that writes ends.

use crate::{diagnostic::Result, project::Tree, system::ui};

/// Writes the plan, or with `dry_run` shows it.
pub fn finish(tree: &mut Tree, dry_run: bool) -> Result<()> {
    tree.seal()?;
    if dry_run {
        ui::output(&tree.plan.diff());
        ui::note("this was a dry run, so nothing was written");
        return Ok(());
    }
    tree.save()
}

/// Lists what was written, without opgen's own records.
pub fn report_changes(tree: &Tree) {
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
