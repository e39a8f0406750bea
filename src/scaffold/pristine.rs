//! What today's templates give for the kinds that a project has.

use super::{
    api::{controller_template, variables},
    layout::Layout,
};
use crate::{
    diagnostic::Result,
    project::{Project, templates},
};

/// The path and text of each file that a kind can get from a template alone. Conversions are left
/// out, as they are made from the author's types.
pub fn files(project: &Project) -> Result<Vec<(String, String)>> {
    let (config, mut files) = (&project.config, Vec::new());
    for (index, api) in config.apis.iter().enumerate() {
        let layout = Layout::of(config, api, Some(index))?;
        let module = |path: &[String]| format!("src/{}.rs", path.join("/"));
        let mut add = |wanted: bool, api, path: String, template: &str| -> Result<()> {
            if wanted {
                let variables = variables(project, api, &layout)?;
                files.push((path, templates::render(template, &variables)?));
            }
            Ok(())
        };
        let is_own = api.resource && !api.imported;
        add(is_own, api, module(&layout.types), "api/types.rs.tera")?;
        add(is_own, api, layout.sample.clone(), "api/sample.yaml.tera")?;

        let controlled = &api.as_controller();
        let (path, template) = (module(&layout.controller), controller_template(controlled));
        add(api.controller, controlled, path, template)?;
        let is_tested = api.controller && is_own;
        add(
            is_tested,
            controlled,
            layout.test.clone(),
            "api/test.rs.tera",
        )?;

        for (wanted, name) in [
            (api.defaulting, "defaulting"),
            (api.validation, "validation"),
        ] {
            let template = format!("webhook/{name}.rs.tera");
            add(wanted, api, module(&layout.webhook(name)), &template)?;
        }
    }
    Ok(files)
}
