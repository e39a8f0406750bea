//! Changes to a project, held in memory until `disk` writes them or they are shown as a diff.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use crate::{
    diagnostic::Result,
    formats::line_endings::{BYTE_ORDER_MARK, line_ending, plain},
    system::disk::{self, Change},
};

pub struct StagedFiles {
    root: PathBuf,
    changes: BTreeMap<String, Change>,
}

impl StagedFiles {
    pub fn new(root: &Path) -> Self {
        Self {
            root: root.to_owned(),
            changes: BTreeMap::new(),
        }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The file exactly as it will be once saved.
    pub fn read_exact(&self, path: &str) -> Result<Option<String>> {
        match self.changes.get(path) {
            Some(change) => Ok(change.new.clone()),
            None => disk::read(&self.root.join(path)),
        }
    }

    /// The same, without a byte order mark or carriage returns.
    pub fn read(&self, path: &str) -> Result<Option<String>> {
        Ok(self.read_exact(path)?.as_deref().map(plain))
    }

    pub fn set_exact(&mut self, path: &str, new: Option<String>) -> Result<()> {
        let old = match self.changes.remove(path) {
            Some(change) => change.old,
            None => disk::read(&self.root.join(path))?,
        };
        if old != new {
            self.changes.insert(path.to_owned(), Change { old, new });
        }
        Ok(())
    }

    /// Writes plain `text`, with the byte order mark and line endings that the file has now.
    pub fn write(&mut self, path: &str, text: &str) -> Result<()> {
        let current = self.read_exact(path)?;
        if current.as_deref().map(plain).as_deref() == Some(text) {
            return Ok(());
        }
        let current = current.unwrap_or_default();
        let mut styled = match line_ending(&current) {
            "\n" => text.to_owned(),
            ending => text.replace('\n', ending),
        };
        if current.starts_with(BYTE_ORDER_MARK) {
            styled.insert(0, BYTE_ORDER_MARK);
        }
        self.set_exact(path, Some(styled))
    }

    pub fn changes(&self) -> impl Iterator<Item = (&str, &Change)> {
        self.changes
            .iter()
            .map(|(path, change)| (path.as_str(), change))
    }

    pub fn diff(&self) -> String {
        let diffs = self.changes().map(|(path, change)| {
            let name = |side: &str, text: &Option<String>| match text {
                Some(_) => format!("{side}/{path}"),
                None => "/dev/null".to_owned(),
            };
            let [old, new] =
                [&change.old, &change.new].map(|text| text.as_deref().unwrap_or_default());
            diffy::DiffOptions::new()
                .set_original_filename(name("a", &change.old))
                .set_modified_filename(name("b", &change.new))
                .create_patch(old, new)
                .to_string()
        });
        diffs.collect()
    }
}
