//! Turns what was asked for into an entry of `opgen.toml`, or says why it cannot be one.

use super::built_in::BuiltIn;
use crate::{
    diagnostic::{Error, Result},
    names::{Group, Image, Kind, Plural, Version},
    project::{Api, Project, Template},
};

/// `None` is a flag that was not given.
pub struct Request {
    pub kind: Kind,
    pub group: Option<Group>,
    pub version: Option<Version>,
    pub plural: Option<Plural>,
    pub namespaced: Option<bool>,
    pub resource: bool,
    pub controller: Option<bool>,
    pub template: Option<Template>,
    pub image: Option<Image>,
    pub port: Option<u16>,
}

pub(super) struct Resolved {
    pub api: Api,
    /// Its place in the project, if it has one already.
    pub index: Option<usize>,
    pub writes_types: bool,
    pub writes_controller: bool,
}

impl Request {
    pub(super) fn resolve(self, project: &Project, force: bool) -> Result<Resolved> {
        if !self.resource && self.controller == Some(false) {
            let cause = "with neither a resource nor a controller there is nothing to create";
            return Err(Error::new(
                cause,
                "drop --resource=false or --controller=false",
            ));
        }
        let is_workload = self.resource && self.template != Some(Template::Blank);
        if !is_workload && (self.image.is_some() || self.port.is_some()) {
            return Err(Error::new(
                "--image and --image-container-port set defaults in the types of a workload",
                "drop them, or drop --template blank and --resource=false",
            ));
        }
        match self.resource {
            true => self.new_kind(project, force),
            false => self.controller_only(project, force),
        }
    }

    fn new_kind(self, project: &Project, force: bool) -> Result<Resolved> {
        let latest = project.apis.iter().rfind(|api| api.resource);
        let group = match (&self.group, latest) {
            (Some(group), _) => project.qualify(group)?,
            (None, Some(latest)) => latest.group.clone(),
            (None, None) => project.qualify(&Group::new("apps")?)?,
        };
        let writes_controller = self.controller.unwrap_or(true);
        let mut api = Api {
            group,
            version: self.version.map_or_else(|| Version::new("v1"), Ok)?,
            plural: self.plural.map_or_else(|| self.kind.default_plural(), Ok)?,
            kind: self.kind,
            namespaced: self.namespaced.unwrap_or(true),
            resource: true,
            controller: writes_controller,
            template: self.template.unwrap_or(Template::Workload),
            image: self.image,
            image_container_port: self.port,
        };
        check_crd_name(&api)?;

        let index = project.apis.iter().position(|it| it.is_same_kind(&api));
        if let Some(existing) = index.map(|index| &project.apis[index]) {
            if !force || existing.version != api.version {
                return Err(already_exists(existing));
            }
            api.controller |= existing.controller;
        }
        let others = project.apis.iter().filter(|it| !it.is_same_kind(&api));
        others
            .into_iter()
            .try_for_each(|it| check_distinct(&api, it))?;
        Ok(Resolved {
            api,
            index,
            writes_types: true,
            writes_controller,
        })
    }

    fn controller_only(self, project: &Project, force: bool) -> Result<Resolved> {
        let group = self.group.as_deref();
        let built_in = BuiltIn::find(group, &self.kind);
        let is_meant = |api: &Api| {
            let names = [&api.group, project.short_group(&api.group)];
            let is_built_in = built_in.as_ref().is_some_and(|it| it.group == &*api.group);
            api.kind == self.kind
                && (group.is_none_or(|it| names.contains(&it)) || is_built_in)
                && self.version.as_ref().is_none_or(|it| *it == api.version)
        };
        let index = project.apis.iter().rposition(is_meant);
        let api = match (index, built_in) {
            (Some(index), _) if project.apis[index].controller && !force => {
                return Err(Error::new(
                    format!("{} already has a controller", self.kind),
                    "edit it, or pass --force to write it again and lose your edits",
                ));
            }
            (Some(index), _) => {
                let existing = project.apis[index].clone();
                let template = self.template.filter(|it| *it == Template::Blank);
                Api {
                    controller: true,
                    template: template.unwrap_or(existing.template),
                    ..existing
                }
            }
            (None, Some(it)) if self.version.as_deref().is_none_or(|v| v == it.version) => Api {
                group: Group::new(it.group)?,
                version: Version::new(it.version)?,
                kind: self.kind,
                plural: Plural::new(it.plural)?,
                namespaced: it.namespaced,
                resource: false,
                controller: true,
                template: Template::Blank,
                image: None,
                image_container_port: None,
            },
            (None, _) => {
                return Err(Error::new(
                    format!(
                        "--resource=false needs an existing type, and neither this project nor \
                         Kubernetes has {} in that group and version",
                        self.kind
                    ),
                    "drop --resource=false, or name a kind as in `--group core --kind ConfigMap`",
                ));
            }
        };
        Ok(Resolved {
            api,
            index,
            writes_types: false,
            writes_controller: true,
        })
    }
}

fn already_exists(api: &Api) -> Error {
    let cause = format!(
        "{} already exists in {}/{}",
        api.kind, api.group, api.version
    );
    let cure = match api.controller {
        true => {
            "choose another kind or group, or pass --force to start it again and lose your edits"
        }
        false => "choose another kind or group; to give it a controller, pass --resource=false",
    };
    Error::new(cause, cure)
}

fn check_crd_name(api: &Api) -> Result<()> {
    let group = &api.group;
    let dotted = format!(".{group}");
    if dotted.ends_with(".k8s.io") || dotted.ends_with(".kubernetes.io") {
        let cause = format!("Kubernetes keeps the group {group} for its own APIs");
        return Err(Error::new(cause, "use a --domain of your own"));
    }
    // File systems allow 255 bytes, and the CRD's file has `_` and `.yaml` besides.
    if group.len() + api.plural.len() > 240 {
        let cause = format!("{}.{group} is too long a name for a CRD", api.plural);
        return Err(Error::new(cause, "shorten the group or the plural"));
    }
    Ok(())
}

/// The API server serves only the first of two CRDs in a group that share a name.
fn check_distinct(api: &Api, other: &Api) -> Result<()> {
    let names = |api: &Api| [api.plural.to_string(), api.kind.to_lowercase()];
    let is_list_of = |a: &Api, b: &Api| *a.kind == format!("{}List", b.kind);
    let shares = names(api).iter().any(|it| names(other).contains(it));
    if api.group == other.group && (shares || is_list_of(api, other) || is_list_of(other, api)) {
        return Err(Error::new(
            format!(
                "{} ({}) would share a name with {} ({}) in {}",
                api.kind, api.plural, other.kind, other.plural, api.group
            ),
            "choose another --kind, --plural or --group",
        ));
    }
    Ok(())
}
