//! The kinds that can be explored, each with its schema and its samples.

use std::collections::BTreeSet;

use opgen_control_plane::Manifest;
use serde_json::Value;

use super::draw::Source;
use crate::{
    crd::{
        CrdView,
        schema::{Schema, Shapes},
    },
    diagnostic::{Error, Result, most_like},
    formats::json::text,
    manifests,
    model::config::PROJECT_FILE,
    project::Build,
};

pub struct Subject {
    pub kind: String,
    schema: Value,
    shapes: Shapes,
    /// Those of the version of the first.
    pub samples: Vec<Manifest>,
    objects: Vec<Value>,
}

impl Subject {
    /// The second list says which reconciled kinds cannot be explored, and why.
    pub fn all(build: &Build) -> Result<(Vec<Self>, Vec<String>)> {
        let (samples, fixtures) = (build.samples()?, build.fixtures()?);
        let own = manifests::generated_crds(&build.config, &build.description)?;
        let crds = own.iter().map(|it| &it.definition);
        let crds = Vec::from_iter(
            crds.chain(fixtures.iter().map(Manifest::object))
                .map(CrdView::new),
        );
        let (mut subjects, mut left_out) = (Vec::new(), Vec::new());
        for controller in &build.description.controllers {
            let (group, kind) = (&controller.group, &controller.kind);
            let Some(crd) = crds
                .iter()
                .find(|it| it.group() == group && it.kind() == kind)
            else {
                left_out.push(format!("{kind}: it has no CRD here to draw specs from"));
                continue;
            };
            let mut versions = Vec::from_iter(crd.versions());
            versions.sort_by_key(|it| !it.is_storage());
            let found = versions.into_iter().find_map(|version| {
                let api_version = format!("{group}/{}", version.name());
                let is_one = |it: &&Manifest| {
                    it.object()["apiVersion"] == api_version && it.object()["kind"] == *kind
                };
                let samples = Vec::from_iter(samples.iter().filter(is_one).cloned());
                let mut described = build.description.crds.iter();
                let described =
                    described.find(|it| it.identity() == (group, crd.plural(), version.name()));
                (!samples.is_empty()).then(|| Self {
                    kind: kind.clone(),
                    schema: version.schema().json().clone(),
                    shapes: described.map(|it| it.shapes.clone()).unwrap_or_default(),
                    objects: samples.iter().map(|it| it.object().clone()).collect(),
                    samples,
                })
            });
            match found {
                Some(subject) => subjects.push(subject),
                None => left_out.push(format!("{kind}: it has no sample to explore from")),
            }
        }
        check_paths(build, &subjects)?;
        Ok((subjects, left_out))
    }

    /// Starting from its sample of that index.
    pub fn source<'a>(&'a self, build: &'a Build, index: usize) -> Source<'a> {
        Source {
            kind: &self.kind,
            schema: Schema::new(&self.schema),
            shapes: &self.shapes,
            sample: self.objects.get(index).unwrap_or(&Value::Null),
            other_samples: &self.objects,
            given: &build.config.verify.values,
        }
    }

    pub fn is_kind_of(&self, object: &Value) -> bool {
        let identity = |it: &Value| [text(&it["apiVersion"]), text(&it["kind"])].join(" ");
        self.objects
            .iter()
            .any(|it| identity(it) == identity(object))
    }
}

/// A mistyped path would leave its field to generated values, which the author meant to prevent.
fn check_paths(build: &Build, subjects: &[Subject]) -> Result<()> {
    let mut known = BTreeSet::new();
    for subject in subjects {
        known.insert(format!("{}.metadata.name", subject.kind));
        Schema::new(&subject.schema).walk(|path, _| {
            known.insert(format!("{}{path}", subject.kind));
            true
        });
    }
    let settings = &build.config.verify;
    let waived = settings.waive.iter().filter_map(|it| it.field.as_ref());
    let Some(stray) = settings
        .values
        .keys()
        .chain(waived)
        .find(|it| !known.contains(*it))
    else {
        return Ok(());
    };
    let cure = match most_like(stray, known.iter().map(String::as_str)) {
        Some(path) => format!("did you mean \"{path}\"?"),
        None => {
            "write it as \"Kind.spec.list[*].field\", for a kind that has a reconciler and a sample"
                .to_owned()
        }
    };
    Err(Error::new(
        format!("[verify] in {PROJECT_FILE} names {stray:?}, which is no field"),
        cure,
    ))
}
