//! What the code needs of the author's kustomization, which opgen does not edit.

use crate::{
    diagnostic::Result,
    lint::{
        check::{Check, Run, Subject},
        finding::{Finding, Lint},
    },
    manifests::{KUSTOMIZATION, Rules},
    model::description::Description,
};

pub const CHECK: Check = Check {
    lints: &[ROLE_NAMESPACE, REQUIRED_FLAG],
    run: Run::ProjectAndAfterEdits(findings),
};

const ROLE_NAMESPACE: Lint = Lint::warning("role-namespace");
const REQUIRED_FLAG: Lint = Lint::note("required-flag");

fn findings<'a>(subject: &Subject<'a>) -> Result<Vec<Finding<'a>>> {
    let Some(kustomization) = subject.project.staged.read(KUSTOMIZATION)? else {
        return Ok(Vec::new());
    };
    let findings = [
        role_namespace(subject.description, &kustomization),
        required_flag(subject.description, &kustomization),
    ];
    Ok(findings.into_iter().flatten().collect())
}

/// The kustomization's `namespace` moves every Role, unless a transformer moves it back.
fn role_namespace(description: &Description, kustomization: &str) -> Option<Finding<'static>> {
    let mut settings = kustomization
        .lines()
        .filter_map(|line| line.split('#').next());
    let has_transformer = settings.any(|setting| setting.contains("../namespaces"));
    let named_namespace = Rules::new(description).by_namespace.into_keys().next();
    match (named_namespace, has_transformer) {
        (Some(namespace), false) => Some(Finding::of_project(
            ROLE_NAMESPACE,
            format!(
                "kustomize would move the Role for the namespace {namespace} to the operator's"
            ),
            format!("add the line `transformers: [../namespaces]` to {KUSTOMIZATION}"),
        )),
        (None, true) => Some(Finding::of_project(
            ROLE_NAMESPACE,
            "no rule is limited to a named namespace any more",
            format!("take ../namespaces out of {KUSTOMIZATION}"),
        )),
        _ => None,
    }
}

/// The base cannot know the value of a flag that has no default.
fn required_flag(description: &Description, kustomization: &str) -> Option<Finding<'static>> {
    let flag = description
        .flags
        .iter()
        .find(|flag| flag.must_be_passed())?;
    let has_patches = kustomization
        .lines()
        .any(|line| line.starts_with("patches"));
    (!has_patches).then(|| {
        Finding::of_project(
            REQUIRED_FLAG,
            format!(
                "--{} is required, and `make deploy` does not pass it",
                flag.name
            ),
            format!(
                "put a patch in {KUSTOMIZATION} that adds it to \
                 /spec/template/spec/containers/0/args of the Deployment"
            ),
        )
    })
}
