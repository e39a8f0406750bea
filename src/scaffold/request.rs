//! Turns what was asked for into an entry of `opgen.toml`, or says why it cannot be one.

use super::built_in::BuiltIn;
use crate::{
    diagnostic::{Error, Result},
    model::{
        config::{Api, Config, Template},
        names::{Group, Image, Kind, Plural, Version},
    },
};

/// `None` is a flag that was not given.
pub struct Request {
    pub kind: Kind,
    pub group: Option<Group>,
    /// Whether the group is whole, whatever the project's domain.
    pub keeps_group: bool,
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
    pub types: Types,
    pub writes_controller: bool,
}

pub(super) enum Types {
    Fresh,
    /// Of the version at this place in the project.
    CopyOf(usize),
    Existing,
}

impl Request {
    pub(super) fn resolve(self, config: &Config, force: bool) -> Result<Resolved> {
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
        if self.resource {
            self.new_kind(config, force)
        } else {
            self.controller_only(config, force)
        }
    }

    fn new_kind(self, config: &Config, force: bool) -> Result<Resolved> {
        let own = || config.apis.iter().filter(|api| api.resource);
        let group = match (&self.group, own().next_back()) {
            (Some(group), _) if self.keeps_group => group.clone(),
            (Some(group), _) => config.qualify(group)?,
            (None, Some(latest)) => latest.group.clone(),
            (None, None) => config.qualify(&Group::new("apps")?)?,
        };
        let version = self
            .version
            .clone()
            .map_or_else(|| Version::new("v1"), Ok)?;
        let is_kind = |api: &Api| api.group == group && api.kind == self.kind;
        let index = config
            .apis
            .iter()
            .position(|other| is_kind(other) && other.version == version);
        let existing = index.map(|index| &config.apis[index]);
        match (existing, config.apis.iter().rposition(is_kind)) {
            (Some(existing), _) if !force => return Err(already_exists(existing)),
            (Some(existing), _) if own().filter(|other| is_kind(other)).count() > 1 => {
                let cause = format!(
                    "--force cannot start one of the versions of {} again",
                    existing.kind
                );
                return Err(Error::new(cause, "restore its files from version control"));
            }
            (None, Some(previous)) => return self.new_version(config, version, previous),
            _ => {}
        }

        let writes_controller = self.controller.unwrap_or(true);
        let api = Api {
            group,
            version,
            plural: self.plural.map_or_else(|| self.kind.default_plural(), Ok)?,
            kind: self.kind,
            namespaced: self.namespaced.unwrap_or(true),
            resource: true,
            controller: writes_controller || existing.is_some_and(|existing| existing.controller),
            template: self.template.unwrap_or(Template::Workload),
            controller_template: None,
            module: existing.and_then(|existing| existing.module.clone()),
            imported: false,
            image: self.image,
            image_container_port: self.port,
            defaulting: existing.is_some_and(|existing| existing.defaulting),
            validation: existing.is_some_and(|existing| existing.validation),
            converts_to: None,
            added_constraints: existing.is_none_or(|existing| existing.added_constraints),
            allow: existing.map_or(Vec::new(), |existing| existing.allow.clone()),
        };
        check_crd_name(&api)?;
        let others = config.apis.iter().filter(|other| !other.is_same_kind(&api));
        others
            .into_iter()
            .try_for_each(|other| check_distinct(&api, other))?;
        Ok(Resolved {
            api,
            index,
            types: Types::Fresh,
            writes_controller,
        })
    }

    fn controller_only(self, config: &Config, force: bool) -> Result<Resolved> {
        let cure = "drop --resource=false, or name a kind as in `--group core --kind ConfigMap`";
        let found = find_kind(
            config,
            &self.kind,
            self.group.as_deref(),
            self.version.as_deref(),
        );
        let (mut api, index) = found.map_err(|error| Error::new(error.cause, cure))?;
        let mut versions = config.apis.iter().filter(|other| other.is_same_kind(&api));
        if versions.any(|other| other.controller && !(force && other.version == api.version)) {
            return Err(Error::new(
                format!("{} already has a controller", self.kind),
                "edit it, or name its --version and pass --force to write it again",
            ));
        }
        api.controller = true;
        // A workload's reconciler needs a workload's types.
        api.controller_template = self
            .template
            .filter(|template| *template == Template::Blank && api.template != Template::Blank);
        Ok(Resolved {
            api,
            index,
            types: Types::Existing,
            writes_controller: true,
        })
    }

    /// Everything but the version follows from the previous one.
    fn new_version(self, config: &Config, version: Version, previous: usize) -> Result<Resolved> {
        let old = &config.apis[previous];
        let differs = self.plural.is_some_and(|plural| plural != old.plural)
            || self
                .namespaced
                .is_some_and(|namespaced| namespaced != old.namespaced)
            || self
                .template
                .is_some_and(|template| template != old.template);
        if differs || self.image.is_some() || self.port.is_some() {
            return Err(Error::new(
                format!(
                    "a new version of {} starts as a copy of {}",
                    old.kind, old.version
                ),
                "drop --plural, --namespaced, --template and --image, then edit the copy",
            ));
        }
        let has_controller = config
            .apis
            .iter()
            .any(|other| other.is_same_kind(old) && other.controller);
        let writes_controller = !has_controller && self.controller == Some(true);
        let api = Api {
            version,
            controller: writes_controller,
            controller_template: None,
            defaulting: false,
            validation: false,
            converts_to: None,
            ..old.clone()
        };
        Ok(Resolved {
            api,
            index: None,
            types: Types::CopyOf(previous),
            writes_controller,
        })
    }
}

/// A kind of the project, with its place there, or else one of Kubernetes's. Without a group or a
/// version it is the latest that was added.
pub(super) fn find_kind(
    config: &Config,
    kind: &Kind,
    group: Option<&str>,
    version: Option<&str>,
) -> Result<(Api, Option<usize>)> {
    let is_meant =
        |index: &usize| version.is_none_or(|version| *version == *config.apis[*index].version);
    if let Some(index) = places_of(config, kind, group).into_iter().rfind(is_meant) {
        return Ok((config.apis[index].clone(), Some(index)));
    }
    let built_in = BuiltIn::find(group, kind);
    let built_in =
        built_in.filter(|built_in| version.is_none_or(|version| version == built_in.version));
    let built_in = built_in.ok_or_else(|| {
        let place: Vec<&str> = group.into_iter().chain(version).collect();
        let place = if place.is_empty() {
            "any group".to_owned()
        } else {
            place.join("/")
        };
        Error::new(
            format!("neither this project nor Kubernetes has {kind} in {place}"),
            format!("check --group and --version, or add it with `opgen create api --kind {kind}`"),
        )
    })?;
    let api = Api {
        group: Group::new(built_in.group)?,
        version: Version::new(built_in.version)?,
        kind: kind.clone(),
        plural: Plural::new(built_in.plural)?,
        namespaced: built_in.namespaced,
        resource: false,
        controller: false,
        template: Template::Blank,
        controller_template: None,
        module: None,
        imported: false,
        image: None,
        image_container_port: None,
        defaulting: false,
        validation: false,
        converts_to: None,
        added_constraints: true,
        allow: Vec::new(),
    };
    Ok((api, None))
}

fn already_exists(api: &Api) -> Error {
    let cause = format!(
        "{} already exists in {}/{}",
        api.kind, api.group, api.version
    );
    let cure = if api.controller {
        "choose another kind, group or version, or pass --force to start it again and lose your edits"
    } else {
        "choose another kind or group; to give it a controller, pass --resource=false"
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
    if !group.contains('.') {
        let cause = format!("the group {group} has no dot, and the API server requires one");
        return Err(Error::new(
            cause,
            "give a --group, or use a --domain such as example.com",
        ));
    }
    // File systems allow 255 bytes, and the CRD's file has `_` and `.yaml` besides.
    if group.len() + api.plural.len() > 240 {
        let cause = format!("{}.{group} is too long a name for a CRD", api.plural);
        return Err(Error::new(cause, "shorten the group or the plural"));
    }
    Ok(())
}

/// The API server serves only the first of two CRDs in a group that share a name.
pub(super) fn check_distinct(api: &Api, other: &Api) -> Result<()> {
    let names = |api: &Api| [api.plural.to_string(), api.kind.to_lowercase()];
    let is_list_of = |a: &Api, b: &Api| *a.kind == format!("{}List", b.kind);
    let shares = names(api).iter().any(|name| names(other).contains(name));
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

/// Where the project has `kind`, in a group that is spelt in any of the usual ways.
pub(super) fn places_of(config: &Config, kind: &Kind, group: Option<&str>) -> Vec<usize> {
    let built_in = BuiltIn::find(group, kind);
    let is_meant = |index: &usize| {
        let api = &config.apis[*index];
        let names = [&api.group, config.short_group(&api.group)];
        let is_built_in = built_in
            .as_ref()
            .is_some_and(|built_in| built_in.group == &*api.group);
        api.kind == *kind && (group.is_none_or(|group| names.contains(&group)) || is_built_in)
    };
    (0..config.apis.len()).filter(is_meant).collect()
}
