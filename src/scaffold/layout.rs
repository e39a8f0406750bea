use crate::{
    diagnostic::{Error, Result},
    names::module_name,
    project::{Api, Project},
};

/// Where a kind's files are.
pub struct Layout {
    /// For the kind's controller, test and webhooks.
    pub name: String,
    pub types: Vec<String>,
    pub controller: Vec<String>,
    pub test: String,
    pub sample: String,
}

impl Layout {
    /// Of two kinds with one name, the later has its group in its controller's and test's names.
    pub fn of(project: &Project, api: &Api, index: Option<usize>) -> Result<Self> {
        let earlier = &project.apis[..index.unwrap_or(project.apis.len())];
        let types = types_module(project, api);
        let snake = |api: &Api| module_name(&api.kind, "controllers");
        let short_group = project.short_group(&api.group);
        let mut other_kinds = earlier.iter().take_while(|other| !other.is_same_kind(api));
        let name = match other_kinds.any(|other| snake(other) == snake(api)) {
            true => module_name(&format!("{short_group}-{}", api.kind), ""),
            false => snake(api),
        };
        let mut owned = earlier
            .iter()
            .filter(|other| (other.resource || other.imported) && (api.resource || api.imported));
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
            controller: vec!["controllers".to_owned(), name.clone()],
            name,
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
