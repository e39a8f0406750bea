//! The flags of `init` and `upgrade` that say where a project takes the runtime from.

use std::path::{Path, PathBuf};

use crate::{
    diagnostic::{Error, Result},
    model::runtime_source::{GitReference, RuntimeSource},
    project::checkout,
};

#[derive(clap::Args)]
pub struct RuntimeArgs {
    /// Depend on opgen's crates in this git repository, and vendor nothing
    #[arg(long, value_name = "URL")]
    runtime_git: Option<String>,

    /// The commit or tag of that repository [default: its default branch]
    #[arg(
        long,
        value_name = "REV",
        requires = "runtime_git",
        conflicts_with = "runtime_path"
    )]
    runtime_rev: Option<String>,

    /// Depend on opgen's crates in this checkout of opgen, and vendor nothing
    #[arg(long, value_name = "DIR", conflicts_with = "runtime_git")]
    runtime_path: Option<PathBuf>,
}

impl RuntimeArgs {
    /// What the flags choose for the project at `root`, if any was given.
    pub fn source(&self, current_folder: &Path, root: &Path) -> Result<Option<RuntimeSource>> {
        if let Some(typed) = &self.runtime_path {
            return checkout::source(typed, current_folder, root).map(Some);
        }
        let Some(url) = self.runtime_git.clone() else {
            return Ok(None);
        };
        require_url(&url)?;
        let reference = self.runtime_rev.as_deref().map(revision).transpose()?;
        Ok(Some(RuntimeSource::Git { url, reference }))
    }
}

/// git also takes a plain path or `user@host:path`, but cargo does not.
fn require_url(text: &str) -> Result<()> {
    let authority = text
        .split_once("://")
        .and_then(|(_, rest)| rest.split('/').next());
    let user = authority.and_then(|authority| Some(authority.rsplit_once('@')?.0));
    // An SSH user is no secret, but a host of HTTPS takes a token in place of the user's name.
    if user.is_some_and(|user| user.contains(':') || text.starts_with("http")) {
        return Err(Error::new(
            "the URL of --runtime-git holds credentials, which would be committed in Cargo.toml",
            "leave out what stands before the @, and give it to a credential helper of git",
        ));
    }
    let is_in_scheme = |letter: char| letter.is_ascii_alphanumeric() || "+-.".contains(letter);
    let is_url = text.split_once("://").is_some_and(|(scheme, rest)| {
        !scheme.is_empty() && scheme.chars().all(is_in_scheme) && !rest.is_empty()
    });
    if is_url && !text.contains(char::is_control) {
        return Ok(());
    }
    Err(Error::new(
        format!("{text:?} is not a URL that cargo can fetch"),
        "start it with https://, ssh:// or file://; for a folder, use --runtime-path",
    ))
}

fn revision(text: &str) -> Result<GitReference> {
    let is_forbidden = |letter: char| letter.is_whitespace() || letter.is_control();
    if text.is_empty() || text.contains(is_forbidden) {
        return Err(Error::new(
            format!("{text:?} is not a revision"),
            "give --runtime-rev the hash of a commit, or a tag",
        ));
    }
    Ok(GitReference {
        key: "rev",
        value: text.to_owned(),
    })
}
