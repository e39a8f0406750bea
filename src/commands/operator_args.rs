//! What follows `--`, on the commands that run the operator.

use opgen_control_plane::check_argument;

#[derive(clap::Args)]
pub struct OperatorArgs {
    /// Flags for the operator
    #[arg(last = true, value_name = "ARGS", value_parser = check_argument)]
    pub arguments: Vec<String>,
}
