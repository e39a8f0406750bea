use std::path::Path;

use clap::ArgAction::Set;

use super::save;
use crate::{
    diagnostic::Result,
    lint, manifests,
    model::names::{Kind, Version},
    project::Project,
    scaffold::{Removal, Selection},
    system::ui,
};

#[derive(clap::Args)]
pub struct ApiArgs {
    #[command(flatten)]
    target: Target,

    /// Whether the types and the CRD go too, and not only the reconciler
    #[arg(long, action = Set, default_value_t = true, value_name = "BOOL")]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    resource: bool,
}

#[derive(clap::Args)]
pub struct WebhookArgs {
    #[command(flatten)]
    target: Target,

    /// Remove the defaulting webhook [default: all webhooks]
    #[arg(long)]
    defaulting: bool,

    /// Remove the validating webhook
    #[arg(long)]
    programmatic_validation: bool,

    /// Remove the conversions
    #[arg(long)]
    conversion: bool,

    /// Only the conversions of these versions, separated by commas
    #[arg(long, value_delimiter = ',', value_name = "VERSION")]
    #[arg(requires = "conversion")]
    spoke: Vec<String>,
}

#[derive(clap::Args)]
struct Target {
    /// The kind, such as MyApp
    #[arg(long)]
    kind: String,

    /// The kind's group, if two have a kind of that name
    #[arg(long)]
    group: Option<String>,

    /// Only this version [default: all]
    #[arg(long)]
    version: Option<String>,

    /// Also delete your own files for it if you have edited them
    #[arg(long)]
    force: bool,

    /// Print the changes as a diff, and write nothing
    #[arg(long)]
    dry_run: bool,
}

pub fn api(folder: &Path, args: &ApiArgs) -> Result<()> {
    delete(folder, &args.target, |removal, selection| {
        removal.api(selection, args.resource)
    })
}

pub fn webhook(folder: &Path, args: &WebhookArgs) -> Result<()> {
    let spokes = args.spoke.iter().map(|spoke| Version::new(spoke));
    let spokes = spokes.collect::<Result<Vec<_>>>()?;
    let types = [
        args.defaulting,
        args.programmatic_validation,
        args.conversion,
    ];
    delete(folder, &args.target, |removal, selection| {
        removal.webhooks(selection, types, &spokes)
    })
}

fn delete(
    folder: &Path,
    target: &Target,
    remove: impl FnOnce(&mut Removal, &Selection) -> Result<()>,
) -> Result<()> {
    let mut project = Project::open(folder)?;
    let selection = Selection {
        kind: Kind::new(&target.kind)?,
        group: project.config.group_flag(target.group.as_deref())?,
        version: target.version.as_deref().map(Version::new).transpose()?,
    };
    let mut description = project.description()?;
    let mut removal = Removal::new(&mut project, &mut description, target.force);
    remove(&mut removal, &selection)?;
    let notes = removal.finish()?;
    manifests::write(&mut project, &mut description)?;
    save::finish(&mut project, target.dry_run)?;
    if !target.dry_run {
        save::report_changes(&project);
    }
    notes.iter().for_each(ui::warning);
    lint::remind(&project, &description)
}
