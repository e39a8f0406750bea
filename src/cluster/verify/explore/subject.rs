//! The kinds that can be explored, each with its schema and its samples.

use std::collections::BTreeSet;

use opgen_control_plane::Manifest;
use serde_json::Value;

use super::{built_in_types, draw::Source};
use crate::{
    cluster::verify::target::Target,
    crd::{
        CrdView,
        schema::{Schema, Shapes},
    },
    diagnostic::{Error, Result, most_like},
    formats::json::text,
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
    /// Returns the kinds that can be explored, and for each other kind of a controller why it cannot.
    pub fn all(target: &Target) -> Result<(Vec<Self>, Vec<String>)> {
        let mut subjects = Vec::new();
        let mut left_out = Vec::new();
        let controllers = target
            .build()
            .into_iter()
            .flat_map(|build| &build.description.controllers);
        for controller in controllers {
            if target.crd_of(&controller.group, &controller.kind).is_none() {
                left_out.push(format!(
                    "{}: it has no CRD here to draw specs from",
                    controller.kind
                ));
            }
        }
        let crds = target.crds.iter().map(CrdView::new);
        for crd in crds.filter(|crd| target.may_reconcile(crd.group(), crd.kind())) {
            match Self::of(crd, target) {
                Some(subject) => subjects.push(subject),
                None => left_out.push(format!("{}: it has no sample to explore from", crd.kind())),
            }
        }
        check_paths(target, &subjects)?;
        Ok((subjects, left_out))
    }

    fn of(crd: CrdView, target: &Target) -> Option<Self> {
        let mut versions = Vec::from_iter(crd.versions());
        versions.sort_by_key(|version| !version.is_storage());
        versions.into_iter().find_map(|version| {
            let api_version = format!("{}/{}", crd.group(), version.name());
            let mut samples = target.samples.clone();
            samples.retain(|sample| {
                sample.object()["apiVersion"] == api_version && sample.kind() == crd.kind()
            });
            let mut described = target
                .build()
                .into_iter()
                .flat_map(|build| &build.description.crds);
            let described =
                described.find(|own| own.identity() == (crd.group(), crd.plural(), version.name()));
            (!samples.is_empty()).then(|| Self {
                kind: crd.kind().to_owned(),
                schema: version.schema().json().clone(),
                shapes: match described {
                    Some(own) => own.shapes.clone(),
                    None => built_in_types::shapes_in(version.schema()),
                },
                objects: samples
                    .iter()
                    .map(|sample| sample.object().clone())
                    .collect(),
                samples,
            })
        })
    }

    /// Returns what cases are drawn from, if they start at the sample of that index.
    pub fn source<'a>(&'a self, target: &'a Target, index: usize) -> Source<'a> {
        Source {
            kind: &self.kind,
            schema: Schema::new(&self.schema),
            shapes: &self.shapes,
            sample: self.objects.get(index).unwrap_or(&Value::Null),
            other_samples: &self.objects,
            given: &target.settings.values,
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
fn check_paths(target: &Target, subjects: &[Subject]) -> Result<()> {
    let mut known = BTreeSet::new();
    for subject in subjects {
        known.insert(format!("{}.metadata.name", subject.kind));
        Schema::new(&subject.schema).walk(|path, _| {
            known.insert(format!("{}{path}", subject.kind));
            true
        });
    }
    let settings = &target.settings;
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
        format!("[verify] names {stray:?}, which is no field"),
        cure,
    ))
}
