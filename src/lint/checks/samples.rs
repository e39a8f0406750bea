//! The files of config/samples, against the CRDs.

use crate::{
    crd::{VersionView, object_violations, schema::Violation},
    diagnostic::Result,
    formats::json::text,
    lint::{
        check::{Check, Run, Subject},
        finding::{Finding, Lint, Place},
    },
    project::samples,
};

pub const CHECK: Check = Check {
    lints: &[SAMPLE],
    run: Run::Project(findings),
};

const SAMPLE: Lint = Lint::error("sample");

fn findings<'a>(subject: &Subject<'a>) -> Result<Vec<Finding<'a>>> {
    let Subject {
        project,
        description,
        versions,
    } = subject;
    let mut findings = Vec::new();
    for file in samples::read(&project.staged)? {
        let finding = |crd, offset, message| Finding {
            lint: SAMPLE,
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
            let found = versions
                .iter()
                .find(|(crd, _)| (crd.group(), crd.kind(), crd.version()) == identity);
            // A type whose CRD could not be derived has no group to go by, and is reported already.
            let is_ours = description.crds.iter().all(|crd| crd.error.is_none())
                && versions.iter().any(|(crd, _)| crd.group() == group);
            let mut apis = project.config.apis.iter();
            let is_external =
                apis.any(|api| !api.resource && (&*api.group, &*api.kind) == (group, identity.1));
            let violations = match found {
                Some((_, version)) => object_violations(VersionView::new(version), object),
                None if is_ours && !is_external => vec![Violation {
                    path: ".kind".to_owned(),
                    message: format!("is not a kind of this operator in {group}/{version}"),
                }],
                None => Vec::new(),
            };
            for Violation { path, message } in violations {
                let offset = offset_of(&file.text, start, &path);
                let message = format!("{}{path} {message}", identity.1);
                findings.push(finding(found.map(|(crd, _)| *crd), offset, message));
            }
        }
    }
    Ok(findings)
}

/// Where each document that has content begins.
fn document_starts(text: &str) -> impl Iterator<Item = usize> {
    let mut offset = 0;
    let mut is_inside = false;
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        formats::yaml::flow,
        model::{
            config::Config,
            description::{Crd, Description},
        },
        project::Project,
    };

    const CRD: &str = "
type: demo::App
definition:
  spec:
    group: a.io
    names: {kind: App, plural: apps}
    versions:
    - name: v1
      schema: {openAPIV3Schema: {properties: {spec: {properties: {size: {type: integer}}}}}}
";
    const APP: &str = "apiVersion: a.io/v1\nkind: App\n";
    const NAME: &str = "\nmetadata: {name: a}";

    /// Each finding, after the number of the line that it points at.
    fn found(sample: &str) -> String {
        let folder = tempfile::tempdir().unwrap();
        let samples = folder.path().join("config/samples");
        std::fs::create_dir_all(&samples).unwrap();
        std::fs::write(samples.join("a.yaml"), sample).unwrap();
        let config = Config::parse("name = 'demo'\ndomain = 'io'").unwrap();
        let project = Project::create(folder.path(), config).unwrap();
        let crd: Crd = serde_json::from_value(flow(CRD)).unwrap();
        let subject = Subject {
            project: &project,
            description: &Description::default(),
            versions: vec![(&crd, crd.entry().json().clone())],
        };
        let findings = findings(&subject).unwrap();
        let described = findings.iter().map(|finding| match finding.place {
            Place::File(_, offset) => {
                format!(
                    "{}: {}",
                    sample[..offset].split('\n').count(),
                    finding.message
                )
            }
            Place::Field(_) | Place::Project => panic!("{} points at no file", finding.message),
        });
        Vec::from_iter(described).join("; ")
    }

    #[test]
    fn a_finding_points_at_its_line_of_the_sample() {
        for (sample, expected) in [
            (
                format!("{APP}metadata: {{name: a.b, namespace: c}}\nspec: {{size: 1}}"),
                "",
            ),
            ("apiVersion: v1\nkind: Secret\nanything: 1".to_owned(), ""),
            (
                format!("{APP}spec:\n  # Why.\n  size: big{NAME}"),
                "5: App.spec.size must be of type integer",
            ),
            (
                format!(
                    "{APP}spec: {{size: 1}}{NAME}\n---\n# Next.\n{APP}spec:\n  size: big{NAME}"
                ),
                "10: App.spec.size must be of type integer",
            ),
            (
                format!("{APP}spec:\n  sise: 1{NAME}"),
                "4: App.spec.sise is not a field, and would be dropped; did you mean `size`?",
            ),
            (
                format!("{APP}metadata:\n  labels:\n    a: 1"),
                "5: App.metadata.labels.a must be of type string",
            ),
            (APP.to_owned(), "1: App.metadata lacks a name"),
            (
                format!("{APP}metadata: {{labels: {{}}}}"),
                "3: App.metadata lacks a name",
            ),
            (format!("{APP}metadata: {{generateName: a-}}"), ""),
            (
                APP.replace("v1", "v2"),
                "2: App.kind is not a kind of this operator in a.io/v2",
            ),
        ] {
            assert_eq!(found(&sample), expected, "{sample}");
        }
    }

    #[test]
    fn a_sample_that_is_no_yaml_is_a_finding() {
        let found = found("a: [");
        assert!(
            found.starts_with("1: config/samples/a.yaml cannot be read: "),
            "{found}"
        );
    }
}
