//! An OLM bundle: what OperatorHub and OpenShift install.

mod base;
mod csv;
mod release;
mod webhooks;

use serde_json::{Map, Value, json};

pub use release::Release;

use super::{
    files::{Files, NOTICE, yaml_file},
    install::Install,
    objects::{Objects, Scope},
};
use crate::{
    diagnostic::Result, formats::json::text, model::description::Description, project::Project,
};

/// Plans `bundle/` and `bundle.Dockerfile`, and the author's part of the ClusterServiceVersion if it is missing.
pub fn write(project: &mut Project, description: &Description, release: &Release) -> Result<()> {
    let base = base::read_or_create(project)?;
    let install = Install::new(&project.config, description)?;
    let objects = Objects::new(project, &install)?;
    let name = &project.config.name;
    let parts = csv::Parts {
        project,
        description,
        install: &install,
        objects: &objects,
        release,
    };
    let csv = parts.cluster_service_version(base)?;

    let mut files = Files::new();
    let mut add = |name: String, object| {
        files.insert(format!("bundle/manifests/{name}"), yaml_file(&[object])?);
        Ok(())
    };
    add(format!("{name}.clusterserviceversion.yaml"), csv)?;
    for crd in &install.crds {
        // Until OLM has filled in its own Service, a conversion must fail and not be skipped.
        add(crd.file_name(), objects.crd(crd))?;
    }
    for mut object in companions(&objects, &install) {
        // OLM puts them in the namespace of the install.
        for pointer in ["/metadata", "/subjects/0"] {
            let fields = object.pointer_mut(pointer).and_then(Value::as_object_mut);
            fields.map(|fields| fields.remove("namespace"));
        }
        let kind = text(&object["kind"]).to_lowercase();
        add(
            format!("{}_{kind}.yaml", text(&object["metadata"]["name"])),
            object,
        )?;
    }
    files.extend(metadata(name, release)?);
    let notice = NOTICE.replace("opgen gen", "opgen bundle");
    files
        .values_mut()
        .for_each(|content| *content = content.replacen(NOTICE, &notice, 1));
    project.bundle(&files)
}

/// OLM would grant a rule of the ClusterServiceVersion in every watched namespace, so one for the operator's own
/// is a Role beside it.
fn companions(objects: &Objects, install: &Install) -> Vec<Value> {
    let rules = &install.rules;
    let reader = objects.role("metrics-reader", Scope::Cluster, &rules.metrics_reader);
    let mut all = vec![objects.metrics_service(), reader];
    all.extend(objects.ports_service());
    if !rules.own_namespace.is_empty() {
        all.extend(objects.grant("own-namespace", Scope::Namespace, &rules.own_namespace));
    }
    all
}

fn metadata(package: &str, release: &Release) -> Result<Files> {
    let channels = release.channels.join(",");
    let entries = [
        ("channel.default", &*release.default_channel),
        ("channels", &channels),
        ("manifests", "manifests/"),
        ("mediatype", "registry+v1"),
        ("metadata", "metadata/"),
        ("package", package),
    ];
    let entries = entries.map(|(key, value)| {
        (
            format!("operators.operatorframework.io.bundle.{key}.v1"),
            value,
        )
    });
    let labels = String::from_iter(
        entries
            .iter()
            .map(|(key, value)| format!("LABEL {key}={value}\n")),
    );
    let dockerfile = format!(
        "# {NOTICE}\nFROM scratch\n\n{labels}\nCOPY bundle/manifests /manifests/\nCOPY bundle/metadata /metadata/\n"
    );
    let annotations = Map::from_iter(entries.map(|(key, value)| (key, value.into())));
    let annotations = yaml_file(&[json!({"annotations": annotations})])?;
    Ok(Files::from([
        ("bundle.Dockerfile".to_owned(), dockerfile),
        ("bundle/metadata/annotations.yaml".to_owned(), annotations),
    ]))
}
