//! Reads manifests from a file, a folder or standard input, and refuses what is no manifest.

use std::{collections::HashMap, path::Path, sync::LazyLock};

use regex::Regex;
use serde_json::Value;

use super::{
    manifest::{Manifest, RBAC},
    report::{Report, Topic},
};
use crate::{
    diagnostic::{Error, Result, listed},
    formats::{
        json::text,
        line_endings::plain,
        yaml::{self, DuplicateKeyPolicy},
    },
    system::disk,
};

/// Ten times the largest public application.
const MOST_OBJECTS: usize = 2_000;
const MOST_BYTES: usize = 64 << 20;
const RENDER_CURE: &str = "render it first, as in `helm template demo ./chart | opgen create api --kind KIND --from-manifests -`";

/// Alert rules and the like have braces too, but not these words.
static HELM_ACTION: LazyLock<Result<Regex, regex::Error>> =
    LazyLock::new(|| Regex::new(r#"\{\{[^}\n]*(\.(Values|Release|Chart)\.|include ")"#));

/// The texts, each with its name for messages.
pub struct Input(Vec<(String, String)>);

impl Input {
    /// `path` is from `folder`, or `-`.
    pub fn read(folder: &Path, path: &Path) -> Result<Self> {
        if path == "-" {
            return Ok(Self::of("standard input", &disk::read_standard_input()?));
        }
        let whole = folder.join(path);
        let mut texts = Vec::new();
        let mut size = 0;
        if !whole.is_dir() {
            let missing = || {
                Error::new(
                    format!("there is no file or folder {}", path.display()),
                    "check the path",
                )
            };
            return Ok(Self::of(
                &path.display().to_string(),
                &disk::read(&whole)?.ok_or_else(missing)?,
            ));
        }
        for file in disk::files_under(&whole)? {
            let inner = file.strip_prefix(&whole).unwrap_or(&file);
            let is_hidden = inner
                .iter()
                .any(|part| part.as_encoded_bytes().starts_with(b"."));
            if is_hidden || !yaml::is_manifest(&file) {
                continue;
            }
            let name = path.join(inner).display().to_string();
            refuse_sources(&name)?;
            let text = disk::read(&file)?.unwrap_or_default();
            size += text.len();
            if size > MOST_BYTES {
                let cause = format!("the manifests in {} are larger than 64 MiB", path.display());
                return Err(Error::new(cause, "check that it is the right folder"));
            }
            texts.push((name, plain(&text)));
        }
        Ok(Self(texts))
    }

    pub fn of(name: &str, text: &str) -> Self {
        Self(vec![(name.to_owned(), plain(text))])
    }

    pub(super) fn manifests(&self, report: &mut Report) -> Result<Vec<Manifest>> {
        let mut manifests = Vec::new();
        for (name, text) in &self.0 {
            for (line, object) in parse(name, text, report)? {
                if manifests.len() == MOST_OBJECTS {
                    let cause =
                        format!("{name}:{line}: there are more than {MOST_OBJECTS} objects");
                    return Err(Error::new(
                        cause,
                        "make a kind for each part of the application",
                    ));
                }
                let manifest = manifest(format!("{name}:{line}"), object)?;
                if let Some(placeholder) = placeholder_in(&manifest) {
                    let mut lines = text.lines().enumerate().skip(line.saturating_sub(1));
                    let found = lines.find(|(_, line)| line.contains(placeholder));
                    return Err(unrendered(
                        name,
                        found.map_or(line, |(index, _)| index + 1),
                        placeholder,
                    ));
                }
                manifests.push(manifest);
            }
        }
        if manifests.is_empty() {
            return Err(Error::new(
                "the input has no manifests",
                "give files that end in .yaml, .yml or .json; if a command fills the pipe, see whether it failed",
            ));
        }
        Ok(manifests)
    }
}

/// Such a folder gives other objects than its files hold.
fn refuse_sources(file: &str) -> Result<()> {
    match file.rsplit('/').next() {
        Some("Chart.yaml") => Err(Error::new(
            format!("{file}:1: this is a Helm chart, not manifests"),
            RENDER_CURE,
        )),
        Some("kustomization.yaml" | "kustomization.yml") => {
            Err(kustomization(&format!("{file}:1")))
        }
        _ => Ok(()),
    }
}

fn kustomization(origin: &str) -> Error {
    Error::new(
        format!("{origin}: this is a kustomization, not a manifest"),
        "build it first, as in `kubectl kustomize DIR | opgen create api --kind KIND --from-manifests -`",
    )
}

fn parse(name: &str, text: &str, report: &mut Report) -> Result<Vec<(usize, Value)>> {
    let mut parsed = yaml::objects_by_line(text, DuplicateKeyPolicy::Error);
    // Many charts give a label twice.
    if let Err(complaint) = &parsed
        && complaint.is_duplicate_key()
    {
        let line = complaint.line().unwrap_or(1);
        report.add(
            Topic::DuplicateKeys,
            format!("{name}:{line}, and maybe later"),
        );
        parsed = yaml::objects_by_line(text, DuplicateKeyPolicy::LastWins);
    }
    parsed.map_err(|complaint| {
        let line = complaint.line().unwrap_or(1);
        let is_action = |line: &str| line.contains("{{") && !line.trim_start().starts_with('#');
        let helm = HELM_ACTION
            .as_ref()
            .ok()
            .filter(|action| action.is_match(text));
        let mut lines = text
            .lines()
            .zip(1_usize..)
            .filter(|(line, _)| is_action(line));
        match lines.find(|(_, number)| helm.is_some() || number.abs_diff(line) <= 1) {
            Some((_, line)) => unrendered(name, line, "{{"),
            None => Error::new(
                format!("{name}:{line}: cannot read this as YAML: {complaint}"),
                "correct that, or give another file",
            ),
        }
    })
}

fn unrendered(name: &str, line: usize, placeholder: &str) -> Error {
    let cure = match placeholder {
        "${" => "fill in its variables first, as with `envsubst`",
        _ => RENDER_CURE,
    };
    Error::new(
        format!("{name}:{line}: this is a template that has not been rendered"),
        cure,
    )
}

fn manifest(origin: String, mut json: Value) -> Result<Manifest> {
    let refusal = |what: &str| {
        Error::new(
            format!("{origin}: this is no Kubernetes manifest, as it has no {what}"),
            "take it out of the input",
        )
    };
    let mut take = |field: &str| match json.as_object_mut().and_then(|fields| fields.remove(field))
    {
        Some(Value::String(text)) if !text.is_empty() => Ok(text),
        _ => Err(refusal(&format!("`{field}`"))),
    };
    let api_version = take("apiVersion")?;
    let kind = take("kind")?;
    let (group, version) = api_version.split_once('/').unwrap_or(("", &api_version));
    if group == "kustomize.config.k8s.io" {
        return Err(kustomization(&origin));
    }
    let metadata = &json["metadata"];
    let stem = text(&metadata["generateName"]).trim_end_matches('-');
    let name = metadata["name"].as_str().unwrap_or(stem);
    if name.is_empty() || name.len() > 253 {
        return Err(refusal("`metadata.name` of 1 to 253 characters"));
    }
    let is_allowed = |character: char| match group {
        RBAC => !"/%".contains(character),
        _ => {
            character.is_ascii_lowercase() || character.is_ascii_digit() || "-.".contains(character)
        }
    };
    if !name.chars().all(is_allowed) && !name.contains('{') && kind != "Event" {
        let cause = format!("{origin}: Kubernetes would refuse the name {name:?}");
        return Err(Error::new(
            cause,
            "use lower-case letters, digits, `-` and `.`",
        ));
    }
    Ok(Manifest {
        group: group.to_owned(),
        version: version.to_owned(),
        kind,
        name: name.to_owned(),
        namespace: metadata["namespace"]
            .as_str()
            .filter(|name| !name.is_empty())
            .map(str::to_owned),
        origin,
        json,
    })
}

/// A template whose actions are all in quotes is good YAML.
fn placeholder_in(manifest: &Manifest) -> Option<&'static str> {
    let holds_files = manifest.is("", "ConfigMap Secret");
    let mut found = None;
    let helm = HELM_ACTION.as_ref().ok();
    let is_built_in = !manifest.group.contains('.') || manifest.group.ends_with(".k8s.io");
    manifest.walk(|place, value| {
        let is_name = matches!(
            place.keys[..],
            ["metadata", "name" | "namespace"] | ["metadata", "labels", _]
        );
        let is_literal = is_name
            || (is_built_in && !holds_files && ["image", "replicas"].contains(&place.key(0)));
        let is_data = (holds_files || !is_built_in) && !is_name
            || manifest.kind == "CustomResourceDefinition";
        let text = text(value);
        let mut marks = ["{{", "${"].into_iter();
        found = found.or(marks.find(|mark| is_literal && text.contains(mark)));
        found = found.or(helm
            .filter(|action| !is_data && action.is_match(text))
            .map(|_| "{{"));
    });
    found
}

/// Objects that have no namespace are in `home`.
pub(super) fn refuse_duplicates(manifests: &[Manifest], home: &str) -> Result<()> {
    let mut seen = HashMap::new();
    let mut twice = Vec::new();
    for it in manifests {
        let identity = (
            &it.group,
            &it.kind,
            it.namespace.as_deref().unwrap_or(home),
            &it.name,
        );
        if let Some(first) = seen.insert(identity, &it.origin) {
            twice.push(format!("{}: {it} is also at {first}", it.origin));
        }
    }
    if twice.is_empty() {
        Ok(())
    } else {
        Err(Error::new(
            format!("the input has duplicate objects:{}", listed(twice)),
            "keep one of each",
        ))
    }
}
