//! The only module that changes a project's files.

use std::{
    fs::{self, File, Permissions, TryLockError},
    io::{ErrorKind, Read, Write},
    os::unix::fs::PermissionsExt,
    path::{Component, Path, PathBuf},
};

use tempfile::TempPath;

use super::ui;
use crate::{
    diagnostic::{Context, Error, Result},
    formats::digest::hash,
};

/// Twenty times the largest CRD that Kubernetes stores.
const SIZE_LIMIT: u64 = 64 << 20;
pub(super) const WRITE_CURE: &str =
    "make room or fix the permissions, then run this again; nothing was changed";

/// `None` is no file.
pub struct Change {
    pub old: Option<String>,
    pub new: Option<String>,
}

/// `None` if there is no such file.
pub fn read(path: &Path) -> Result<Option<String>> {
    let what = || format!("cannot read {}", path.display());
    let file = match File::open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        opened => opened.context_and_cure(what(), "check that path and its permissions")?,
    };
    read_limited(file, &path.display().to_string()).map(Some)
}

pub fn read_standard_input() -> Result<String> {
    read_limited(std::io::stdin(), "standard input")
}

fn read_limited(source: impl Read, name: &str) -> Result<String> {
    let what = format!("cannot read {name}");
    let mut bytes = Vec::new();
    let cure = "it must be a text file, saved as UTF-8";
    source
        .take(SIZE_LIMIT + 1)
        .read_to_end(&mut bytes)
        .context_and_cure(&what, cure)?;
    if bytes.len() as u64 > SIZE_LIMIT {
        return Err(Error::new(
            format!("{name} is larger than 64 MiB"),
            "check that it is the right file",
        ));
    }
    String::from_utf8(bytes).context_and_cure(what, cure)
}

/// The files under `folder`, in order; none if it does not exist.
pub fn files_under(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    if folder.exists() {
        for entry in walkdir::WalkDir::new(folder).sort_by_file_name() {
            let entry = entry.context(format!("cannot list {}", folder.display()))?;
            files.extend(Some(entry.into_path()).filter(|path| path.is_file()));
        }
    }
    Ok(files)
}

/// Keeps other opgen commands out of `folder` until the result is dropped.
pub fn lock(folder: &Path) -> Result<File> {
    let what = format!("cannot lock {}", folder.display());
    let handle = File::open(folder).context(&what)?;
    // A file system that has no locks is used without one.
    if let Err(TryLockError::WouldBlock) = handle.try_lock() {
        ui::status("Waiting", "for another opgen command in this project");
        handle.lock().context(what)?;
    }
    Ok(handle)
}

/// Creates `folder`, and runs `fill` with it locked.
pub fn in_new_folder(folder: &Path, fill: impl FnOnce() -> Result<()>) -> Result<()> {
    let mut new_folders = NewFolders::default();
    let what = format!("cannot create {}", folder.display());
    let created = new_folders
        .create(folder)
        .context_and_cure(what, WRITE_CURE);
    let filled = created.and_then(|()| lock(folder)).and_then(|_lock| fill());
    filled.inspect_err(|_| new_folders.remove())
}

/// The folders that a command has made, each before its parent.
#[derive(Default)]
struct NewFolders(Vec<PathBuf>);

impl NewFolders {
    fn create(&mut self, folder: &Path) -> std::io::Result<()> {
        let missing = folder.ancestors().take_while(|folder| !folder.exists());
        self.0.splice(..0, missing.map(Path::to_path_buf));
        fs::create_dir_all(folder)
    }

    fn remove(&self) {
        self.0
            .iter()
            .for_each(|folder| drop(fs::remove_dir(folder)));
    }
}

/// Each new text goes to a temporary file first, so that whatever can fail does so before any file is
/// replaced; then they are renamed in the order given.
pub fn apply(root: &Path, changes: &[(&str, &Change)]) -> Result<()> {
    let mut new_folders = NewFolders::default();
    let prepared: Result<Vec<_>> = changes
        .iter()
        .map(|(path, change)| write_temporary(root, path, change, &mut new_folders))
        .collect();
    let prepared = prepared.inspect_err(|_| new_folders.remove())?;
    for (target, replacement) in prepared {
        let done = match replacement {
            Some(replacement) => replacement.persist(&target).map_err(|error| error.error),
            None => fs::remove_file(&target).map(|()| remove_empty_parents(root, &target)),
        };
        done.context_and_cure(format!("cannot replace {}", target.display()), WRITE_CURE)?;
    }
    Ok(())
}

fn write_temporary(
    root: &Path,
    path: &str,
    change: &Change,
    new_folders: &mut NewFolders,
) -> Result<(PathBuf, Option<TempPath>)> {
    let what = format!("cannot write {path}");
    let target = resolve(root, path)?;
    let permissions = fs::metadata(&target)
        .map(|metadata| metadata.permissions())
        .ok();
    if permissions.as_ref().is_some_and(Permissions::readonly) {
        return Err(Error::new(format!("{what}: it is read-only"), WRITE_CURE));
    }
    // For a removal this only shows that the folder can be written to.
    let text = change.new.as_deref().unwrap_or_default();
    let written = (|| {
        let folder = target.parent().unwrap_or(root);
        new_folders.create(folder)?;
        let name = temporary_name(path);
        let _ = fs::remove_file(folder.join(&name));
        let mut builder = tempfile::Builder::new();
        builder.prefix(&name).rand_bytes(0);
        builder.permissions(Permissions::from_mode(0o666));
        let mut file = builder.tempfile_in(folder)?;
        if let Some(permissions) = permissions {
            file.as_file().set_permissions(permissions)?;
        }
        file.write_all(text.as_bytes())?;
        std::io::Result::Ok(file.into_temp_path())
    })();
    let written = written.context_and_cure(what, WRITE_CURE)?;
    Ok(match change.new {
        Some(_) => (target, Some(written)),
        // A link goes, and not what it points to.
        None => (root.join(path), None),
    })
}

/// Always the same, so that what a killed command left can be found.
fn temporary_name(path: &str) -> String {
    format!(".opgen-tmp-{}", hash(path))
}

pub(super) fn remove_temporary(root: &Path, path: &str) {
    if let Ok(target) = resolve(root, path) {
        let temporary = target.with_file_name(temporary_name(path));
        if fs::remove_file(&temporary).is_ok() {
            remove_empty_parents(root, &temporary);
        }
    }
}

/// Where `path` really is, which must be inside `root` whatever links it passes through.
fn resolve(root: &Path, path: &str) -> Result<PathBuf> {
    let outside = || {
        Error::new(
            format!("{path} leads outside the project"),
            "opgen writes only inside it; replace the link with a real file or folder",
        )
    };
    let mut parts = Path::new(path).components();
    if !parts.all(|part| matches!(part, Component::Normal(_))) {
        return Err(outside());
    }
    let target = root.join(path);
    let mut inside = target
        .ancestors()
        .take_while(|folder| folder.starts_with(root));
    let Some(existing) = inside.find(|folder| folder.symlink_metadata().is_ok()) else {
        return Ok(target);
    };
    let real = existing.canonicalize().map_err(|_| outside())?;
    if !real.starts_with(root.canonicalize().context("cannot find the project")?) {
        return Err(outside());
    }
    Ok(if existing == target { real } else { target })
}

fn remove_empty_parents(root: &Path, removed: &Path) {
    let mut parents = removed.ancestors().skip(1);
    parents.find(|folder| *folder == root || fs::remove_dir(folder).is_err());
}
