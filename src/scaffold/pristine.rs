//! What today's templates give for the kinds that a project has.

use super::{
    admission::Registered,
    api::{controller_template, variables},
    layout::Layout,
};
use crate::{
    diagnostic::Result,
    model::description::WebhookType,
    project::{Project, templates},
};

/// The path and text of each file that a kind can get from a template alone. Conversions are left
/// out, as they are made from the author's types.
pub fn files(project: &Project) -> Result<Vec<(String, String)>> {
    let config = &project.config;
    let mut files = Vec::new();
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
        let path = module(&layout.controller);
        let template = controller_template(controlled);
        add(api.controller, controlled, path, template)?;
        let is_tested = api.controller && is_own;
        add(
            is_tested,
            controlled,
            layout.test.clone(),
            "api/test.rs.tera",
        )?;

        let types = [
            (api.defaulting, WebhookType::Defaulting),
            (api.validation, WebhookType::Validation),
        ];
        for (_, type_) in types.into_iter().filter(|(wanted, _)| *wanted) {
            let path = module(&layout.webhook(type_.name()));
            // An upgrade must not change what a released webhook is called for.
            let registered = match project.base(&path)? {
                Some(base) if !base.contains(".on([") => Registered::default(),
                _ => Registered::new(project, api, &layout, type_)?,
            };
            let variables = registered.added_to(variables(project, api, &layout)?);
            let template = format!("webhook/{}.rs.tera", type_.name());
            files.push((path, templates::render(&template, &variables)?));
        }
    }
    Ok(files)
}
