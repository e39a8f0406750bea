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
    /// The samples of one version: the storage version if it has any, and otherwise the first that does.
    pub samples: Vec<Manifest>,
    objects: Vec<Value>,
}

impl Subject {
    /// Returns the kinds that can be explored, and for each other reconciled kind why it cannot.
    pub fn all(build: &Build) -> Result<(Vec<Self>, Vec<String>)> {
        let samples = build.samples()?;
        let fixtures = build.fixtures()?;
        let own = manifests::generated_crds(&build.config, &build.description)?;
        let crds = own.iter().map(|crd| &crd.definition);
        let crds = Vec::from_iter(
            crds.chain(fixtures.iter().map(Manifest::object))
                .map(CrdView::new),
        );
        let mut subjects = Vec::new();
        let mut left_out = Vec::new();
        for controller in &build.description.controllers {
            let group = &controller.group;
            let kind = &controller.kind;
            let Some(crd) = crds
                .iter()
                .find(|crd| crd.group() == group && crd.kind() == kind)
            else {
                left_out.push(format!("{kind}: it has no CRD here to draw specs from"));
                continue;
            };
            let mut versions = Vec::from_iter(crd.versions());
            versions.sort_by_key(|version| !version.is_storage());
            let found = versions.into_iter().find_map(|version| {
                let api_version = format!("{group}/{}", version.name());
                let is_one = |sample: &&Manifest| {
                    sample.object()["apiVersion"] == api_version && sample.object()["kind"] == *kind
                };
                let samples = Vec::from_iter(samples.iter().filter(is_one).cloned());
                let mut described = build.description.crds.iter();
                let described = described.find(|described_crd| {
                    described_crd.identity() == (group, crd.plural(), version.name())
                });
                (!samples.is_empty()).then(|| Self {
                    kind: kind.clone(),
                    schema: version.schema().json().clone(),
                    shapes: described
                        .map(|described_crd| described_crd.shapes.clone())
                        .unwrap_or_default(),
                    objects: samples
                        .iter()
                        .map(|sample| sample.object().clone())
                        .collect(),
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

    /// Returns what cases are drawn from, if they start at the sample of that index.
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
        let identity =
            |object: &Value| [text(&object["apiVersion"]), text(&object["kind"])].join(" ");
        self.objects
            .iter()
            .any(|sample| identity(sample) == identity(object))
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
    let waived = settings
        .waive
        .iter()
        .filter_map(|waiver| waiver.field.as_ref());
    let Some(stray) = settings
        .values
        .keys()
        .chain(waived)
        .find(|path| !known.contains(*path))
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
