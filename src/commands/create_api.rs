use std::path::{Path, PathBuf};

use clap::ArgAction::Set;

use super::{
    crd_file,
    create::{CreateArgs, create},
};
use crate::{
    crd::{self, CrdView},
    diagnostic::{Error, Result},
    model::{
        config::{Config, Template},
        names::{Image, Kind, Plural, Version},
    },
    scaffold::{
        self, ImportRequest, Prediction, Request,
        application::{self, FieldFlag, Input, Options, Report},
    },
    system::disk,
};

#[derive(clap::Args)]
pub struct Args {
    /// The kind, such as MyApp
    #[arg(long, required_unless_present = "from_crd")]
    kind: Option<String>,

    /// Make the types from a CRD in this file, or in standard input for -
    #[arg(long, value_name = "FILE")]
    #[arg(conflicts_with_all = ["version", "plural", "template", "image", "image_container_port", "namespaced", "resource", "from_manifests"])]
    from_crd: Option<PathBuf>,

    /// With --from-crd, write types only: the CRD is somebody else's
    #[arg(long, requires = "from_crd")]
    external: bool,

    /// With --external, compile the kind's group in a crate of its own, which keeps rebuilds quick
    #[arg(long, requires = "external")]
    separate_crate: bool,

    #[command(flatten)]
    api: ApiArgs,

    /// Whether objects of the kind live in a namespace [default: true]
    #[arg(long, action = Set, value_name = "BOOL")]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    namespaced: Option<bool>,

    /// Whether to write the types and the CRD
    #[arg(long, action = Set, default_value_t = true, value_name = "BOOL")]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    resource: bool,

    #[command(flatten)]
    writing: CreateArgs,
}

/// The flags that `init` takes too.
#[derive(clap::Args)]
#[group(id = "api", multiple = true)]
pub struct ApiArgs {
    /// The API group, before the domain; '' for the domain alone [default: the latest used, else apps]
    #[arg(long)]
    group: Option<String>,

    /// The API version [default: v1]
    #[arg(long)]
    version: Option<String>,

    /// The resource's name in URLs and roles [default: from the kind]
    #[arg(long)]
    plural: Option<String>,

    /// Whether to write a reconciler [default: true]
    #[arg(long, action = Set, value_name = "BOOL")]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    controller: Option<bool>,

    /// What the types and the reconciler start as [default: workload]
    #[arg(long)]
    template: Option<Template>,

    /// The workload's default image [default: nginx:1.22]
    #[arg(long)]
    image: Option<String>,

    /// The port that the image listens on [default: 80]
    #[arg(long, value_name = "PORT", value_parser = clap::value_parser!(u16).range(1..))]
    image_container_port: Option<u16>,

    /// Make the kind's children from the manifests in this file or folder, or in standard input for -
    #[arg(long, value_name = "PATH")]
    #[arg(conflicts_with_all = ["controller", "template", "image", "image_container_port"])]
    from_manifests: Option<PathBuf>,

    /// With --from-manifests, make this value a field of the spec; give it once for each place
    #[arg(
        long,
        value_name = "NAME=KIND/OBJECT:PATH",
        requires = "from_manifests"
    )]
    field: Vec<FieldFlag>,

    /// With --from-manifests, let ClusterRoles, their bindings and webhook configurations be children
    #[arg(long, requires = "from_manifests")]
    cluster_access: bool,

    /// With --from-manifests, keep the objects' names and labels, for one instance in each namespace
    #[arg(long, requires = "from_manifests")]
    keep_names: bool,
}

impl ApiArgs {
    /// It reads the manifests, so that a project is not locked while a pipe fills.
    pub fn application(&self, folder: &Path) -> Result<Option<Options>> {
        let Some(path) = &self.from_manifests else {
            return Ok(None);
        };
        Ok(Some(Options {
            input: Input::read(folder, path)?,
            fields: self.field.clone(),
            cluster_access: self.cluster_access,
            keep_names: self.keep_names,
        }))
    }

    pub fn request(&self, kind: &str, config: &Config) -> Result<Request> {
        let existing = config.apis.iter().find(|api| *api.kind == *kind);
        Ok(Request {
            kind: existing.map_or_else(|| Kind::conventional(kind), |api| Ok(api.kind.clone()))?,
            group: config.group_flag(self.group.as_deref())?,
            keeps_group: self.group.as_deref() == Some(""),
            version: self.version.as_deref().map(Version::new).transpose()?,
            plural: self.plural.as_deref().map(Plural::new).transpose()?,
            namespaced: None,
            resource: true,
            controller: self.controller,
            template: self.template,
            image: self.image.as_deref().map(Image::new).transpose()?,
            port: self.image_container_port,
        })
    }
}

pub fn run(folder: &Path, args: Args) -> Result<()> {
    if let Some(file) = &args.from_crd {
        return import(folder, file, &args);
    }
    let kind = args.kind.as_deref().unwrap_or_default();
    if args.api.from_manifests.is_some() && (args.namespaced == Some(false) || !args.resource) {
        return Err(Error::new(
            "--from-manifests makes a new kind, whose objects live in the application's namespace",
            "drop --namespaced=false and --resource=false",
        ));
    }
    let application = args.api.application(folder)?;
    let mut report = Report::default();
    create(folder, &args.writing, |project, description| {
        let request = Request {
            namespaced: args.namespaced,
            resource: args.resource,
            ..args.api.request(kind, &project.config)?
        };
        match &application {
            Some(options) => application::add(project, description, request, options, &mut report),
            None => scaffold::api(project, description, request),
        }
    })?;
    report.print();
    Ok(())
}

fn import(folder: &Path, file: &Path, args: &Args) -> Result<()> {
    let crds = match file.to_str() {
        Some("-") => crd::parse("standard input", &disk::read_standard_input()?)?,
        _ => crd_file::read(&folder.join(file))?,
    };
    let crd = scaffold::select_crd(crds, args.kind.as_deref(), args.api.group.as_deref())?;
    let request = ImportRequest {
        external: args.external,
        separate_crate: args.separate_crate,
        controller: args.api.controller.unwrap_or(!args.external),
    };
    create(folder, &args.writing, |project, description| {
        scaffold::imported(project, description, CrdView::new(&crd), request)
            .map(|()| Prediction::Approximate)
    })
}
