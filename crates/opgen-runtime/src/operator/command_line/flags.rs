//! The operator's command line.

use std::path::PathBuf;

use clap::{ArgMatches, FromArgMatches, Parser, Subcommand, ValueEnum, parser::ValueSource};
use tracing_subscriber::filter::Targets;

use crate::manager::Options;

/// A Kubernetes operator. It uses KUBECONFIG, ~/.kube/config or the pod's service account.
#[derive(Parser)]
#[group(skip)]
// So that the chart's `extraArgs` can replace a flag that the chart sets.
#[command(args_override_self = true)]
pub(crate) struct Flags {
    #[command(subcommand)]
    pub command: Option<Command>,

    #[command(flatten)]
    pub options: Options,

    /// A level, or levels by module, as in info,kube=debug
    #[arg(long, env = "RUST_LOG", default_value = "info", value_name = "FILTER")]
    pub log_level: Targets,

    #[arg(long, default_value = "text")]
    pub log_format: Format,
}

#[derive(Clone, Subcommand)]
pub(crate) enum Command {
    /// Print the CRDs and permissions as JSON, for `opgen gen`
    Describe,
    /// Rewrite every object in its kind's storage version, and trim storedVersions
    MigrateStorage,
    /// Show what this build would change in the cluster, and change nothing
    Plan(PlanFlags),
    /// Answer a request of `opgen render` on standard input
    #[command(hide = true)]
    Render,
}

#[derive(Clone, clap::Args)]
pub(crate) struct PlanFlags {
    /// Only this object, and those that it affects [default: all, or those of --filename]
    #[arg(value_name = "KIND/NAME")]
    pub object: Option<String>,
    /// Plan as if the objects in this file were applied; - for standard input
    #[arg(short, long, value_name = "FILE")]
    pub filename: Vec<PathBuf>,
    /// Only the objects of this namespace, which is also that of those that name none
    #[arg(short, long)]
    pub namespace: Option<String>,
    /// The kubectl context [default: the current one, or the pod's service account]
    #[arg(long, value_name = "NAME")]
    pub context: Option<String>,
    /// How to print the plan
    #[arg(long, default_value = "text")]
    pub output: Format,
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Format {
    Text,
    Json,
}

impl Flags {
    /// Ends the process if a flag is wrong.
    pub fn from_matches(matches: &ArgMatches) -> Self {
        let mut flags = Self::from_arg_matches(matches).unwrap_or_else(|error| error.exit());
        // The log would tell of writes that were never made, and an author's lines are not redacted.
        if flags.previews() && matches.value_source("log_level") == Some(ValueSource::DefaultValue)
        {
            flags.log_level = Targets::new();
        }
        flags
    }

    pub fn previews(&self) -> bool {
        matches!(self.command, Some(Command::Plan(_) | Command::Render))
    }
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn the_last_of_a_repeated_flag_wins() {
        let arguments = [
            "shop",
            "--log-level=info",
            "--leader-elect",
            "--webhook-port=1",
            "--leader-elect=false",
            "--webhook-port=2",
        ];
        let options = Flags::try_parse_from(arguments).unwrap().options;
        assert_eq!((options.leader_elect, options.webhook_port), (false, 2));
    }

    #[test]
    fn the_help_is_about_the_operator_and_not_its_options() {
        let help = Flags::command().render_long_help().to_string();
        assert!(help.starts_with("A Kubernetes operator."), "{help}");
    }
}
