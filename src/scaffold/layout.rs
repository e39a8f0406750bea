use crate::{
    diagnostic::{Error, Result},
    model::{
        config::{Api, Config, PROJECT_FILE},
        names::module_name,
    },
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
    pub fn of(config: &Config, api: &Api, index: Option<usize>) -> Result<Self> {
        let earlier = &config.apis[..index.unwrap_or(config.apis.len())];
        let types = types_module(config, api);
        let short_group = config.short_group(&api.group);
        let name = Self::name_of(config, api)?;
        let mut owned = earlier
            .iter()
            .filter(|other| other.has_types() && api.has_types());
        if let Some(other) = owned.find(|other| types_module(config, other) == types) {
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

    /// Of two kinds with one name, the later has its group in its controller's and test's names.
    pub fn name_of(config: &Config, api: &Api) -> Result<String> {
        let snake = |api: &Api| module_name(&api.kind, "controllers");
        let mut versions = config.apis.iter().filter(|other| other.is_same_kind(api));
        if let Some(name) = versions.find_map(|other| other.module.as_ref()) {
            return match syn::parse_str::<syn::Ident>(name) {
                Ok(parsed) if parsed == name => Ok(name.clone()),
                _ => Err(Error::new(
                    format!("`module = {name:?}` in {PROJECT_FILE} is not a module's name"),
                    "restore that line from version control",
                )),
            };
        }
        let mut earlier = config
            .apis
            .iter()
            .take_while(|other| !other.is_same_kind(api));
        let name = snake(api);
        let group = config.short_group(&api.group);
        Ok(if earlier.any(|other| snake(other) == name) {
            module_name(&format!("{group}-{}", api.kind), "")
        } else {
            name
        })
    }

    /// From the crate's root.
    pub fn type_path(&self, api: &Api) -> String {
        format!("{}::{}", self.types.join("::"), api.kind.type_name())
    }

    pub fn webhook(&self, name: &str) -> Vec<String> {
        let kind = module_name(&self.name, "webhooks");
        let name = module_name(name, &kind);
        vec!["webhooks".to_owned(), kind, name]
    }
}

fn types_module(config: &Config, api: &Api) -> Vec<String> {
    let group = module_name(config.short_group(&api.group), "api");
    let version = module_name(&api.version, &group);
    let kind = module_name(&api.kind, &version);
    vec!["api".to_owned(), group, version, kind]
}
