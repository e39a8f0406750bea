//! The `render` subcommand: a request as JSON on standard input, and the answer on standard output.

use std::{io::Write, sync::Arc};

use super::flags::Flags;
use crate::{
    error::Result,
    preview::render::{Request, render},
    registry::Registry,
    sandbox::Sandbox,
};

pub(super) async fn run(mut operator: Registry, flags: &Flags) -> Result<()> {
    let request: Request = serde_json::from_str(&std::io::read_to_string(std::io::stdin())?)?;
    let backend = request.backend(&operator.kinds(), &operator.optional_kinds());
    let share = flags.share(&request.namespace);
    let settings = flags.settings(&mut operator, "render", &share);
    let sandbox = Sandbox::new(operator, settings, share, Arc::new(backend));
    let answer = serde_json::to_string(&render(&sandbox, &request).await)?;
    // On a line of its own, whatever the author's code has printed.
    Ok(writeln!(std::io::stdout(), "\n{answer}")?)
}
