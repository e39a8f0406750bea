//! Asks the built operator for the children of some objects.

use std::{
    io::{Seek, Write},
    process::{Command, Stdio},
};

use serde::Deserialize;
use serde_json::{Value, json};

use super::generated_crds;
use crate::{
    crd::{CrdView, object_violations},
    diagnostic::{Context, Error, Result, listed},
    formats::{json::text, yaml},
    project::Build,
};

pub struct Request<'a> {
    pub objects: Vec<Value>,
    pub given: Vec<Value>,
    pub namespace: &'a str,
    pub shows_secrets: bool,
    /// Whether the objects are the samples, and not a choice of the user's.
    pub is_whole: bool,
}

#[derive(Deserialize)]
pub struct Rendering {
    children: Vec<Child>,
    problems: Vec<Problem>,
    /// How many were reconciled.
    pub objects: usize,
}

#[derive(Deserialize)]
struct Child {
    owner: String,
    object: Value,
}

#[derive(Deserialize)]
struct Problem {
    object: String,
    message: String,
}

pub fn of(build: &Build, request: Request, arguments: &[String]) -> Result<Rendering> {
    let fixtures = build.fixtures()?;
    let given = fixtures
        .iter()
        .map(|fixture| fixture.object().clone())
        .chain(request.given);
    let given = Vec::from_iter(given);
    let own = generated_crds(&build.config, &build.description)?.into_iter();
    let mut crds = Vec::from_iter(own.map(|crd| crd.definition));
    require_valid(&request.objects, &crds)?;
    let is_crd = |object: &&Value| object["kind"] == "CustomResourceDefinition";
    crds.extend(given.iter().chain(&request.objects).filter(is_crd).cloned());
    let request = json!({
        "objects": request.objects,
        "given": given,
        "crds": crds,
        "namespace": request.namespace,
        "showsSecrets": request.shows_secrets,
        "isWhole": request.is_whole,
    });
    // Not a pipe, which would block if the operator wrote before it read.
    let input = tempfile::tempfile().and_then(|mut file| {
        file.write_all(request.to_string().as_bytes())?;
        file.rewind().map(|()| file)
    });
    let mut operator = Command::new(&build.executable);
    operator
        .args(arguments)
        .arg("render")
        .current_dir(&build.root);
    operator
        .env_remove("WATCH_NAMESPACE")
        .env_remove("RUST_LOG");
    operator
        .stdin(input.context("cannot write a temporary file")?)
        .stderr(Stdio::inherit());
    let output = operator.output().context("cannot run the operator")?;
    let answer = String::from_utf8_lossy(&output.stdout);
    let answer = answer
        .lines()
        .rfind(|line| line.starts_with("{\"children\""));
    let answer = answer.filter(|_| output.status.success()).ok_or_else(|| {
        Error::new(
            "the operator rendered nothing",
            "see its message above; its flags go after --",
        )
    })?;
    serde_json::from_str(answer).or_bug()
}

/// The server would refuse the others, so they would get no children.
fn require_valid(objects: &[Value], crds: &[Value]) -> Result<()> {
    let mut faults = Vec::new();
    for object in objects {
        let (group, version) = text(&object["apiVersion"])
            .split_once('/')
            .unwrap_or_default();
        let kind = text(&object["kind"]);
        let name = text(&object["metadata"]["name"]);
        let Some(crd) = crds
            .iter()
            .map(CrdView::new)
            .find(|crd| (crd.group(), crd.kind()) == (group, kind))
        else {
            continue;
        };
        match crd.versions().find(|served| served.name() == version) {
            Some(version) => {
                let violations = object_violations(version, object).into_iter();
                faults.extend(violations.map(|violation| {
                    format!("{kind} {name}: {} {}", violation.path, violation.message)
                }));
            }
            None => faults.push(format!("{kind} {name}: there is no version {version}")),
        }
    }
    if faults.is_empty() {
        Ok(())
    } else {
        Err(Error::new(
            format!("the CRDs refuse these objects:{}", listed(faults)),
            "correct them",
        ))
    }
}

impl Rendering {
    pub fn yaml(&self) -> Result<String> {
        let documents = self.children.iter().map(|child| {
            let owner = child.owner.escape_debug();
            let object = std::slice::from_ref(&child.object);
            Ok(format!(
                "---\n# Source: {owner}\n{}",
                yaml::documents(object)?
            ))
        });
        documents.collect()
    }

    pub fn has_children(&self) -> bool {
        !self.children.is_empty()
    }

    pub fn problems(&self) -> Vec<String> {
        let lines = self
            .problems
            .iter()
            .map(|problem| match problem.object.as_str() {
                "" => problem.message.clone(),
                object => format!("{object}: {}", problem.message),
            });
        lines.collect()
    }
}
