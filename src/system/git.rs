//! Asks git about a project. Nothing here changes a repository.

use std::{path::Path, process::Command};

use crate::diagnostic::{Context, Error, Result};

/// The path and text of each file under `folder`, which is relative to `root`.
pub fn files_at(root: &Path, revision: &str, folder: &str) -> Result<Vec<(String, String)>> {
    let commit = format!("{revision}^{{commit}}");
    let commit = git(
        root,
        &["rev-parse", "--verify", "--end-of-options", &commit],
    );
    let commit = commit.map_err(|error| {
        let cure = "name a branch, tag or commit of this repository; in CI, fetch it first";
        Error::new(format!("cannot find {revision:?}: {}", error.cause), cure)
    })?;
    let commit = commit.trim();
    let paths = git(
        root,
        &["ls-tree", "-r", "-z", "--name-only", commit, "--", folder],
    )?;
    let files = paths.split_terminator('\0').map(|path| {
        let text = git(root, &["cat-file", "blob", &format!("{commit}:./{path}")])?;
        Ok((path.to_owned(), text))
    });
    files.collect()
}

/// The files under `root` that differ from the last commit; none outside a repository.
pub fn uncommitted(root: &Path) -> Result<Vec<String>> {
    if !root.ancestors().any(|it| it.join(".git").exists()) {
        return Ok(Vec::new());
    }
    let status = ["--no-optional-locks", "status", "--short", "--", "."];
    Ok(git(root, &status)?.lines().map(str::to_owned).collect())
}

fn git(root: &Path, arguments: &[&str]) -> Result<String> {
    let output = Command::new("git")
        .current_dir(root)
        .args(arguments)
        .output();
    let output = output.context_and_cure("cannot run git", "install it")?;
    match output.status.success() {
        true => String::from_utf8(output.stdout).context("git printed no text"),
        false => Err(String::from_utf8_lossy(&output.stderr)).context("git failed"),
    }
}
