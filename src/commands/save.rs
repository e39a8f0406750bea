//! How every command that writes ends.

use crate::{diagnostic::Result, project::Project, system::ui};

/// Saves the staged changes, or with `dry_run` shows them.
pub fn finish(project: &mut Project, dry_run: bool) -> Result<()> {
    project.prepare_save()?;
    if dry_run {
        ui::output(&project.staged.diff());
        ui::note("this was a dry run, so nothing was written");
        return Ok(());
    }
    project.save()
}

/// Lists what was written, without opgen's own records.
pub fn report_changes(project: &Project) {
    let changes = project.staged.changes();
    for (path, change) in changes.filter(|(path, _)| !path.starts_with(".opgen/")) {
        let verb = match (&change.old, &change.new) {
            (None, _) => "Created",
            (_, None) => "Removed",
            _ => "Updated",
        };
        ui::status(verb, path);
    }
}
