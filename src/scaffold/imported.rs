//! A kind whose types come from an existing CRD.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{
    api::add_controller, fixture, imported_crate, layout::Layout, request::check_distinct,
};
use crate::{
    crd::{self, CrdView, VersionView, schema::Shapes},
    diagnostic::{Error, Result, listed},
    lint,
    model::{
        config::{Api, Template},
        description::{Crd, DerivedCrd, Description},
        names::{Group, Kind, Plural, Version},
    },
    project::Project,
    rust::{
        import,
        source::{self, Registration},
    },
    system::ui,
};

/// Imported types of this length add about a second to a rebuild.
const MANY_LINES: usize = 2000;

#[derive(PartialEq)]
enum Crate {
    Operators,
    Separate,
}

#[derive(Clone, Copy)]
pub struct ImportRequest {
    /// Types only: the CRD is somebody else's.
    pub external: bool,
    pub controller: bool,
    /// Whether the kind's group goes into [the crate of imported kinds](imported_crate).
    pub separate_crate: bool,
}

/// The one CRD of a file that `kind` and `group` mean.
pub fn select(mut crds: Vec<Value>, kind: Option<&str>, group: Option<&str>) -> Result<Value> {
    let all = crds.iter().map(CrdView::new);
    let all = listed(all.map(|crd| format!("{} ({})", crd.kind(), crd.name())));
    crds.retain(|crd| {
        let crd = CrdView::new(crd);
        kind.is_none_or(|kind| crd.kind() == kind) && group.is_none_or(|group| crd.group() == group)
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
    crd: CrdView,
    request: ImportRequest,
) -> Result<()> {
    add_kind(project, description, crd, request)?;
    if request.external {
        fixture::add(project, crd)
    } else {
        fixture::remove(project, crd)
    }
}

/// The same, but leaves the fixtures as they are.
pub(super) fn add_kind(
    project: &mut Project,
    description: &mut Description,
    crd: CrdView,
    request: ImportRequest,
) -> Result<()> {
    if crd
        .versions()
        .filter(|version| version.is_storage())
        .count()
        != 1
    {
        let cause = format!("{} does not have exactly one storage version", crd.name());
        return Err(Error::new(
            cause,
            "set `storage: true` on one, as the API server requires",
        ));
    }
    let allow = if request.external {
        Vec::new()
    } else {
        lint::failed_by(crd)
    };
    let mut losses = Vec::new();
    let mut slowing_lines = 0;
    for version in crd.versions() {
        let mut api = entry(crd, version, request, &allow).map_err(|error| {
            Error::new(
                format!("cannot import this CRD: {}", error.cause),
                "correct the file",
            )
        })?;
        let apis = &project.config.apis;
        let index = apis
            .iter()
            .position(|other| other.is_same_kind(&api) && other.version == api.version);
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
            .filter(|other| !other.is_same_kind(&api));
        others.try_for_each(|other| check_distinct(&api, other))?;
        let layout = Layout::of(&project.config, &api, index)?;

        let types = import::version(crd, version, &api.kind.type_name())?;
        if declare(project, &api, &layout, request)? == Crate::Operators && request.external {
            let texts = types
                .parts
                .iter()
                .map(|(_, text)| text)
                .chain([&types.main]);
            slowing_lines += texts.map(|text| text.lines().count()).sum::<usize>();
        }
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
        } else if index.is_some_and(|index| project.config.apis[index].resource) {
            disown_crd(project, description, &api, &layout)?;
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
    if slowing_lines >= MANY_LINES {
        ui::note(format!(
            "every rebuild compiles the {slowing_lines} lines of {}'s types; to stop that, run \
             `opgen create api --from-crd FILE --external --separate-crate --force`",
            crd.kind()
        ));
    }
    if !allow.is_empty() {
        let names = listed(&allow);
        ui::note(format!(
            "the original fails these checks, which opgen.toml now allows for it:{names}"
        ));
    }
    Ok(())
}

/// A group that is in the separate crate stays there.
fn declare(
    project: &mut Project,
    api: &Api,
    layout: &Layout,
    request: ImportRequest,
) -> Result<Crate> {
    let is_there = source::is_in_imported_crate(&project.staged, &layout.types)?;
    if !(request.separate_crate || request.external && is_there) {
        source::declare_modules(&mut project.staged, &layout.types)?;
        return Ok(Crate::Operators);
    }
    for (index, own) in project.config.apis.iter().enumerate() {
        let is_imported_again = own.is_same_kind(api) && own.imported;
        if own.resource
            && !is_imported_again
            && Layout::of(&project.config, own, Some(index))?.types[..2] == layout.types[..2]
        {
            return Err(Error::new(
                format!(
                    "the separate crate takes whole groups, and {} of {} is the project's own",
                    own.kind, own.group
                ),
                "drop --separate-crate",
            ));
        }
    }
    let others = project
        .config
        .apis
        .iter()
        .filter(|other| other.group == api.group && other.kind != api.kind);
    let moving = BTreeSet::from_iter(
        others
            .filter(|other| other.imported && !is_there)
            .map(|other| &*other.kind),
    );
    if !moving.is_empty() {
        ui::note(format!(
            "these kinds of its group move to the separate crate too:{}",
            listed(moving)
        ));
    }
    imported_crate::add(project)?;
    source::declare_in_imported_crate(&mut project.staged, &layout.types)?;
    Ok(Crate::Separate)
}

fn entry(
    crd: CrdView,
    version: VersionView,
    request: ImportRequest,
    allow: &[String],
) -> Result<Api> {
    let is_stored = version.is_storage();
    Ok(Api {
        group: Group::new(crd.group())?,
        version: Version::new(version.name())?,
        kind: Kind::new(crd.kind())?,
        plural: Plural::new(crd.plural())?,
        namespaced: crd.is_namespaced(),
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
        allow: allow.iter().filter(|_| is_stored).cloned().collect(),
    })
}

/// For a kind that was the project's own, and is imported again as somebody else's.
fn disown_crd(
    project: &mut Project,
    description: &mut Description,
    api: &Api,
    layout: &Layout,
) -> Result<()> {
    let identity = (&*api.group, &*api.kind, &*api.version);
    description
        .crds
        .retain(|crd| (crd.group(), crd.kind(), crd.version()) != identity);
    let crate_name = project.config.name.crate_name();
    let registration = Registration::Crd(layout.type_path(api));
    if let Some(call) = source::unregister(&mut project.staged, &crate_name, &registration, true)? {
        ui::warning(format!(
            "found no `{call}`; if you register it another way, remove that"
        ));
    }
    Ok(())
}

/// Until `gen` has built the types, the original stands in for what they describe.
fn add_crd(
    project: &mut Project,
    description: &mut Description,
    crd: CrdView,
    version: VersionView,
    api: &Api,
    layout: &Layout,
) -> Result<()> {
    if version.is_served() {
        let name = format!("{}-sample-{}", api.kind.to_lowercase(), api.version);
        project.scaffold_without_template(&layout.sample, &crd::sample(crd, version, &name)?)?;
    }
    let crate_name = project.config.name.crate_name();
    let type_path = layout.type_path(api);
    let original = crd.json();
    let mut spec = original["spec"].clone();
    spec["versions"] = [version.json().clone()].into();
    let approval = &original["metadata"]["annotations"]["api-approved.kubernetes.io"];
    let mut metadata = serde_json::json!({"name": crd.name()});
    if approval.is_string() {
        metadata["annotations"]["api-approved.kubernetes.io"] = approval.clone();
    }
    let described = Crd {
        derived: DerivedCrd {
            type_path: format!("{crate_name}::{type_path}"),
            definition: serde_json::json!({"apiVersion": original["apiVersion"], "kind": original["kind"], "metadata": metadata, "spec": spec}),
            ..DerivedCrd::default()
        },
        exact: true,
        shapes: Shapes::new(),
    };
    description
        .crds
        .retain(|crd| crd.identity() != described.identity());
    description.crds.push(described);
    source::register(
        &mut project.staged,
        &crate_name,
        &Registration::Crd(type_path),
    )
}
