//! The files of one kind.

use serde_json::{Value, json};

use super::{Request, built_in::BuiltIn, expected, project_variables, request::Resolved};
use crate::{
    description::Description,
    diagnostic::{Context, Error, Result},
    names::module_name,
    project::{Api, PROJECT_FILE, Project, Template},
    render,
    source::{self, Registration},
    tree::Tree,
    yaml,
};

const DEFAULT_IMAGE: &str = "nginx:1.22";
const DEFAULT_PORT: u16 = 80;

/// Whether the updated description is surely what the code would give.
#[derive(PartialEq)]
pub enum Certainty {
    Exact,
    /// The new code builds on the author's, which may have changed since it was scaffolded.
    Likely,
}

/// Scaffolds a kind, and adds to `description` what the new code would describe.
pub fn add(tree: &mut Tree, description: &mut Description, request: Request) -> Result<Certainty> {
    let resolved = request.resolve(&tree.project, tree.replaces_scaffolds)?;
    let Resolved { api, index, .. } = &resolved;
    let layout = Layout::of(&tree.project, api, *index)?;
    let variables = variables(&tree.project, api, &layout)?;
    let crate_name = tree.project.name.crate_name();

    if resolved.writes_types {
        write_module(tree, &layout.types, "api/types.rs.tera", &variables)?;
        let sample = render::file("api/sample.yaml.tera", &variables)?;
        tree.scaffold(&layout.sample, &sample)?;
        let type_path = format!("{}::{}", layout.types.join("::"), api.kind.type_name());
        expected::add_crd(
            description,
            format!("{crate_name}::{type_path}"),
            &variables,
        )?;
        source::register(&mut tree.plan, &crate_name, &Registration::Crd(type_path))?;
    }
    if resolved.writes_controller {
        let template = match api.template {
            Template::Workload => "api/workload_controller.rs.tera",
            Template::Blank => "api/blank_controller.rs.tera",
        };
        write_module(tree, &layout.controller, template, &variables)?;
        if api.resource {
            tree.scaffold(&layout.test, &render::file("api/test.rs.tera", &variables)?)?;
        }
        expected::add_controller(description, api);
        let registration = Registration::Controller(layout.controller.join("::"));
        source::register(&mut tree.plan, &crate_name, &registration)?;
    }

    let recorded = tree.plan.read(PROJECT_FILE)?.unwrap_or_default();
    let recorded = api.record_in(&recorded, *index)?;
    tree.plan.write(PROJECT_FILE, &recorded)?;
    tree.project = Project::parse(&recorded)?;
    Ok(match index {
        Some(_) => Certainty::Likely,
        None => Certainty::Exact,
    })
}

fn write_module(tree: &mut Tree, path: &[String], template: &str, variables: &Value) -> Result<()> {
    source::declare_modules(&mut tree.plan, path)?;
    let file = source::module_file(&tree.plan, path)?;
    tree.scaffold(&file, &render::file(template, variables)?)
}

/// Where a kind's files are.
struct Layout {
    types: Vec<String>,
    controller: Vec<String>,
    test: String,
    sample: String,
}

impl Layout {
    /// Of two kinds with one name, the later has its group in its controller's and test's names.
    fn of(project: &Project, api: &Api, index: Option<usize>) -> Result<Self> {
        let earlier = &project.apis[..index.unwrap_or(project.apis.len())];
        let types = types_module(project, api);
        let snake = |api: &Api| module_name(&api.kind, "controllers");
        let short_group = project.short_group(&api.group);
        let name = match earlier.iter().any(|other| snake(other) == snake(api)) {
            true => module_name(&format!("{short_group}-{}", api.kind), ""),
            false => snake(api),
        };
        let mut owned = earlier
            .iter()
            .filter(|other| other.resource && api.resource);
        if let Some(other) = owned.find(|other| types_module(project, other) == types) {
            return Err(Error::new(
                format!(
                    "{} in {} already has the module {}",
                    other.kind,
                    other.group,
                    types.join("::")
                ),
                "choose a kind or a group that differs by more than case and punctuation",
            ));
        }
        let kind = api.kind.to_lowercase();
        Ok(Self {
            types,
            test: format!("tests/{name}.rs"),
            controller: vec!["controllers".to_owned(), name],
            sample: format!("config/samples/{short_group}_{}_{kind}.yaml", api.version),
        })
    }
}

fn types_module(project: &Project, api: &Api) -> Vec<String> {
    let group = module_name(project.short_group(&api.group), "api");
    let version = module_name(&api.version, &group);
    let kind = module_name(&api.kind, &version);
    vec!["api".to_owned(), group, version, kind]
}

fn variables(project: &Project, api: &Api, layout: &Layout) -> Result<Value> {
    let built_in = BuiltIn::find(Some(&api.group), &api.kind).filter(|_| !api.resource);
    let image = api.image.as_deref().unwrap_or(DEFAULT_IMAGE);
    let conditions = render::raw("api/conditions.schema.json")?;
    let conditions: Value = serde_json::from_str(conditions).or_bug()?;
    let project_variables = project_variables(project);
    // Two kinds of one name would otherwise fight over their samples' children.
    let sample_name = layout.controller[1].replace('_', "");
    Ok(json!({
        "name": project_variables["name"],
        "crate_name": project_variables["crate_name"],
        "group": api.group,
        "version": api.version,
        "kind": api.kind,
        "kind_yaml": yaml::scalar(&api.kind)?,
        "plural": api.plural,
        "namespaced": api.namespaced,
        "workload": api.template == Template::Workload,
        "image": image,
        "image_yaml": yaml::scalar(image)?,
        "port": api.image_container_port.unwrap_or(DEFAULT_PORT),
        "built_in": built_in.is_some(),
        "type_name": built_in.as_ref().map_or(api.kind.type_name(), |it| it.kind.to_owned()),
        "module": built_in.map_or(layout.types.join("::"), |it| it.module_path()),
        "sample_path": layout.sample,
        "sample_name": format!("{sample_name}-sample"),
        "conditions_schema": conditions.to_string(),
    }))
}
