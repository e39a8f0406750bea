//! The files of config/samples, against the CRDs.

use kube_cel::ErrorKind;
use serde_json::Value;

use super::{Finding, Place};
use crate::{
    check::Check,
    description::{Crd, Description},
    diagnostic::Result,
    disk,
    plan::Plan,
    schema::{self, Fault, text},
    yaml,
};

pub struct SampleFile {
    pub path: String,
    pub text: String,
    pub objects: Result<Vec<Value>, String>,
}

pub fn read(plan: &Plan) -> Result<Vec<SampleFile>> {
    let mut files = Vec::new();
    for file in disk::files_under(&plan.root().join("config/samples"))? {
        let path = file
            .strip_prefix(plan.root())
            .unwrap_or(&file)
            .to_string_lossy();
        if [".yaml", ".yml", ".json"]
            .iter()
            .any(|it| path.ends_with(it))
        {
            let text = plan.read(&path)?.unwrap_or_default();
            let (path, objects) = (path.into_owned(), yaml::objects(&text));
            files.push(SampleFile {
                path,
                text,
                objects,
            });
        }
    }
    Ok(files)
}

pub(super) fn findings<'a>(
    plan: &Plan,
    description: &Description,
    shipped: &[(&'a Crd, Value)],
) -> Result<Vec<Finding<'a>>> {
    let mut findings = Vec::new();
    for file in read(plan)? {
        let finding = |crd, offset, message| Finding {
            check: Check::Sample,
            message,
            cure: "correct the sample, or the type if it is the sample that is right".to_owned(),
            crd,
            place: Place::File(file.path.clone(), offset),
        };
        let objects = file.objects.as_deref().unwrap_or_else(|why| {
            findings.push(finding(
                None,
                0,
                format!("{} cannot be read: {why}", file.path),
            ));
            &[]
        });
        let mut starts = document_starts(&file.text);
        for object in objects {
            let start = starts.next().unwrap_or(0);
            let (group, version) = text(&object["apiVersion"])
                .split_once('/')
                .unwrap_or_default();
            let identity = (group, text(&object["kind"]), version);
            let found = shipped
                .iter()
                .find(|(it, _)| (it.group(), it.kind(), it.version()) == identity);
            // A type whose CRD could not be derived has no group to go by, and is reported already.
            let is_ours = description.crds.iter().all(|it| it.error.is_none())
                && shipped.iter().any(|(it, _)| it.group() == group);
            let faults = match found {
                Some((_, version)) => faults(schema::root(version), object),
                None if is_ours => vec![Fault {
                    path: ".kind".to_owned(),
                    message: format!("is not a kind of this operator in {group}/{version}"),
                }],
                None => Vec::new(),
            };
            for Fault { path, message } in faults {
                let offset = offset_of(&file.text, start, &path);
                let message = format!("{}{path} {message}", identity.1);
                findings.push(finding(found.map(|(it, _)| *it), offset, message));
            }
        }
    }
    Ok(findings)
}

pub fn faults(root: &Value, object: &Value) -> Vec<Fault> {
    let object = schema::defaulted(root, object.clone());
    let faults = schema::faults(root, &object, true);
    let mut has_rules = false;
    schema::walk(root, "", &mut |_, node| {
        has_rules |= node[schema::RULES].is_array();
        !has_rules
    });
    if !faults.is_empty() || !has_rules {
        return faults;
    }
    let failures = kube_cel::validate(root, &object, None).err();
    let failures = failures.into_iter().flat_map(|it| it.into_vec());
    // Any other kind of error may be this implementation's, and not the server's.
    let failures = failures.filter(|it| it.kind == ErrorKind::ValidationFailure);
    let faults = failures.map(|it| Fault {
        path: format!(".{}", it.field_path)
            .trim_end_matches('.')
            .to_owned(),
        message: format!("breaks a rule: {}", it.message),
    });
    faults.collect()
}

/// Where each document that has content begins.
fn document_starts(text: &str) -> impl Iterator<Item = usize> {
    let (mut offset, mut is_inside) = (0, false);
    text.split_inclusive('\n').filter_map(move |line| {
        let start = offset;
        offset += line.len();
        if line.trim().is_empty() || line.trim_start().starts_with('#') {
            return None;
        }
        let was_inside = std::mem::replace(&mut is_inside, !line.starts_with("---"));
        (is_inside && !was_inside).then_some(start)
    })
}

/// Near enough to point at: the last of the path's keys, each looked for after the one before.
fn offset_of(text: &str, start: usize, path: &str) -> usize {
    let keys = path.split('.').filter_map(|step| step.split('[').next());
    keys.filter(|key| !key.is_empty()).fold(start, |from, key| {
        let is_whole = |at: &usize| !text[..*at].ends_with(char::is_alphanumeric);
        let key = format!("{key}:");
        let mut found = text[from..].match_indices(&key).map(|(at, _)| from + at);
        found.find(is_whole).unwrap_or(from)
    })
}
