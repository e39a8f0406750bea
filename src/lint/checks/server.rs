//! Has a throwaway API server validate the CRDs and the samples, which unlike the rest is exact.

use std::path::Path;

use opgen_control_plane::{ControlPlane, Kubectl};

use crate::{
    diagnostic::{Context, Result},
    formats::json::text,
    lint::{
        check::{Check, Run, Subject},
        finding::{Finding, Flaw, Lint, Place},
    },
    manifests,
    project::samples,
    system::ui,
};

pub const CHECK: Check = Check {
    lints: &[SERVER],
    run: Run::ServerCheck(findings),
};

const SERVER: Lint = Lint::error("server");

fn findings<'a>(subject: &Subject<'a>) -> Result<Vec<Finding<'a>>> {
    let Subject {
        project,
        description,
        ..
    } = subject;
    ui::status("Starting", "a local API server");
    let started = ControlPlane::start(Path::new("")).map_err(|error| format!("{error:#}"));
    let control_plane = started.context("cannot start an API server")?;
    let admin = control_plane.admin();

    let mut findings = Vec::new();
    let mut served = Vec::new();
    for (versions, crd) in description
        .kinds()
        .zip(manifests::generated_crds(&project.config, description)?)
    {
        let created = send(admin, &["create"], &crd.definition.to_string());
        match created.and_then(|()| {
            admin
                .await_crds(&[&format!("crd/{}", crd.name())])
                .map_err(complaint)
        }) {
            Ok(()) => served.extend(versions),
            Err(why) => {
                let message = format!("the API server refuses its CRD: {why}");
                let flaw = Flaw::new(SERVER, "", message, "change the field that this names");
                findings.push(Finding::of(flaw, &versions[0]));
            }
        }
    }
    for file in samples::read(&project.staged)? {
        for mut object in file.objects.unwrap_or_default() {
            let mut versions = served.iter().filter(|crd| crd.entry().is_served());
            let Some(crd) = versions.find(|crd| {
                object["kind"] == crd.kind()
                    && text(&object["apiVersion"]) == format!("{}/{}", crd.group(), crd.version())
            }) else {
                continue;
            };
            // No other namespace exists here.
            object["metadata"]
                .as_object_mut()
                .map(|metadata| metadata.remove("namespace"));
            let create = ["create", "--dry-run=server", "--validate=strict"];
            findings.extend(
                send(admin, &create, &object.to_string())
                    .err()
                    .map(|why| Finding {
                        lint: SERVER,
                        message: format!("the API server refuses this sample: {why}"),
                        cure: "correct the sample, or the type".to_owned(),
                        crd: Some(crd),
                        place: Place::File(file.path.clone(), 0),
                    }),
            );
        }
    }
    Ok(findings)
}

fn send(admin: &Kubectl, command: &[&str], object: &str) -> Result<(), String> {
    let arguments = [command, &["-f", "-"]].concat();
    admin.pipe(&arguments, object).map(drop).map_err(complaint)
}

/// What kubectl printed, without the command.
fn complaint(error: anyhow::Error) -> String {
    let text = error.to_string();
    text.split_once('\n')
        .map_or(&*text, |(_, rest)| rest)
        .trim()
        .to_owned()
}
