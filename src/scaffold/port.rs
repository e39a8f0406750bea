//! Starts a project with the kinds and webhooks of another: opgen's or kubebuilder's.

use std::path::{Path, PathBuf};

use opgen_testkit::local::Fixtures;
use serde_json::Value;

use super::{ImportRequest, Request, WebhookRequest, imported, kubebuilder};
use crate::{
    crd::{self, CrdView},
    diagnostic::{Error, Result, listed},
    formats::{line_endings::plain, yaml},
    model::{
        config::{Api, Config},
        description::Description,
    },
    project::Project,
    scaffold,
    system::{disk, ui},
};

/// A project to port, and the folder that its CRDs, samples and fixtures are in.
pub struct ExistingProject {
    pub config: Config,
    folder: PathBuf,
}

impl ExistingProject {
    pub fn read(file: &Path) -> Result<Self> {
        let text = disk::read(file)?.map(|it| plain(&it)).ok_or_else(|| {
            Error::new(
                format!("there is no file {}", file.display()),
                "name an opgen.toml or a kubebuilder PROJECT",
            )
        })?;
        let config = match file.extension().is_some_and(|it| it == "toml") {
            true => Config::parse(&text)?,
            false => kubebuilder::parse(&text).map_err(|error| {
                let cause = format!(
                    "cannot read {} as a kubebuilder PROJECT: {}",
                    file.display(),
                    error.cause
                );
                Error::new(
                    cause,
                    "it must have `version: \"3\"`, a domain and a projectName",
                )
            })?,
        };
        let folder = file.parent().unwrap_or(file).to_owned();
        Ok(Self { config, folder })
    }

    pub fn port_into(&self, project: &mut Project, description: &mut Description) -> Result<()> {
        let mut crds = Vec::new();
        for file in disk::files_under(&self.folder.join("config/crd/bases"))? {
            if yaml::is_manifest(&file)
                && let Some(text) = disk::read(&file)?
                && text.contains("CustomResourceDefinition")
            {
                crds.extend(crd::parse(&file.display().to_string(), &text)?);
            }
        }
        let (apis, mut to_port) = (&self.config.apis, Vec::new());
        for api in apis.iter().filter(|it| it.resource) {
            let mut crds = crds.iter().map(CrdView::new);
            match crds
                .find(|it| (it.group(), it.kind()) == (&api.group, &api.kind))
                .filter(|_| api.imported)
            {
                Some(_) if project.config.apis.iter().any(|it| it.is_same_kind(api)) => {}
                Some(crd) => {
                    let request = ImportRequest {
                        external: false,
                        controller: false,
                    };
                    scaffold::imported(project, description, crd, request)?;
                }
                None => {
                    to_port.extend(api.imported.then(|| {
                        format!(
                            "the fields of {}: its CRD is not in config/crd/bases",
                            api.kind
                        )
                    }));
                    scaffold::api(project, description, types_request(api, project))?;
                }
            }
        }
        let fixtures = self.copy_fixtures(project)?;
        for api in apis {
            let is_known = project.config.apis.iter().any(|it| it.is_same_kind(api));
            let mut crds = fixtures.iter().map(CrdView::new);
            let crd = crds.find(|it| (it.group(), it.kind()) == (&api.group, &api.kind));
            if let Some(crd) = crd.filter(|_| !is_known) {
                let request = ImportRequest {
                    external: true,
                    controller: false,
                };
                imported::add_kind(project, description, crd, request)?;
            } else if !is_known && !scaffold::is_built_in(api) {
                to_port.push(format!(
                    "{} of {}: add it with `opgen create api --from-crd FILE --external`",
                    api.kind, api.group
                ));
                continue;
            }
            if api.controller {
                let request = Request {
                    resource: false,
                    controller: Some(true),
                    template: api.controller_template,
                    ..base_request(api)
                };
                scaffold::api(project, description, request)?;
            }
            let spokes = apis
                .iter()
                .filter(|it| it.is_same_kind(api) && it.converts_to.as_ref() == Some(&api.version));
            let request = WebhookRequest {
                kind: api.kind.clone(),
                group: Some(api.group.clone()),
                version: Some(api.version.clone()),
                defaulting: api.defaulting && is_first_with(apis, api, |it| it.defaulting),
                validation: api.validation && is_first_with(apis, api, |it| it.validation),
                spokes: spokes.map(|it| it.version.clone()).collect(),
            };
            if request.defaulting || request.validation || !request.spokes.is_empty() {
                scaffold::webhook(project, description, &request)?;
            }
        }
        self.copy_samples(project)?;

        to_port.extend(self.edited_types(project)?);
        to_port.extend(self.logic()?);
        if !to_port.is_empty() {
            ui::note(format!("left to port:{}", listed(to_port)));
        }
        Ok(())
    }

    /// Returns the CRDs among them.
    fn copy_fixtures(&self, project: &mut Project) -> Result<Vec<Value>> {
        let mut crds = Vec::new();
        for file in disk::files_under(&self.folder.join(Fixtures::FOLDER))? {
            if yaml::is_manifest(&file) {
                let text = plain(&disk::read(&file)?.unwrap_or_default());
                project.scaffold_without_template(&self.path_of(&file), &text)?;
                // Most hold none, and one that cannot be read is for a local run to report.
                crds.extend(crd::parse(&self.path_of(&file), &text).unwrap_or_default());
            }
        }
        Ok(crds)
    }

    /// Over the generated samples where the names match, which they do for kubebuilder's.
    fn copy_samples(&self, project: &mut Project) -> Result<()> {
        for file in disk::files_under(&self.folder.join("config/samples"))? {
            if yaml::is_manifest(&file) && file.file_stem().is_some_and(|it| it != "kustomization")
            {
                let (path, text) = (
                    self.path_of(&file),
                    plain(&disk::read(&file)?.unwrap_or_default()),
                );
                // kubebuilder's own has a `spec` with nothing but a comment, which no server takes.
                let is_stub = yaml::objects(&text)
                    .is_ok_and(|it| it.len() == 1 && it[0].get("spec") == Some(&Value::Null));
                if project.is_pristine(&path, &text)?
                    || is_stub && project.staged.read(&path)?.is_some()
                {
                    continue;
                }
                if project
                    .staged
                    .changes()
                    .any(|(it, change)| it == path && change.old.is_none())
                {
                    project.staged.set_exact(&path, None)?;
                }
                project.scaffold_without_template(&path, &text)?;
            }
        }
        Ok(())
    }

    fn edited_types(&self, project: &Project) -> Result<Vec<String>> {
        let mut found = Vec::new();
        for file in disk::files_under(&self.folder.join("src/api"))? {
            let path = self.path_of(&file);
            if path.ends_with(".rs")
                && !path.ends_with("/mod.rs")
                && disk::read(&file)?.as_deref().map(plain) != project.staged.read(&path)?
            {
                found.push(path);
            }
        }
        Ok(found)
    }

    fn path_of(&self, file: &Path) -> String {
        let inside = file.strip_prefix(&self.folder).unwrap_or(file);
        inside.display().to_string()
    }

    /// The files that hold what no manifest says.
    fn logic(&self) -> Result<Vec<String>> {
        let endings = ["_controller.go", "_webhook.go", "_conversion.go"];
        let mut found = Vec::new();
        for folder in [
            "api",
            "controllers",
            "internal",
            "src/controllers",
            "src/webhooks",
        ] {
            for file in disk::files_under(&self.folder.join(folder))? {
                let path = self.path_of(&file);
                if endings.iter().any(|it| path.ends_with(it))
                    || path.ends_with(".rs") && !path.ends_with("/mod.rs")
                {
                    found.push(path);
                }
            }
        }
        Ok(found)
    }
}

/// One webhook of a type serves all versions of its kind.
fn is_first_with(apis: &[Api], api: &Api, has: fn(&Api) -> bool) -> bool {
    let first = apis.iter().find(|it| it.is_same_kind(api) && has(it));
    first.is_some_and(|it| it.version == api.version)
}

fn base_request(api: &Api) -> Request {
    Request {
        kind: api.kind.clone(),
        group: Some(api.group.clone()),
        keeps_group: true,
        version: Some(api.version.clone()),
        plural: None,
        namespaced: None,
        resource: true,
        controller: Some(false),
        template: None,
        image: None,
        port: None,
    }
}

fn types_request(api: &Api, project: &Project) -> Request {
    if project.config.apis.iter().any(|it| it.is_same_kind(api)) {
        return base_request(api);
    }
    Request {
        plural: Some(api.plural.clone()),
        namespaced: Some(api.namespaced),
        template: Some(api.template),
        image: api.image.clone(),
        port: api.image_container_port,
        ..base_request(api)
    }
}
