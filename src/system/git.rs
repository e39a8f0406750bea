//! Asks git about a project. Nothing here changes a repository.

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use crate::diagnostic::{Context, Error, Result};

/// The hash of the commit that `revision` names.
pub fn commit(root: &Path, revision: &str) -> Result<String> {
    let commit = format!("{revision}^{{commit}}");
    let commit = git(
        root,
        &["rev-parse", "--verify", "--end-of-options", &commit],
    );
    let commit = commit.map_err(|error| {
        let cure = "name a branch, tag or commit of this repository; in CI, fetch it first";
        Error::new(format!("cannot find {revision:?}: {}", error.cause), cure)
    })?;
    Ok(commit.trim().to_owned())
}

/// Writes all files of `commit` under `folder`, as a project may depend on crates beside it. Returns
/// what stands for `root` there.
pub fn export(root: &Path, commit: &str, folder: &Path) -> Result<PathBuf> {
    let [top, prefix] =
        ["--show-toplevel", "--show-prefix"].map(|flag| git(root, &["rev-parse", flag]));
    let top = top?;
    let tree = folder.join("tree");
    let into = format!("--prefix={}/", tree.display());
    let steps: [&[&str]; 2] = [&["read-tree", commit], &["checkout-index", "--all", &into]];
    for arguments in steps {
        let mut git = Command::new("git");
        git.current_dir(top.trim_end_matches('\n')).args(arguments);
        output_of(git.env("GIT_INDEX_FILE", folder.join("index")))?;
    }
    Ok(tree.join(prefix?.trim_end_matches('\n')))
}

/// The path and text of each file under `folder`, which is relative to `root`.
pub fn files_at(root: &Path, revision: &str, folder: &str) -> Result<Vec<(String, String)>> {
    let commit = &commit(root, revision)?;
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
    if !root.ancestors().any(|folder| folder.join(".git").exists()) {
        return Ok(Vec::new());
    }
    let status = ["--no-optional-locks", "status", "--short", "--", "."];
    Ok(git(root, &status)?.lines().map(str::to_owned).collect())
}

fn git(root: &Path, arguments: &[&str]) -> Result<String> {
    output_of(Command::new("git").current_dir(root).args(arguments))
}

fn output_of(git: &mut Command) -> Result<String> {
    let output = git
        .output()
        .context_and_cure("cannot run git", "install it")?;
    if output.status.success() {
        String::from_utf8(output.stdout).context("git printed no text")
    } else {
        Err(String::from_utf8_lossy(&output.stderr)).context("git failed")
    }
}
