use std::path::{Path, PathBuf};

use clap::builder::PossibleValuesParser;

use super::{crd_file, output::Output};
use crate::{
    crd::breaking::{self, Changes},
    diagnostic::{Error, Result},
    formats::json::to_json,
    system::ui,
};

#[derive(clap::Args)]
pub struct Args {
    /// A file with the CRDs as users have them
    old: PathBuf,

    /// A file with the CRDs as they would become
    new: PathBuf,

    /// Sorts of change that are only noted, separated by commas
    #[arg(
        long,
        value_name = "LIST",
        value_delimiter = ',',
        hide_possible_values = true
    )]
    #[arg(value_parser = PossibleValuesParser::new(Changes::NAMES))]
    allow: Vec<String>,

    /// How to print the breaking changes
    #[arg(long, default_value = "text")]
    output: Output,
}

pub fn run(folder: &Path, args: &Args) -> Result<()> {
    let read = |path| crd_file::read(&folder.join(path));
    report(
        &breaking::changes(&read(&args.old)?, &read(&args.new)?).allowing(&args.allow),
        args.output,
    )
}

/// Prints the breaking changes, and fails if there are any.
pub fn report(changes: &Changes, output: Output) -> Result<()> {
    let Changes { breaking, notes } = changes;
    match output {
        Output::Text => {
            notes.iter().for_each(ui::note);
            ui::output(&String::from_iter(
                breaking.iter().map(|change| format!("{change}\n")),
            ));
        }
        Output::Json => ui::output(&to_json(changes)?),
    }
    if breaking.is_empty() {
        ui::status("Compatible", "no change breaks a user");
        return Ok(());
    }
    Err(Error::new(
        format!("{} of the changes would break users", breaking.len()),
        "undo them; a change to a schema can go into a new version, with `opgen create api --version`. \
         To accept a sort of change, pass its name to --allow",
    ))
}
