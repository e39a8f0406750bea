//! The `render` subcommand: a request as JSON on standard input, and the answer on standard output.

use std::{io::Write, sync::Arc};

use crate::{
    manager::Options,
    model::error::Result,
    preview::{
        render::{RenderRequest, render},
        sandbox::Sandbox,
    },
    registry::Registry,
};

pub(super) async fn run(mut operator: Registry, options: &Options) -> Result<()> {
    let request: RenderRequest = serde_json::from_str(&std::io::read_to_string(std::io::stdin())?)?;
    let backend = request.backend(&operator.kinds(), &operator.optional_kinds());
    let scope = options.install_scope(&request.namespace);
    let settings = options.settings(&mut operator, "render", &scope);
    let sandbox = Sandbox::new(operator, settings, scope, Arc::new(backend));
    let answer = serde_json::to_string(&render(&sandbox, &request).await)?;
    // On a line of its own, whatever the author's code has printed.
    Ok(writeln!(std::io::stdout(), "\n{answer}")?)
}
