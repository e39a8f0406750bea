use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use clap::ArgAction::Set;

use super::{create_api::ApiArgs, runtime_args::RuntimeArgs, save};
use crate::{
    diagnostic::{Error, Result},
    manifests,
    model::{
        config::{Config, License},
        description::Description,
        names::{Domain, ProjectName},
        runtime_source::RuntimeSource,
    },
    project::{Fingerprint, Project, cargo},
    scaffold::{
        self, ExistingProject, Prediction,
        application::{self, Report},
    },
    system::ui,
};

#[derive(clap::Args)]
#[command(mut_group("api", |group| group.requires("kind")))]
pub struct Args {
    /// The project's folder, which is created if need be [default: the current one]
    dir: Option<PathBuf>,

    /// The end of every API group
    #[arg(long, default_value = "example.com")]
    domain: String,

    /// Take the kinds and webhooks from an opgen.toml, a kubebuilder PROJECT, or a folder with CRDs
    #[arg(long, value_name = "FILE", conflicts_with_all = ["domain", "kind"])]
    from: Option<PathBuf>,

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
    #[arg(long, action = Set, value_name = "BOOL")]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    namespaced: Option<bool>,

    #[command(flatten)]
    runtime: RuntimeArgs,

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
        .map_or(folder.into(), |dir| folder.join(dir));
    let root = root.canonicalize().unwrap_or(root);
    let existing = args
        .from
        .as_ref()
        .map(|file| ExistingProject::read(&folder.join(file)))
        .transpose()?;
    let runtime_source = args.runtime.source(folder, &root)?;
    let runtime_source = runtime_source.unwrap_or(RuntimeSource::Vendored);
    let application = args.api.application(folder)?;
    let mut report = Report::default();
    let mut config = Config {
        name: project_name(&root, &args)?,
        domain: Domain::new(&args.domain)?,
        namespaced: args.namespaced == Some(true),
        owner: args.owner,
        license: args.license,
        max_description_length: None,
        allow: Vec::new(),
        eject: Vec::new(),
        verify: Default::default(),
        apis: Vec::new(),
    };
    if let Some(ExistingProject { config: old, .. }) = &existing {
        config = Config {
            name: config.name,
            namespaced: config.namespaced || old.namespaced,
            owner: config.owner.or(old.owner.clone()),
            license: config.license.or(old.license),
            eject: Vec::new(),
            apis: Vec::new(),
            ..old.clone()
        };
    }
    let mut project = Project::create(&root, config)?;
    let mut description = Description::default();
    scaffold::project(&mut project, &runtime_source)?;
    let mut prediction = Prediction::Exact;
    if let Some(kind) = &args.kind {
        let request = args.api.request(kind, &project.config)?;
        if args.namespaced == Some(false) {
            ui::note(format!(
                "here --namespaced is about installs, so {kind} is namespaced; for a cluster-scoped kind, use `opgen create api --namespaced=false`"
            ));
        }
        prediction = match &application {
            Some(options) => application::add(
                &mut project,
                &mut description,
                request,
                options,
                &mut report,
            )?,
            None => scaffold::api(&mut project, &mut description, request)?,
        };
    }
    if let Some(existing) = &existing {
        existing.port_into(&mut project, &mut description)?;
        prediction = Prediction::Approximate;
    }
    manifests::write(&mut project, &mut description)?;
    save::finish(&mut project, args.dry_run)?;
    report.print();
    if args.dry_run {
        return Ok(());
    }

    let root = root.canonicalize().unwrap_or(root);
    // Only a build can tell what a runtime from elsewhere consists of, and whether it is this opgen's.
    if prediction == Prediction::Exact
        && runtime_source == RuntimeSource::Vendored
        && let Some(fingerprint) = Fingerprint::take(&root, BTreeSet::new())
    {
        fingerprint.record(&root)?;
    }
    let place = root.display();
    ui::status("Created", format!("{} in {place}", project.config.name));
    if let Some(outer) = cargo::workspace_around(&root) {
        let inner = root.strip_prefix(&outer).unwrap_or(&root);
        ui::note(format!(
            "it is a Cargo workspace of its own; so that the one around it leaves it alone, \
             add {inner:?} to `exclude` in {}",
            outer.join("Cargo.toml").display()
        ));
    }
    ui::note(match args.kind {
        _ if prediction == Prediction::Approximate => {
            "there, run `opgen gen` to build the manifests from the new types"
        }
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
    if args
        .dir
        .as_ref()
        .is_some_and(|folder| folder.file_name().is_some())
    {
        return ProjectName::new(&folder);
    }
    ProjectName::suggest(&folder).ok_or_else(|| {
        let cause = format!("the folder's name, {folder:?}, makes no project name");
        Error::new(cause, "choose one with `--project-name my-operator`")
    })
}
