//! What a Go project is to become. Its CRDs are the truth. PROJECT, which is seldom kept up, its webhook
//! configurations and its source only say which kinds have a controller or a webhook.

use serde_json::Value;

use super::tree::{GoSource, Tree};
use crate::{
    crd::CrdView,
    diagnostic::{Error, Result},
    formats::{
        json::{list, text},
        yaml,
    },
    model::{
        config::{Api, Config, Template},
        names::{Domain, Group, Kind, Plural, ProjectName, Version},
    },
    scaffold::built_in::BuiltIn,
    system::{disk, ui},
};

/// `project` is null if there is no PROJECT.
pub(super) fn config(
    project: &Value,
    crds: &[Value],
    tree: &Tree,
    go: &GoSource,
) -> Result<Config> {
    let crds = Vec::from_iter(crds.iter().map(CrdView::new));
    let mut apis = Vec::new();
    for crd in &crds {
        for version in crd.versions() {
            let api = new_api(crd.group(), version.name(), crd.kind(), Some(crd.plural()))?;
            apis.push(Api {
                resource: true,
                namespaced: crd.is_namespaced(),
                ..api
            });
        }
    }
    let listed = add_hints(&mut apis, project, &crds, go)?;
    for (index, resource) in listed
        .iter()
        .filter(|(_, resource)| resource["webhooks"]["conversion"] == true)
    {
        // Older projects mark every version, and list no spokes.
        let is_hub = resource["webhooks"]["spoke"].is_array();
        let stored = stored_version(*index, &apis, &crds).filter(|_| !is_hub);
        convert_to(stored.unwrap_or(*index), &mut apis);
    }
    for crd in &crds {
        let is_stored =
            |other: &Api| is_crd_of(*crd, other) && *other.version == *crd.storage_version();
        let Some(stored) = apis.iter().position(is_stored) else {
            continue;
        };
        if crd.has_conversion_webhook() {
            convert_to(stored, &mut apis);
        }
        let is_told = !is_old(project)
            && listed
                .iter()
                .any(|(index, _)| is_crd_of(*crd, &apis[*index]));
        apis[stored].controller |=
            go.reconciled.contains_key(crd.kind()) || go.reconciled.is_empty() && !is_told;
    }
    add_built_in_controllers(&mut apis, go)?;
    add_configured_webhooks(&mut apis, tree)?;
    keep_one_of_each(&mut apis, &crds);
    Ok(Config {
        // `init` takes the name from the new folder.
        name: ProjectName::new("ported")?,
        domain: domain_of(project, &apis)?,
        namespaced: project["namespaced"] == true,
        owner: None,
        license: None,
        max_description_length: None,
        allow: Vec::new(),
        eject: Vec::new(),
        verify: Default::default(),
        apis,
    })
}

pub(super) fn parse(name: &str, text: &str) -> Result<Value> {
    let refusal = |why: String| {
        let cause = format!("cannot read {name} as a kubebuilder PROJECT: {why}");
        Error::new(
            cause,
            "correct it, or move it away and name its folder, to port the CRDs alone",
        )
    };
    let mut project = yaml::objects(text)
        .map_err(refusal)?
        .into_iter()
        .next()
        .unwrap_or_default();
    if !["domain", "resources", "repo", "layout", "projectName"]
        .iter()
        .any(|field| project.get(field).is_some())
    {
        return Err(refusal("it has no domain and no resources".to_owned()));
    }
    if project["version"].is_number() {
        project["version"] = project["version"].to_string().into();
    }
    Ok(project)
}

/// Returns each entry of PROJECT that stands for one of `apis`, with its place there.
fn add_hints<'a>(
    apis: &mut Vec<Api>,
    project: &'a Value,
    crds: &[CrdView],
    go: &GoSource,
) -> Result<Vec<(usize, &'a Value)>> {
    let mut listed = Vec::new();
    for resource in list(&project["resources"]) {
        let hint = match hint_of(project, resource) {
            Err(error) if !crds.is_empty() => {
                ui::note(format!("passed over, as {}", error.cause));
                continue;
            }
            hint => hint?,
        };
        let has_no_type = !go.structs.is_empty() && !go.structs.contains(&*hint.kind);
        let index = match place_of(&hint, apis, crds) {
            Some(index) => index,
            None if hint.resource && has_no_type && !crds.is_empty() => {
                ui::note(format!(
                    "PROJECT lists {}, which has neither a CRD nor a Go type",
                    hint.kind
                ));
                continue;
            }
            None => {
                apis.push(hint.clone());
                apis.len() - 1
            }
        };
        apis[index].controller |= hint.controller;
        apis[index].defaulting |= hint.defaulting;
        apis[index].validation |= hint.validation;
        listed.push((index, resource));
    }
    Ok(listed)
}

fn domain_of(project: &Value, apis: &[Api]) -> Result<Domain> {
    let group = apis
        .iter()
        .find(|other| other.resource)
        .map_or("example.com", |other| &other.group);
    let parent = group
        .split_once('.')
        .map(|(_, parent)| parent)
        .filter(|parent| parent.contains('.'));
    Domain::new(text(&project["domain"])).or_else(|_| Domain::new(parent.unwrap_or(group)))
}

/// Such a PROJECT lists only its own kinds, and says nothing of controllers.
fn is_old(project: &Value) -> bool {
    let has_api = list(&project["resources"])
        .iter()
        .any(|resource| resource.get("api").is_some());
    project["version"] == "2" || project["version"] == "3-alpha" && !has_api
}

fn hint_of(project: &Value, resource: &Value) -> Result<Api> {
    let is_old = is_old(project);
    let short_group = text(&resource["group"]);
    let kind = text(&resource["kind"]);
    let is_own = resource["api"].is_object() || is_old;
    // Some list a Pod's controller under their own group.
    let is_misfiled = short_group.is_empty() || resource["domain"] == project["domain"];
    let built_in = BuiltIn::find(Some(short_group), kind)
        .or(BuiltIn::find(None, kind).filter(|_| is_misfiled));
    let built_in = built_in.filter(|_| !is_own && resource["external"] != true);
    let domain = resource["domain"]
        .as_str()
        .or(project["domain"].as_str().filter(|_| is_own));
    let parts = [short_group, domain.unwrap_or_default()]
        .into_iter()
        .filter(|part| !part.is_empty());
    let group = built_in
        .as_ref()
        .map_or(Vec::from_iter(parts).join("."), |built_in| {
            built_in.group.to_owned()
        });
    let api = new_api(
        &group,
        text(&resource["version"]),
        kind,
        resource["plural"].as_str(),
    );
    let api = api.map_err(|error| {
        Error::new(
            format!("in a resource of PROJECT, {}", error.cause),
            "correct that entry, or remove it",
        )
    })?;
    Ok(Api {
        resource: is_own,
        namespaced: resource["api"]["namespaced"] == true || is_old,
        controller: resource["controller"] == true || resource["controllers"].is_array(),
        defaulting: resource["webhooks"]["defaulting"] == true,
        validation: resource["webhooks"]["validation"] == true,
        ..api
    })
}

fn new_api(group: &str, version: &str, kind: &str, plural: Option<&str>) -> Result<Api> {
    let kind = Kind::new(kind)?;
    Ok(Api {
        group: Group::new(group)?,
        version: Version::new(version)?,
        plural: plural.map_or_else(|| kind.default_plural(), Plural::new)?,
        kind,
        namespaced: true,
        resource: false,
        controller: false,
        template: Template::Blank,
        controller_template: None,
        module: None,
        imported: true,
        image: None,
        image_container_port: None,
        defaulting: false,
        validation: false,
        converts_to: None,
        added_constraints: false,
        allow: Vec::new(),
    })
}

fn is_crd_of(crd: CrdView, api: &Api) -> bool {
    (crd.group(), crd.kind()) == (&api.group, &api.kind)
}

fn stored_version(index: usize, apis: &[Api], crds: &[CrdView]) -> Option<usize> {
    let crd = crds.iter().find(|crd| is_crd_of(**crd, &apis[index]))?;
    apis.iter()
        .position(|other| is_crd_of(*crd, other) && *other.version == *crd.storage_version())
}

/// PROJECT may have a kind's group wrong, or a version that is gone.
fn place_of(hint: &Api, apis: &[Api], crds: &[CrdView]) -> Option<usize> {
    let namesakes = crds
        .iter()
        .filter(|crd| hint.resource && crd.kind().eq_ignore_ascii_case(&hint.kind));
    let likeness = |crd: &&CrdView| (strsim::jaro(crd.group(), &hint.group) * 1000.0) as u32;
    let is_kind = |api: &Api| match namesakes.clone().max_by_key(likeness) {
        Some(crd) => is_crd_of(*crd, api),
        None => api.is_same_kind(hint),
    };
    let exact = apis
        .iter()
        .position(|other| is_kind(other) && other.version == hint.version);
    exact.or_else(|| stored_version(apis.iter().position(is_kind)?, apis, crds))
}

/// Unless the kind has a hub already.
fn convert_to(hub: usize, apis: &mut [Api]) {
    let hub = apis[hub].clone();
    if !apis
        .iter()
        .any(|other| other.is_same_kind(&hub) && other.converts_to.is_some())
    {
        let spokes = apis
            .iter_mut()
            .filter(|other| other.is_same_kind(&hub) && other.version != hub.version);
        spokes.for_each(|other| other.converts_to = Some(hub.version.clone()));
    }
}

/// A kind has one controller, and one webhook of each type for all its versions. They go to the stored version,
/// or else to the first that has one.
fn keep_one_of_each(apis: &mut [Api], crds: &[CrdView]) {
    let flags: [fn(&mut Api) -> &mut bool; 3] = [
        |it| &mut it.controller,
        |other| &mut other.defaulting,
        |other| &mut other.validation,
    ];
    for (index, flag) in (0..apis.len()).flat_map(|index| flags.map(|flag| (index, flag))) {
        if std::mem::take(flag(&mut apis[index])) {
            let kind = apis[index].clone();
            let earlier = apis[..index]
                .iter_mut()
                .position(|other| other.is_same_kind(&kind) && *flag(other));
            let kept = stored_version(index, apis, crds)
                .or(earlier)
                .unwrap_or(index);
            *flag(&mut apis[kept]) = true;
        }
    }
}

/// Others have kinds of the same names, so the package must be named as is usual, as in `corev1`.
fn add_built_in_controllers(apis: &mut Vec<Api>, go: &GoSource) -> Result<()> {
    for (kind, package) in &go.reconciled {
        if let Some(it) = BuiltIn::find(Some(package.trim_end_matches("v1")), kind) {
            let api = new_api(it.group, it.version, it.kind, Some(it.plural))?;
            match apis.iter_mut().find(|other| other.is_same_kind(&api)) {
                Some(listed) => listed.controller = true,
                None => apis.push(Api {
                    controller: true,
                    ..api
                }),
            }
        }
    }
    Ok(())
}

/// Those that controller-gen has written out.
fn add_configured_webhooks(apis: &mut Vec<Api>, tree: &Tree) -> Result<()> {
    let file = disk::read(&tree.root.join("config/webhook/manifests.yaml"))?;
    for configuration in yaml::objects(&file.unwrap_or_default()).unwrap_or_default() {
        let webhooks = list(&configuration["webhooks"]).iter();
        for rule in webhooks.flat_map(|webhook| list(&webhook["rules"])) {
            let [groups, plurals] =
                ["apiGroups", "resources"].map(|field| list(&rule[field]).iter().map(text));
            for (group, plural) in
                groups.flat_map(|group| plurals.clone().map(move |plural| (group, plural)))
            {
                let is_kind = |other: &Api| {
                    other.api_group() == group
                        && (*other.plural == *plural || plural == "*" && other.resource)
                };
                if let Some(it) =
                    BuiltIn::serving(group, plural).filter(|_| !apis.iter().any(is_kind))
                {
                    apis.push(new_api(it.group, it.version, it.kind, Some(it.plural))?);
                }
                for api in apis.iter_mut().filter(|other| is_kind(other)) {
                    api.defaulting |= configuration["kind"] == "MutatingWebhookConfiguration";
                    api.validation |= configuration["kind"] == "ValidatingWebhookConfiguration";
                }
            }
        }
    }
    Ok(())
}
