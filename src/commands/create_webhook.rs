use std::path::Path;

use clap::ArgGroup;

use super::create::{CreateArgs, create};
use crate::{
    diagnostic::Result,
    model::names::{Kind, Version},
    scaffold::{self, WebhookRequest},
};

#[derive(clap::Args)]
#[command(group = ArgGroup::new("sort").required(true).multiple(true))]
pub struct Args {
    /// A kind of this project, or a built-in one such as Pod
    #[arg(long)]
    kind: String,

    /// The kind's group, if two have a kind of that name
    #[arg(long)]
    group: Option<String>,

    /// The version that the functions take, and the hub of a conversion [default: the latest]
    #[arg(long)]
    version: Option<String>,

    /// Add a function that sets defaults
    #[arg(long, group = "sort")]
    defaulting: bool,

    /// Add a function that judges creates, updates and deletes
    #[arg(long, group = "sort")]
    programmatic_validation: bool,

    /// Add conversions between the hub and each --spoke
    #[arg(long, group = "sort", requires = "spoke")]
    conversion: bool,

    /// The versions to convert to and from the hub, separated by commas
    #[arg(
        long,
        value_delimiter = ',',
        value_name = "VERSION",
        requires = "conversion"
    )]
    spoke: Vec<String>,

    #[command(flatten)]
    writing: CreateArgs,
}

pub fn run(folder: &Path, args: Args) -> Result<()> {
    create(folder, &args.writing, |project, description| {
        let spokes = args.spoke.iter().map(|spoke| Version::new(spoke));
        let request = WebhookRequest {
            kind: Kind::new(&args.kind)?,
            group: project.config.group_flag(args.group.as_deref())?,
            version: args.version.as_deref().map(Version::new).transpose()?,
            defaulting: args.defaulting,
            validation: args.programmatic_validation,
            spokes: spokes.collect::<Result<_>>()?,
        };
        scaffold::webhook(project, description, &request)
    })
}
