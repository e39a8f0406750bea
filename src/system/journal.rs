//! Makes a command's changes all or nothing, even if it is killed: the next command undoes them.

use std::{fs, path::Path};

use serde::{Deserialize, Serialize};

use super::{
    disk::{self, Change, WRITE_CURE},
    signals, ui,
};
use crate::{
    diagnostic::{Context, Result, listed},
    formats::digest::hash,
};

/// It is there only while files are being replaced.
pub const FILE: &str = ".opgen-tmp-journal";

#[derive(Serialize, Deserialize)]
struct Entry {
    path: String,
    old: Option<String>,
    new_hash: Option<String>,
}

pub fn apply(root: &Path, changes: &[(&str, &Change)]) -> Result<()> {
    if changes.is_empty() {
        return Ok(());
    }
    let entries = changes.iter().map(|(path, change)| Entry {
        path: (*path).to_owned(),
        old: change.old.clone(),
        new_hash: change.new.as_ref().map(hash),
    });
    let entries = Vec::from_iter(entries);
    let file = root.join(FILE);
    let text = serde_json::to_vec(&entries).or_bug()?;
    signals::uninterrupted(|| {
        let what = format!("cannot write in {}", root.display());
        let written = fs::write(&file, text).context_and_cure(what, WRITE_CURE);
        let applied = written.and_then(|()| disk::apply(root, changes));
        if applied.is_err() {
            undo(root, entries)?;
        }
        let _ = fs::remove_file(&file);
        applied
    })
}

/// Undoes what a killed command had written, if there was one. `root` must be locked.
pub fn recover(root: &Path) -> Result<()> {
    let file = root.join(FILE);
    let Ok(text) = fs::read(&file) else {
        return Ok(());
    };
    // If it is cut short, nothing else was written yet.
    let edited = undo(root, serde_json::from_slice(&text).unwrap_or_default())?;
    fs::remove_file(&file).context(format!("cannot remove {}", file.display()))?;
    ui::note("an opgen command was killed while it wrote here, and has been undone; run it again");
    if !edited.is_empty() {
        ui::warning(format!(
            "these have been edited since, and are left as they are; check them for its changes:{}",
            listed(edited)
        ));
    }
    Ok(())
}

/// Returns the files that are neither as they were nor as the command would leave them.
fn undo(root: &Path, entries: Vec<Entry>) -> Result<Vec<String>> {
    let mut reversals = Vec::new();
    let mut edited = Vec::new();
    for entry in entries {
        disk::remove_temporary(root, &entry.path);
        let now = disk::read(&root.join(&entry.path))?;
        match now.as_ref().map(hash) == entry.new_hash {
            _ if now == entry.old => {}
            true => reversals.push((
                entry.path,
                Change {
                    old: now,
                    new: entry.old,
                },
            )),
            false => edited.push(entry.path),
        }
    }
    let reversals = Vec::from_iter(
        reversals
            .iter()
            .map(|(path, reversal)| (path.as_str(), reversal)),
    );
    disk::apply(root, &reversals).map(|()| edited)
}
