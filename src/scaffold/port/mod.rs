//! Starts a project with the kinds and webhooks of another: one of opgen's, or one in Go.

mod crds;
mod kubebuilder;
mod kustomization;
mod samples;
mod tree;

use std::path::{Path, PathBuf};

use opgen_control_plane::Fixtures;
use serde_json::Value;

use super::{ImportRequest, Request, WebhookRequest, imported};
use crate::{
    crd::{self, CrdView},
    diagnostic::{Error, Result, listed},
    formats::{line_endings::plain, yaml},
    model::{
        config::{Api, BUNDLE_BASES, Config, PROJECT_FILE},
        description::Description,
    },
    project::Project,
    scaffold,
    system::{disk, ui},
};
use tree::Tree;

pub struct ExistingProject {
    pub config: Config,
    tree: Tree,
    crds: Vec<Value>,
    /// The files that hold what no manifest says.
    logic: Vec<String>,
}

impl ExistingProject {
    /// `path` is an opgen.toml, a PROJECT, or a project's folder.
    pub fn read(path: &Path) -> Result<Self> {
        let cure =
            "name an opgen.toml, a kubebuilder PROJECT, or the folder of a project that has CRDs";
        if !path.exists() {
            return Err(Error::new(
                format!("there is no file {}", path.display()),
                cure,
            ));
        }
        let (folder, file) = if path.is_dir() {
            (
                path,
                [PROJECT_FILE, "PROJECT"]
                    .map(|name| path.join(name))
                    .into_iter()
                    .find(|file| file.is_file()),
            )
        } else {
            (path.parent().unwrap_or(path), Some(path.to_owned()))
        };
        let text = file.as_deref().map(disk::read).transpose()?.flatten();
        let text = plain(&text.unwrap_or_default());
        let project = match &file {
            Some(file)
                if file
                    .extension()
                    .is_some_and(|extension| extension == "toml") =>
            {
                return Self::of_opgen(Config::parse(&text)?, Tree::read(folder)?);
            }
            Some(file) => kubebuilder::parse(&file.display().to_string(), &text)?,
            None => Value::Null,
        };
        let tree = Tree::read(folder)?;
        let mut crds = crds::find(&tree)?;
        let go = tree.go_source()?;
        if crds.is_empty() && project.is_null() {
            return Err(Error::new(
                format!("found no CRD under {}", folder.display()),
                cure,
            ));
        }
        let config = kubebuilder::config(&project, &crds, &tree, &go)?;
        crds.iter_mut().for_each(drop_idle_conversion);
        Ok(Self {
            config,
            tree,
            crds,
            logic: go.logic,
        })
    }

    fn of_opgen(config: Config, tree: Tree) -> Result<Self> {
        let paths = tree.files.iter().map(|file| tree.path_of(file));
        let is_logic = |path: &String| {
            ["src/controllers/", "src/webhooks/"]
                .iter()
                .any(|folder| path.starts_with(folder))
                && path.ends_with(".rs")
                && !path.ends_with("/mod.rs")
        };
        let logic = paths.filter(is_logic).collect();
        Ok(Self {
            config,
            crds: crds::find(&tree)?,
            tree,
            logic,
        })
    }

    pub fn port_into(&self, project: &mut Project, description: &mut Description) -> Result<()> {
        let apis = &self.config.apis;
        let mut to_port = Vec::new();
        for api in apis.iter().filter(|api| api.resource) {
            let mut crds = self.crds.iter().map(CrdView::new);
            match crds
                .find(|crd| (crd.group(), crd.kind()) == (&api.group, &api.kind))
                .filter(|_| api.imported)
            {
                Some(_)
                    if project
                        .config
                        .apis
                        .iter()
                        .any(|other| other.is_same_kind(api)) => {}
                Some(crd) => {
                    let request = ImportRequest {
                        external: false,
                        separate_crate: false,
                        controller: false,
                    };
                    scaffold::imported(project, description, crd, request)?;
                }
                None => {
                    to_port.extend(
                        api.imported
                            .then(|| format!("the fields of {}: found no CRD for it", api.kind)),
                    );
                    scaffold::api(project, description, types_request(api, project))?;
                }
            }
        }
        let fixtures = self.copy_fixtures(project)?;
        for api in apis {
            let is_known = project
                .config
                .apis
                .iter()
                .any(|other| other.is_same_kind(api));
            let mut crds = fixtures.iter().map(CrdView::new);
            let crd = crds.find(|crd| (crd.group(), crd.kind()) == (&api.group, &api.kind));
            if let Some(crd) = crd.filter(|_| !is_known) {
                let request = ImportRequest {
                    external: true,
                    separate_crate: false,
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
            let spokes = apis.iter().filter(|other| {
                other.is_same_kind(api) && other.converts_to.as_ref() == Some(&api.version)
            });
            let request = WebhookRequest {
                kind: api.kind.clone(),
                group: Some(api.group.clone()),
                version: Some(api.version.clone()),
                defaulting: api.defaulting,
                validation: api.validation,
                spokes: spokes.map(|other| other.version.clone()).collect(),
            };
            if request.defaulting || request.validation || !request.spokes.is_empty() {
                scaffold::webhook(project, description, &request)?;
            }
        }
        to_port.extend(samples::copy(&self.tree, &self.crds, project)?);
        self.copy_bundle_base(project)?;

        to_port.extend(self.edited_types(project)?);
        to_port.extend(self.logic.iter().cloned());
        if !to_port.is_empty() {
            ui::note(format!("left to port:{}", listed(to_port)));
        }
        Ok(())
    }

    /// Returns the CRDs among them.
    fn copy_fixtures(&self, project: &mut Project) -> Result<Vec<Value>> {
        let mut crds = Vec::new();
        for file in disk::files_under(&self.tree.root.join(Fixtures::FOLDER))? {
            if yaml::is_manifest(&file) {
                let text = plain(&disk::read(&file)?.unwrap_or_default());
                project.scaffold_without_template(&self.tree.path_of(&file), &text)?;
                // Most hold none, and one that cannot be read is for a local run to report.
                crds.extend(crd::parse(&self.tree.path_of(&file), &text).unwrap_or_default());
            }
        }
        Ok(crds)
    }

    /// What OperatorHub shows of the operator.
    fn copy_bundle_base(&self, project: &mut Project) -> Result<()> {
        let files = disk::files_under(&self.tree.root.join(BUNDLE_BASES))?;
        let is_base = |file: &&PathBuf| {
            file.to_string_lossy()
                .ends_with(".clusterserviceversion.yaml")
        };
        match files
            .iter()
            .find(is_base)
            .map(|file| disk::read(file))
            .transpose()?
            .flatten()
        {
            Some(text) => project.write_new(&project.config.bundle_base(), &plain(&text)),
            None => Ok(()),
        }
    }

    fn edited_types(&self, project: &Project) -> Result<Vec<String>> {
        let mut found = Vec::new();
        for file in disk::files_under(&self.tree.root.join("src/api"))? {
            let path = self.tree.path_of(&file);
            if path.ends_with(".rs")
                && !path.ends_with("/mod.rs")
                && disk::read(&file)?.as_deref().map(plain) != project.staged.read(&path)?
            {
                found.push(path);
            }
        }
        Ok(found)
    }
}

/// It names the old operator's Service. Where there is something to convert, the new one's replaces it.
fn drop_idle_conversion(crd: &mut Value) {
    if CrdView::new(crd).versions().count() == 1 {
        crd["spec"]
            .as_object_mut()
            .map(|spec| spec.remove("conversion"));
    }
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
    if project
        .config
        .apis
        .iter()
        .any(|other| other.is_same_kind(api))
    {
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
