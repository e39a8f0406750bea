use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use clap::ArgAction::Set;

use super::create_api::ApiArgs;
use crate::{
    description::Description,
    diagnostic::{Error, Result},
    fingerprint::Fingerprint,
    manifests,
    names::{Domain, ProjectName},
    project::{License, Project},
    scaffold,
    tree::Tree,
    ui,
};

#[derive(clap::Args)]
pub struct Args {
    /// The project's folder, which is created if need be [default: the current one]
    dir: Option<PathBuf>,

    /// The end of every API group
    #[arg(long, default_value = "example.com")]
    domain: String,

    /// The name of the crate, the binary and the chart [default: the folder's]
    #[arg(long, value_name = "NAME")]
    project_name: Option<String>,

    /// The author, for Cargo.toml
    #[arg(long)]
    owner: Option<String>,

    /// The licence, for Cargo.toml [default: none]
    #[arg(long)]
    license: Option<License>,

    /// Make installs watch only their own namespace by default
    #[arg(long, action = Set, default_value_t = false, value_name = "BOOL")]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    namespaced: bool,

    /// Print the changes as a diff, and write nothing
    #[arg(long)]
    dry_run: bool,

    /// Accepted as kubebuilder's; Rust needs no module path
    #[arg(long, hide = true)]
    repo: Option<String>,

    /// Accepted as kubebuilder's; every project takes any number of groups
    #[arg(long, hide = true, num_args = 0..=1, require_equals = true)]
    multigroup: Option<Option<bool>>,

    /// The kind of the first API, such as MyApp
    #[arg(long, help_heading = "First API")]
    kind: Option<String>,

    #[command(flatten, next_help_heading = "First API")]
    api: ApiArgs,
}

pub fn run(folder: &Path, args: Args) -> Result<()> {
    let root = args
        .dir
        .as_ref()
        .map_or(folder.into(), |it| folder.join(it));
    let root = root.canonicalize().unwrap_or(root);
    let project = Project {
        name: project_name(&root, &args)?,
        domain: Domain::new(&args.domain)?,
        namespaced: args.namespaced,
        owner: args.owner,
        license: args.license,
        max_description_length: None,
        allow: Vec::new(),
        apis: Vec::new(),
    };
    let mut tree = Tree::create(&root, project)?;
    let mut description = Description::default();
    scaffold::project(&mut tree)?;
    if let Some(kind) = &args.kind {
        let request = args.api.request(kind)?;
        scaffold::api(&mut tree, &mut description, request)?;
    }
    manifests::write(&mut tree, &mut description)?;
    super::finish(&mut tree, args.dry_run)?;
    if args.dry_run {
        return Ok(());
    }

    let root = root.canonicalize().unwrap_or(root);
    Fingerprint::renew(&root, BTreeSet::new())?;
    let place = root.display();
    ui::status("Created", format!("{} in {place}", tree.project.name));
    ui::note(match args.kind {
        Some(_) => "there, `make test` tests it and `make install run` runs it on your cluster",
        None => "there, add a kind with `opgen create api --kind MyApp`",
    });
    Ok(())
}

/// A name that was typed is taken as it is. That of the folder one happens to be in is adjusted.
fn project_name(root: &Path, args: &Args) -> Result<ProjectName> {
    if let Some(name) = &args.project_name {
        return ProjectName::new(name);
    }
    let folder = root.file_name().unwrap_or_default().to_string_lossy();
    if args.dir.as_ref().is_some_and(|it| it.file_name().is_some()) {
        return ProjectName::new(&folder);
    }
    ProjectName::suggest(&folder).ok_or_else(|| {
        let cause = format!("the folder's name, {folder:?}, makes no project name");
        Error::new(cause, "choose one with `--project-name my-operator`")
    })
}
