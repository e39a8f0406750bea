//! Reads kubebuilder's PROJECT file.

use serde_json::Value;

use crate::{
    diagnostic::{Error, Result},
    formats::{
        json::{list, text},
        yaml,
    },
    model::{
        config::{Api, Config, Template},
        names::{Domain, Group, Kind, Plural, ProjectName, Version},
    },
};

pub fn parse(text_of_file: &str) -> Result<Config> {
    let documents = yaml::objects(text_of_file).map_err(|why| Error::new(why, ""))?;
    let file = documents.first().unwrap_or(&Value::Null);
    let resources = list(&file["resources"]);
    let mut apis = resources.iter().map(api_of).collect::<Result<Vec<_>>>()?;
    for (hub, resource) in apis
        .clone()
        .iter()
        .zip(resources)
        .filter(|(_, it)| it["webhooks"]["conversion"] == true)
    {
        // Older projects do not list the spokes, and may mark every version.
        if apis
            .iter()
            .any(|it| it.is_same_kind(hub) && it.converts_to.is_some())
        {
            continue;
        }
        let spokes = list(&resource["webhooks"]["spoke"]);
        for api in apis
            .iter_mut()
            .filter(|it| it.is_same_kind(hub) && it.version != hub.version)
        {
            if spokes.is_empty() || spokes.iter().any(|it| *it == *api.version) {
                api.converts_to = Some(hub.version.clone());
            }
        }
    }
    Ok(Config {
        verify: Default::default(),
        name: ProjectName::new(text(&file["projectName"]))?,
        domain: Domain::new(text(&file["domain"]))?,
        namespaced: file["namespaced"] == true,
        owner: None,
        license: None,
        max_description_length: None,
        allow: Vec::new(),
        eject: Vec::new(),
        apis,
    })
}

fn api_of(resource: &Value) -> Result<Api> {
    let parts = [&resource["group"], &resource["domain"]].map(text);
    let group: Vec<&str> = parts.into_iter().filter(|it| !it.is_empty()).collect();
    let kind = Kind::new(text(&resource["kind"]))?;
    Ok(Api {
        group: Group::new(&group.join(".").replace("core.k8s.io", "core"))?,
        version: Version::new(text(&resource["version"]))?,
        plural: resource["plural"]
            .as_str()
            .map_or_else(|| kind.default_plural(), Plural::new)?,
        kind,
        namespaced: resource["api"]["namespaced"] == true,
        resource: resource["api"].is_object(),
        controller: resource["controller"] == true || resource["controllers"].is_array(),
        template: Template::Blank,
        controller_template: None,
        module: None,
        imported: true,
        image: None,
        image_container_port: None,
        defaulting: resource["webhooks"]["defaulting"] == true,
        validation: resource["webhooks"]["validation"] == true,
        converts_to: None,
        added_constraints: false,
        allow: Vec::new(),
    })
}
