//! The Cargo.lock of a new project: the example's, under another name.

use crate::{
    diagnostic::{Error, Result},
    model::names::ProjectName,
    project::templates,
};

const HEADING: &str = "\n[[package]]\n";
const EXAMPLE: &str = "myapp-operator";

/// Whether a project gets the crate of that name from opgen. A project's own name may start like these.
pub fn is_opgens_crate(name: &str) -> bool {
    [
        "opgen-common",
        "opgen-control-plane",
        "opgen-runtime",
        "opgen-testkit",
    ]
    .contains(&name)
}

pub fn render(project: &ProjectName, runtime_version: &str) -> Result<String> {
    let mut packages = templates::raw("Cargo.lock.in")?.split(HEADING);
    let preamble = packages.next().unwrap_or_default();
    let mut renamed = Vec::new();
    for package in packages {
        let mut quoted = package.split('"').skip(1).step_by(2);
        renamed.push(match (quoted.next(), quoted.next()) {
            (Some(EXAMPLE), _) => (&**project, package.replacen(EXAMPLE, project, 1)),
            (Some(name), _) if name.replace('-', "_") == project.crate_name() => {
                return Err(Error::new(
                    format!("\"{project}\" is not a valid project name: a dependency has it"),
                    format!("try `--project-name {project}-operator`"),
                ));
            }
            (Some(name), Some(version)) if is_opgens_crate(name) => {
                (name, package.replacen(version, runtime_version, 1))
            }
            (name, _) => (name.unwrap_or_default(), package.to_owned()),
        });
    }
    // cargo's own order, so that the first build leaves the file as it is.
    renamed.sort_by_key(|(name, _)| *name);
    let packages = renamed.iter().map(|(_, text)| format!("{HEADING}{text}"));
    Ok(preamble.to_owned() + &packages.collect::<String>())
}
