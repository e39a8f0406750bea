//! Finds the Rust type of each object: in k8s-openapi, in the project, or from a CRD of the input.

use std::collections::HashMap;

use serde_json::{Map, Value};

use super::{
    child::{Child, ChildKind},
    manifest::Manifest,
    report::{Report, Topic},
};
use crate::{
    crd::{self, CrdView, schema::defaulted},
    diagnostic::{Error, Result, listed},
    model::description::Description,
    project::{Project, samples},
    rust::{
        source,
        values::{Catalog, Misfit, Type, fit},
    },
    scaffold::{
        ImportRequest,
        built_in::{self, BuiltIn},
        imported,
        layout::Layout,
    },
};

/// Versions that are gone, and whose kinds have the same fields in another.
const RENAMED: [(&str, &str, &str); 6] = [
    ("autoscaling/v2beta2", "HorizontalPodAutoscaler", "v2"),
    ("batch/v1beta1", "CronJob", "v1"),
    ("policy/v1beta1", "PodDisruptionBudget", "v1"),
    (
        "rbac.authorization.k8s.io/v1beta1",
        "ClusterRole ClusterRoleBinding Role RoleBinding",
        "v1",
    ),
    ("scheduling.k8s.io/v1beta1", "PriorityClass", "v1"),
    ("storage.k8s.io/v1beta1", "StorageClass", "v1"),
];

pub struct Kinds {
    pub catalog: Catalog,
    /// Of the built-in types.
    pub schemas: Map<String, Value>,
    built_in: Vec<BuiltIn>,
    /// By group, version and kind, each with its schema.
    custom: HashMap<(String, String, String), (ChildKind, Value)>,
}

impl Kinds {
    pub fn new(project: &Project) -> Result<Self> {
        let schemas = built_in::schemas();
        Ok(Self {
            catalog: Catalog::of_kubernetes(&schemas, project.kubernetes_minor()?),
            schemas,
            built_in: built_in::children(),
            custom: HashMap::new(),
        })
    }

    /// Imports those of `crds` that an object needs and the project lacks.
    pub fn import(
        project: &mut Project,
        description: &mut Description,
        crds: &[Manifest],
        objects: &[Manifest],
    ) -> Result<()> {
        for crd in crds {
            let group = crd.at("/spec/group");
            let kind = crd.at("/spec/names/kind");
            let is_used = objects
                .iter()
                .any(|object| *group == object.group && *kind == object.kind);
            let mut apis = project.config.apis.iter();
            if !is_used
                || apis.any(|api| api.has_types() && *group == *api.group && *kind == *api.kind)
            {
                continue;
            }
            let mut whole = crd.json.clone();
            whole["apiVersion"] = format!("{}/{}", crd.group, crd.version).into();
            whole["kind"] = crd.kind.clone().into();
            for parsed in crd::read(&crd.origin, vec![whole])? {
                let request = ImportRequest {
                    external: true,
                    separate_crate: false,
                    controller: false,
                };
                imported::add(project, description, CrdView::new(&parsed), request)?;
            }
        }
        Ok(())
    }

    pub fn typed(
        &mut self,
        project: &Project,
        description: &Description,
        objects: Vec<Manifest>,
        report: &mut Report,
    ) -> Result<Vec<Child>> {
        let mut children = Vec::new();
        let mut unknown = Vec::new();
        for mut object in objects {
            let given = format!("{}/{}", object.group, object.version);
            let mut renamed = RENAMED.iter().filter(|(old, ..)| *old == given);
            if let Some((_, _, version)) =
                renamed.find(|(_, kinds, _)| object.is(&object.group, kinds))
            {
                report.add(
                    Topic::Versions,
                    format!("{object}: {given} became {version}"),
                );
                (*version).clone_into(&mut object.version);
            }
            match self.find(project, description, &object)? {
                Some(kind) => children.push(Child::new(object, kind)),
                None => unknown.push(object),
            }
        }
        if unknown.is_empty() {
            Ok(children)
        } else {
            Err(self.refusal(&unknown))
        }
    }

    fn find(
        &mut self,
        project: &Project,
        description: &Description,
        object: &Manifest,
    ) -> Result<Option<ChildKind>> {
        let mut built_in = self.built_in.iter();
        if let Some(found) = built_in.find(|built_in| {
            object.is(built_in.api_group(), built_in.kind) && built_in.version == object.version
        }) {
            return Ok(Some(ChildKind {
                type_: Type::Named(format!("{}::{}", found.module_path(), found.kind)),
                plural: found.plural.to_owned(),
                is_namespaced: found.namespaced,
                awaits_controller: false,
                is_custom: false,
            }));
        }
        let identity = identity_of(object);
        if !self.custom.contains_key(&identity)
            && let Some(found) = self.read_custom(project, description, object)?
        {
            self.custom.insert(identity.clone(), found);
        }
        Ok(self.custom.get(&identity).map(|(kind, _)| kind.clone()))
    }

    fn read_custom(
        &mut self,
        project: &Project,
        description: &Description,
        object: &Manifest,
    ) -> Result<Option<(ChildKind, Value)>> {
        let mut apis = project.config.apis.iter().enumerate();
        let found = apis.find(|(_, api)| {
            api.has_types() && object.is(&api.group, &api.kind) && *api.version == *object.version
        });
        let Some((index, api)) = found else {
            return Ok(None);
        };
        let module = Layout::of(&project.config, api, Some(index))?.types;
        let items = source::items_of(&project.staged, &module)?;
        let Some(type_) =
            self.catalog
                .declare(&format!("crate::{}", module.join("::")), &items, &api.kind)
        else {
            return Ok(None);
        };
        let fixtures = samples::read_under(&project.staged, opgen_control_plane::Fixtures::FOLDER)?;
        let fixtures = fixtures
            .iter()
            .flat_map(|file| file.objects.iter().flatten());
        let crds = description
            .crds
            .iter()
            .map(|crd| &crd.definition)
            .chain(fixtures);
        let crds = crds
            .map(CrdView::new)
            .filter(|crd| object.is(crd.group(), crd.kind()));
        let version = crds
            .flat_map(CrdView::versions)
            .find(|version| version.name() == object.version);
        let kind = ChildKind {
            type_,
            plural: api.plural.to_string(),
            is_namespaced: api.namespaced,
            awaits_controller: !api.controller
                && version.is_none_or(|version| version.has_status_subresource()),
            is_custom: true,
        };
        Ok(Some((
            kind,
            version.map_or(Value::Null, |version| version.schema().json().clone()),
        )))
    }

    fn refusal(&self, objects: &[Manifest]) -> Error {
        let mut lines = Vec::new();
        let mut cure = "";
        for object in objects {
            let is_kubernetes = !object.group.contains('.')
                || self
                    .built_in
                    .iter()
                    .any(|built_in| built_in.group == object.group);
            let current = self
                .built_in
                .iter()
                .find(|built_in| built_in.kind == object.kind && is_kubernetes);
            let given = format!("{}/{}", object.group, object.version);
            let given = given.trim_start_matches('/').escape_debug();
            let why = match current {
                Some(it) => format!(
                    "is now in {}",
                    format!("{}/{}", it.api_group(), it.version).trim_start_matches('/')
                ),
                None if is_kubernetes => "is not a kind that Kubernetes has today".to_owned(),
                None => "has no CRD in the input or the project".to_owned(),
            };
            if cure.is_empty() || !is_kubernetes {
                cure = if is_kubernetes {
                    "update the manifest, or take it out; for a chart, try `helm template --kube-version 1.33.0`"
                } else {
                    "add the CRD to the input, as `helm template --include-crds` does, or import it first with \
                         `opgen create api --from-crd FILE --external`"
                };
            }
            lines.push(format!("{}: {object} of {given} {why}", object.origin));
        }
        Error::new(
            format!("there are no types for these objects:{}", listed(lines)),
            cure,
        )
    }

    /// Leaves of each child what its type can hold.
    pub fn fit(&self, children: &mut [Child], report: &mut Report) -> Result<()> {
        let mut wrong = Vec::new();
        for child in children {
            let schema = self
                .custom
                .get(&identity_of(child))
                .map(|(_, schema)| crd::schema::Schema::new(schema));
            let defaults =
                schema.map_or(Value::Null, |schema| defaulted(schema, child.json.clone()));
            for misfit in fit(
                &self.catalog,
                &child.kind.type_,
                &mut child.manifest.json,
                &defaults,
            ) {
                let at = |path: String| {
                    format!(
                        "{}: {}:{}",
                        child.origin,
                        child.manifest,
                        path.escape_debug()
                    )
                };
                match misfit {
                    Misfit::Lacking(path) => report.add(Topic::Lacking, at(path)),
                    Misfit::Wrong(path, expected) => {
                        wrong.push(format!("{} must be {expected}", at(path)))
                    }
                }
            }
        }
        if wrong.is_empty() {
            Ok(())
        } else {
            Err(Error::new(
                format!("these values do not fit their types:{}", listed(wrong)),
                "correct them in the input",
            ))
        }
    }
}

fn identity_of(object: &Manifest) -> (String, String, String) {
    (
        object.group.clone(),
        object.version.clone(),
        object.kind.clone(),
    )
}
