//! Whether Helm can store a release of the chart.

use std::io::Write;

use flate2::{Compression, write::GzEncoder};
use k8s_openapi::ByteString;
use serde_json::{Value, json};

use crate::{
    diagnostic::{Context, Result},
    formats::yaml,
    lint::{
        check::{Check, Run, Subject},
        finding::{Finding, Flaw, Lint},
    },
    project::Project,
};

pub const CHECK: Check = Check {
    lints: &[HELM_SIZE],
    run: Run::Project(findings),
};

const HELM_SIZE: Lint = Lint::warning("helm-size");

/// Helm stores a release in a Secret, which holds this many bytes.
const LIMIT: usize = 1 << 20;
/// For all but the CRDs, and for what this estimate may miss.
const ALLOWANCE: usize = 60_000;
/// No smaller CRDs come near the limit.
const WORTH_MEASURING: usize = 300_000;

/// The finding points at the largest CRD.
fn findings<'a>(subject: &Subject<'a>) -> Result<Vec<Finding<'a>>> {
    let entries = Vec::from_iter(subject.versions.iter().map(|(_, entry)| entry));
    let Some(flaw) = flaw(subject.project, &entries)? else {
        return Ok(Vec::new());
    };
    let versions = subject.versions.iter();
    let largest = versions.max_by_key(|(_, entry)| entry.to_string().len());
    Ok(Vec::from_iter(
        largest.map(|(crd, _)| Finding::of(flaw, crd)),
    ))
}

/// Helm keeps each file of the chart in base64 and again as it was rendered, compresses that, and encodes it.
fn flaw(project: &Project, versions: &[&Value]) -> Result<Option<Flaw>> {
    let ignore_file = format!("{}/.helmignore", project.config.chart_folder());
    let ignored = project.staged.read(&ignore_file)?.unwrap_or_default();
    let size: usize = versions.iter().map(|entry| entry.to_string().len()).sum();
    if size < WORTH_MEASURING
        || ignored
            .lines()
            .any(|line| line.trim().starts_with("files/crds"))
    {
        return Ok(None);
    }
    let crds = Vec::from_iter(
        versions
            .iter()
            .map(|entry| json!({"spec": {"versions": [entry]}})),
    );
    let text = yaml::documents(&crds)?;
    let release = json!([ByteString(text.clone().into_bytes()), text]).to_string();
    let mut gzip = GzEncoder::new(Vec::new(), Compression::best());
    gzip.write_all(release.as_bytes()).or_bug()?;
    let stored = gzip.finish().or_bug()?.len() * 4 / 3 + ALLOWANCE;
    let message = format!(
        "`helm install` will likely fail: the CRDs make its release about {stored} bytes, and a Secret holds {LIMIT}"
    );
    let cure = format!(
        "put `max-description-length = 100` at the top of opgen.toml; or add the line `files/crds/` to \
         {ignore_file}, and install the CRDs with `make install`"
    );
    Ok((stored > LIMIT).then(|| Flaw::new(HELM_SIZE, "", message, cure)))
}
