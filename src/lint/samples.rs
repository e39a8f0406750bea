//! The files of config/samples, against the CRDs.

use kube_cel::ErrorKind;
use serde_json::{Value, json};

use super::{Finding, Place};
use crate::{
    check::Check,
    description::{Crd, Description},
    diagnostic::Result,
    disk,
    plan::Plan,
    schema::{self, Fault, text},
    tree::Tree,
    yaml,
};

const OTHER_METADATA: &str = "creationTimestamp deletionGracePeriodSeconds deletionTimestamp finalizers \
    generateName generation managedFields namespace ownerReferences resourceVersion selfLink uid";
const RESERVED_WORDS: &str = "as break const continue else for function if import let loop namespace \
    package return var void while";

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
        if yaml::is_manifest(&file) {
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
    tree: &Tree,
    description: &Description,
    shipped: &[(&'a Crd, Value)],
) -> Result<Vec<Finding<'a>>> {
    let mut findings = Vec::new();
    for file in read(&tree.plan)? {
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
            let mut apis = tree.project.apis.iter();
            let is_external =
                apis.any(|it| !it.resource && (&*it.group, &*it.kind) == (group, identity.1));
            let faults = match found {
                Some((_, version)) => {
                    let of_metadata = metadata_faults(object).into_iter();
                    of_metadata
                        .chain(faults(schema::root(version), object))
                        .collect()
                }
                None if is_ours && !is_external => vec![Fault {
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
    value_faults(root, &schema::defaulted(root, object.clone()), true)
}

/// What the server asks of every object's metadata, whatever the CRD says.
fn metadata_faults(object: &Value) -> Vec<Fault> {
    let label = "[a-z0-9]([-a-z0-9]*[a-z0-9])?";
    let strings = json!({"type": "object", "additionalProperties": {"type": "string"}});
    let mut fields = json!({
        "name": {"type": "string", "maxLength": 253, "pattern": format!(r"^{label}(\.{label})*$")},
        "labels": strings,
        "annotations": strings,
    });
    for name in OTHER_METADATA.split_whitespace() {
        fields[name] = json!({schema::PRESERVE: true});
    }
    let root = json!({"type": "object", "properties": {"metadata": {"type": "object", "properties": fields}}});
    let object = schema::defaulted(&root, json!({"metadata": object["metadata"]}));
    schema::faults(&root, &object, false)
}

/// Against the schema, and then against its CEL rules.
pub(super) fn value_faults(root: &Value, object: &Value, is_resource: bool) -> Vec<Fault> {
    let faults = schema::faults(root, object, is_resource);
    let mut has_rules = false;
    schema::walk(root, "", &mut |_, node| {
        has_rules |= node[schema::RULES].is_array();
        !has_rules
    });
    if !faults.is_empty() || !has_rules {
        return faults;
    }
    // kube-cel would fill in the fields' defaults, which the server does not do to a default.
    let mut root = root.clone();
    schema::walk_mut(&mut root, "", &mut |_, node| drop(node.remove("default")));
    let failures = kube_cel::validate(&root, object, None).err();
    let failures = failures.into_iter().flat_map(|it| it.into_vec());
    // Any other kind of error may be this implementation's, and not the server's.
    let failures = failures.filter(|it| it.kind == ErrorKind::ValidationFailure);
    let failures = failures.filter(|it| !selects_reserved_word(&it.rule));
    let faults = failures.map(|it| Fault {
        path: format!(".{}", it.field_path)
            .trim_end_matches('.')
            .to_owned(),
        message: format!("breaks a rule: {}", it.message),
    });
    faults.collect()
}

/// The server finds such a field by its plain name, and kube-cel only by its escaped one.
fn selects_reserved_word(rule: &str) -> bool {
    rule.split('.').skip(1).any(|step| {
        let mut words = step
            .trim_start_matches('?')
            .split(|it: char| !it.is_alphanumeric() && it != '_');
        words
            .next()
            .is_some_and(|word| RESERVED_WORDS.split_whitespace().any(|it| it == word))
    })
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
