//! A kind whose types come from an existing CRD.

use serde_json::Value;

use super::{api::add_controller, layout::Layout, request::check_distinct};
use crate::{
    crd::{
        self,
        checks::{self, Check},
        schema::Shapes,
    },
    diagnostic::{Error, Result, listed},
    formats::json::{list, text},
    model::{
        config::{Api, Template},
        description::{Crd, Description},
        names::{Group, Kind, Plural, Version},
    },
    project::Project,
    rust::{
        import,
        source::{self, Registration},
    },
    system::ui,
};

#[derive(Clone, Copy)]
pub struct ImportRequest {
    /// Types only: the CRD is somebody else's.
    pub external: bool,
    pub controller: bool,
}

/// The one CRD of a file that `kind` and `group` mean.
pub fn select(mut crds: Vec<Value>, kind: Option<&str>, group: Option<&str>) -> Result<Value> {
    let kind_of = |crd: &Value| text(&crd["spec"]["names"]["kind"]).to_owned();
    let all = listed(
        crds.iter()
            .map(|it| format!("{} ({})", kind_of(it), crd::name_of(it))),
    );
    crds.retain(|it| {
        kind.is_none_or(|kind| kind_of(it) == kind)
            && group.is_none_or(|group| it["spec"]["group"] == group)
    });
    match crds.pop() {
        Some(crd) if crds.is_empty() => Ok(crd),
        Some(_) => Err(Error::new(
            format!("the file holds several CRDs:{all}"),
            "choose one with --kind, and if need be --group",
        )),
        None => Err(Error::new(
            format!("the file holds no such CRD, only:{all}"),
            "check --kind and --group",
        )),
    }
}

pub fn add(
    project: &mut Project,
    description: &mut Description,
    crd: &Value,
    request: ImportRequest,
) -> Result<()> {
    let (spec, versions) = (&crd["spec"], list(&crd["spec"]["versions"]));
    if versions.iter().filter(|it| it["storage"] == true).count() != 1 {
        let cause = format!(
            "{} does not have exactly one storage version",
            crd::name_of(crd)
        );
        return Err(Error::new(
            cause,
            "set `storage: true` on one, as the API server requires",
        ));
    }
    let allow = if request.external {
        Vec::new()
    } else {
        checks::failed(crd)
    };
    let mut losses = Vec::new();
    for version in versions {
        let mut api = entry(spec, version, request, &allow).map_err(|error| {
            Error::new(
                format!("cannot import this CRD: {}", error.cause),
                "correct the file",
            )
        })?;
        let apis = &project.config.apis;
        let index = (apis.iter()).position(|it| it.is_same_kind(&api) && it.version == api.version);
        api.module = index.and_then(|index| apis[index].module.clone());
        if index.is_some() && !project.replaces_scaffolds {
            let cause = format!(
                "{} already exists in {}/{}",
                api.kind, api.group, api.version
            );
            return Err(Error::new(
                cause,
                "pass --force to import it again and lose your edits",
            ));
        }
        let mut others = project
            .config
            .apis
            .iter()
            .filter(|it| !it.is_same_kind(&api));
        others.try_for_each(|it| check_distinct(&api, it))?;
        let layout = Layout::of(&project.config, &api, index)?;

        let types = import::version(crd, version, &api.kind.type_name())?;
        source::declare_modules(&mut project.staged, &layout.types)?;
        project.scaffold_without_template(
            &source::module_file(&project.staged, &layout.types)?,
            &types.main,
        )?;
        for (name, text) in &types.parts {
            project.scaffold_without_template(
                &format!("src/{}/{name}.rs", layout.types.join("/")),
                text,
            )?;
        }
        let in_version = |loss: String| {
            if loss.starts_with('.') {
                format!("{} {loss}", api.version)
            } else {
                loss
            }
        };
        losses.extend(types.losses.into_iter().map(in_version));
        if api.resource {
            add_crd(project, description, crd, version, &api, &layout)?;
        }
        if api.controller {
            add_controller(project, description, &api, &layout)?;
        }
        project.set_api(&api, index)?;
    }

    losses.sort();
    losses.dedup();
    if !losses.is_empty() {
        ui::note(format!("not carried over:{}", listed(losses)));
    }
    if !allow.is_empty() {
        let names = listed(allow.iter().map(|it| it.name()));
        ui::note(format!(
            "the original fails these checks, which opgen.toml now allows for it:{names}"
        ));
    }
    Ok(())
}

fn entry(spec: &Value, version: &Value, request: ImportRequest, allow: &[Check]) -> Result<Api> {
    let is_stored = version["storage"] == true;
    Ok(Api {
        group: Group::new(text(&spec["group"]))?,
        version: Version::new(text(&version["name"]))?,
        kind: Kind::new(text(&spec["names"]["kind"]))?,
        plural: Plural::new(text(&spec["names"]["plural"]))?,
        namespaced: spec["scope"] != "Cluster",
        resource: !request.external,
        controller: request.controller && is_stored,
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
        allow: allow.iter().copied().filter(|_| is_stored).collect(),
    })
}

/// Until `gen` has built the types, the original stands in for what they describe.
fn add_crd(
    project: &mut Project,
    description: &mut Description,
    crd: &Value,
    version: &Value,
    api: &Api,
    layout: &Layout,
) -> Result<()> {
    if version["served"] == true {
        let name = format!("{}-sample-{}", api.kind.to_lowercase(), api.version);
        project.scaffold_without_template(&layout.sample, &crd::sample(crd, version, &name)?)?;
    }
    let crate_name = project.config.name.crate_name();
    let type_path = layout.type_path(api);
    let mut spec = crd["spec"].clone();
    spec["versions"] = [version.clone()].into();
    let approval = &crd["metadata"]["annotations"]["api-approved.kubernetes.io"];
    let mut metadata = serde_json::json!({"name": crd::name_of(crd)});
    if approval.is_string() {
        metadata["annotations"]["api-approved.kubernetes.io"] = approval.clone();
    }
    let described = Crd {
        type_path: format!("{crate_name}::{type_path}"),
        definition: serde_json::json!({"apiVersion": crd["apiVersion"], "kind": crd["kind"], "metadata": metadata, "spec": spec}),
        exact: true,
        shapes: Shapes::new(),
        schema: Value::Null,
        error: None,
    };
    description
        .crds
        .retain(|it| it.identity() != described.identity());
    description.crds.push(described);
    source::register(
        &mut project.staged,
        &crate_name,
        &Registration::Crd(type_path),
    )
}
