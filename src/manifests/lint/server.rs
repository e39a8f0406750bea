//! Has a throwaway API server validate the CRDs and the samples, which unlike the rest is exact.

use std::path::Path;

use opgen_control_plane::{ControlPlane, Kubectl};

use super::finding::{Finding, Place};
use crate::{
    crd::checks::{Check, Flaw},
    diagnostic::{Context, Result},
    formats::json::text,
    manifests,
    model::description::Description,
    project::{Project, samples},
    system::ui,
};

pub fn ask_server<'a>(project: &Project, description: &'a Description) -> Result<Vec<Finding<'a>>> {
    ui::status("Starting", "a local API server");
    let started = ControlPlane::start(Path::new("")).map_err(|error| format!("{error:#}"));
    let control_plane = started.context("cannot start an API server")?;
    let admin = control_plane.admin();

    let (mut findings, mut served) = (Vec::new(), Vec::new());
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
                let flaw = Flaw::new(
                    Check::Server,
                    "",
                    message,
                    "change the field that this names",
                );
                findings.push(Finding::of(flaw, &versions[0]));
            }
        }
    }
    for file in samples::read(&project.staged)? {
        for mut object in file.objects.unwrap_or_default() {
            let mut versions = served.iter().filter(|it| it.entry().is_served());
            let Some(crd) = versions.find(|it| {
                object["kind"] == it.kind()
                    && text(&object["apiVersion"]) == format!("{}/{}", it.group(), it.version())
            }) else {
                continue;
            };
            // No other namespace exists here.
            object["metadata"]
                .as_object_mut()
                .map(|it| it.remove("namespace"));
            let create = ["create", "--dry-run=server", "--validate=strict"];
            findings.extend(
                send(admin, &create, &object.to_string())
                    .err()
                    .map(|why| Finding {
                        check: Check::Server,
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
        .map_or(&*text, |(_, it)| it)
        .trim()
        .to_owned()
}
