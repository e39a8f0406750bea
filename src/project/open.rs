//! An open project, and the rule that each file is opgen's or the author's, never both.

use std::{collections::BTreeMap, fs::File, path::Path};

use serde_json::Value;

use super::{
    StagedFiles, config_edits,
    state::{RESTORE_CURE, STATE_FILE, State},
    templates,
};
use crate::{
    diagnostic::{Context, Error, Result, listed},
    formats::{digest::hash, json::to_json},
    model::{
        config::{Api, Config, PROJECT_FILE, VENDORED_FOLDER},
        description::{self, Description},
    },
    system::{disk, journal},
};

pub const DESCRIPTION_FILE: &str = ".opgen/description.json";

const BASES: &str = ".opgen/base/";
const MARK: &str = "@generated";

pub struct Project {
    pub staged: StagedFiles,
    pub config: Config,
    /// Whether scaffolding may overwrite the author's files.
    pub replaces_scaffolds: bool,
    /// Whether generated files are overwritten even if somebody edited them.
    pub discards_edits: bool,
    state: State,
    in_the_way: Vec<String>,
    hand_edited: Vec<String>,
    /// None while the project's folder does not exist.
    lock: Option<File>,
}

impl Project {
    pub fn create(root: &Path, config: Config) -> Result<Self> {
        let lock = root.is_dir().then(|| disk::lock(root)).transpose()?;
        journal::recover(root)?;
        require_no_project(root)?;
        let mut project = Self::new(StagedFiles::new(root), config, State::new()?, lock);
        project
            .staged
            .write(PROJECT_FILE, &project.config.to_toml()?)?;
        Ok(project)
    }

    /// Opens the project that `folder` is in, which must be up to date with this opgen.
    pub fn open(folder: &Path) -> Result<Self> {
        let project = Self::open_to_upgrade(folder)?;
        project.state.require_up_to_date()?;
        Ok(project)
    }

    /// Opens the project that `folder` is in, though an older opgen may have written it.
    pub fn open_to_upgrade(folder: &Path) -> Result<Self> {
        let mut ancestors = folder.ancestors();
        let root = ancestors.find(|ancestor| {
            [PROJECT_FILE, journal::FILE]
                .iter()
                .any(|name| ancestor.join(name).is_file())
        });
        let root = root.ok_or_else(|| {
            Error::new(
                format!(
                    "there is no {PROJECT_FILE} in {} or above it",
                    folder.display()
                ),
                "run `opgen init` to start a project, or name one with `-C DIR`",
            )
        })?;
        let lock = disk::lock(root)?;
        journal::recover(root)?;
        let staged = StagedFiles::new(root);
        let state = State::parse(&read_record(&staged, STATE_FILE)?)?;
        let config = Config::parse(&read_record(&staged, PROJECT_FILE)?)?;
        config.check_runtime_is_whole()?;
        Ok(Self::new(staged, config, state, Some(lock)))
    }

    fn new(staged: StagedFiles, config: Config, state: State, lock: Option<File>) -> Self {
        Self {
            staged,
            config,
            replaces_scaffolds: false,
            discards_edits: false,
            state,
            in_the_way: Vec::new(),
            hand_edited: Vec::new(),
            lock,
        }
    }

    /// What the code described when it was last asked.
    pub fn description(&self) -> Result<Description> {
        let text = read_record(&self.staged, DESCRIPTION_FILE);
        let text = text.map_err(|error| Error::new(error.cause, "run `opgen gen`"))?;
        let what = format!("cannot read {DESCRIPTION_FILE}");
        let description: Description =
            serde_json::from_str(&text).context_and_cure(what, "run `opgen gen`")?;
        if description.format > description::FORMAT {
            let cause = format!("{DESCRIPTION_FILE} was written by a newer opgen");
            return Err(Error::new(cause, "install a newer opgen"));
        }
        Ok(description)
    }

    /// From k8s-openapi's types of Kubernetes 1.37 on, a Deployment's `spec` is no `Option`.
    pub fn workloads_require_spec(&self) -> Result<bool> {
        Ok(self.kubernetes_minor()? >= 37)
    }

    /// The version of Kubernetes whose types it has, as 33 for k8s-openapi's feature `v1_33`.
    pub fn kubernetes_minor(&self) -> Result<u32> {
        let text = self.staged.read("Cargo.toml")?.unwrap_or_default();
        let manifest = text.parse::<toml_edit::DocumentMut>().unwrap_or_default();
        let features = manifest
            .get("dependencies")
            .and_then(|dependencies| dependencies.get("k8s-openapi")?.get("features")?.as_array());
        let minors = features
            .into_iter()
            .flatten()
            .filter_map(|listed| match listed.as_str()? {
                "latest" => Some(37),
                feature => feature.strip_prefix("v1_")?.parse().ok(),
            });
        Ok(minors.max().unwrap_or(33))
    }

    /// What every template may use.
    pub fn variables(&self) -> Value {
        templates::variables(&self.config)
    }

    /// Puts `api` into `opgen.toml` at `index`, or at the end.
    pub fn set_api(&mut self, api: &Api, index: Option<usize>) -> Result<()> {
        let text = read_record(&self.staged, PROJECT_FILE)?;
        self.set_config(&match index {
            Some(index) => config_edits::update(&text, index, &self.config.apis[index], api)?,
            None => config_edits::append(&text, api)?,
        })
    }

    pub fn remove_api(&mut self, index: usize) -> Result<()> {
        let text = read_record(&self.staged, PROJECT_FILE)?;
        self.set_config(&config_edits::remove(&text, index)?)
    }

    fn set_config(&mut self, text: &str) -> Result<()> {
        self.config = Config::parse(text)?;
        self.staged.write(PROJECT_FILE, text)
    }

    /// The revision of the templates that the project was made from, or last upgraded to.
    pub fn revision(&self) -> u32 {
        self.state.revision
    }

    /// Records that the project now has this opgen's format and templates.
    pub fn mark_upgraded(&mut self) -> Result<()> {
        self.state.mark_upgraded()
    }

    /// Writes a file that is the author's from now on, and keeps a copy to merge against.
    pub fn scaffold(&mut self, path: &str, text: &str) -> Result<()> {
        self.write_new(path, text)?;
        self.state.copied.remove(path);
        self.set_base(path, text)
    }

    /// The same for a file that comes from no template, so that there will be nothing to merge.
    pub fn scaffold_without_template(&mut self, path: &str, text: &str) -> Result<()> {
        self.write_new(path, text)?;
        self.state.copied.insert(path.to_owned(), hash(text));
        self.staged.set_exact(&base_of(path), None)
    }

    /// Writes a file, and keeps no record of it.
    pub fn write_new(&mut self, path: &str, text: &str) -> Result<()> {
        // The same text is what an interrupted run of this command left.
        if !self.replaces_scaffolds
            && self
                .staged
                .read(path)?
                .is_some_and(|current| current != text)
        {
            self.in_the_way.push(path.to_owned());
        }
        self.staged.write(path, text)
    }

    /// What the template of one of the author's files last gave.
    pub fn base(&self, path: &str) -> Result<Option<String>> {
        self.staged.read(&base_of(path))
    }

    pub fn set_base(&mut self, path: &str, text: &str) -> Result<()> {
        self.staged.write(&base_of(path), text)
    }

    /// The files under `folder` that came from no template.
    pub fn copied_under(&self, folder: &str) -> Vec<String> {
        let paths = self.state.copied.keys();
        let inside = paths.filter(|path| Path::new(path).starts_with(folder));
        inside.cloned().collect()
    }

    /// Whether `text` is what opgen wrote to the author's file at `path`.
    pub fn is_pristine(&self, path: &str, text: &str) -> Result<bool> {
        let is_copy = self.state.copied.get(path) == Some(&hash(text));
        Ok(is_copy || self.base(path)?.is_some_and(|base| base == text))
    }

    /// Drops the records of one of the author's files.
    pub fn forget(&mut self, path: &str) -> Result<()> {
        self.state.copied.remove(path);
        self.staged.set_exact(&base_of(path), None)
    }

    /// Makes `files` the runtime.
    pub fn vendor(&mut self, files: &BTreeMap<String, String>) -> Result<()> {
        let previous = std::mem::take(&mut self.state.vendored);
        self.state.vendored = self.replace_own(previous, files)?;
        Ok(())
    }

    /// Makes `files` the generated files.
    pub fn generate(&mut self, files: &BTreeMap<String, String>) -> Result<()> {
        let previous = std::mem::take(&mut self.state.generated);
        self.state.generated = self.replace_own(previous, files)?;
        Ok(())
    }

    /// Makes `files` the OLM bundle.
    pub fn bundle(&mut self, files: &BTreeMap<String, String>) -> Result<()> {
        let previous = std::mem::take(&mut self.state.bundled);
        self.state.bundled = self.replace_own(previous, files)?;
        Ok(())
    }

    /// Writes `files`, removes the rest of `previous`, and returns the new hashes.
    fn replace_own(
        &mut self,
        mut previous: BTreeMap<String, String>,
        files: &BTreeMap<String, String>,
    ) -> Result<BTreeMap<String, String>> {
        let mut hashes = BTreeMap::new();
        for (path, text) in files {
            let written = previous.remove(path);
            if self.config.is_ejected(path) {
                // So that its edits still count as edits if it is no longer ejected.
                hashes.insert(path.clone(), written.unwrap_or_default());
                continue;
            }
            hashes.insert(path.clone(), hash(text));
            match (self.staged.read(path)?, written) {
                (Some(current), _) if current == *text => continue,
                (Some(current), None) if !current.contains(MARK) => {
                    self.in_the_way.push(path.clone());
                }
                _ if self.discards_edits => {}
                (Some(current), written) if Some(hash(&current)) != written => {
                    self.hand_edited.push(path.clone());
                }
                _ => {}
            }
            self.staged.write(path, text)?;
        }
        hashes.extend(previous.extract_if(.., |path, _| self.config.is_ejected(path)));
        for (path, written) in previous {
            // The list may have been edited too, and must not reach the author's files.
            let Some(current) = self
                .staged
                .read(&path)?
                .filter(|current| current.contains(MARK))
            else {
                continue;
            };
            if !self.discards_edits && hash(current) != written {
                self.hand_edited.push(path.clone());
            }
            self.staged.set_exact(&path, None)?;
        }
        Ok(hashes)
    }

    /// Stages opgen's state, or refuses to go on because somebody's work would be lost.
    pub fn prepare_save(&mut self) -> Result<()> {
        let own = self
            .state
            .generated
            .keys()
            .chain(self.state.vendored.keys())
            .chain(self.state.bundled.keys());
        self.config
            .check_ejected(&own.map(String::as_str).collect::<Vec<_>>())?;
        if !self.in_the_way.is_empty() {
            return Err(Error::new(
                format!(
                    "these files would be overwritten:{}",
                    listed(&self.in_the_way)
                ),
                "move them out of the way, then run this again",
            ));
        }
        if !self.hand_edited.is_empty() {
            let edited = self.hand_edited.iter();
            let edited = edited.map(|path| format!("{path}: {}", where_it_belongs(path)));
            let is_runtime = |path: &String| Path::new(path).starts_with(VENDORED_FOLDER);
            let is_bundle = |path: &String| path.starts_with("bundle");
            let (command, to_eject) = if self.hand_edited.iter().any(is_runtime) {
                ("upgrade", VENDORED_FOLDER)
            } else if self.hand_edited.iter().any(is_bundle) {
                ("bundle", self.hand_edited[0].as_str())
            } else {
                ("gen", self.hand_edited[0].as_str())
            };
            return Err(Error::new(
                format!(
                    "these generated files were edited by hand:{}",
                    listed(edited)
                ),
                format!(
                    "move each change to where it belongs, then run `opgen {command} --force`; \
                     or keep the file as yours, with `eject = [{to_eject:?}]` at the top of {PROJECT_FILE}"
                ),
            ));
        }
        self.staged.write(STATE_FILE, &to_json(&self.state)?)
    }

    /// The records go last, so that a command that is killed part-way can be run again.
    pub fn save(&self) -> Result<()> {
        let mut changes: Vec<_> = self.staged.changes().collect();
        changes.sort_by_key(|(path, _)| {
            (
                *path == PROJECT_FILE,
                *path == STATE_FILE,
                path.starts_with(BASES),
            )
        });
        let root = self.staged.root();
        if self.lock.is_some() {
            return journal::apply(root, &changes);
        }
        disk::in_new_folder(root, || {
            // Another `init` may have been quicker.
            require_no_project(root)?;
            journal::apply(root, &changes)
        })
    }
}

fn require_no_project(root: &Path) -> Result<()> {
    if root.join(PROJECT_FILE).exists() {
        return Err(Error::new(
            format!("{} is already an opgen project", root.display()),
            "add a kind with `opgen create api --kind NAME`, or choose another folder",
        ));
    }
    Ok(())
}

fn base_of(path: &str) -> String {
    format!("{BASES}{path}.base")
}

fn read_record(staged: &StagedFiles, path: &str) -> Result<String> {
    staged
        .read(path)?
        .ok_or_else(|| Error::new(format!("{path} is missing"), RESTORE_CURE))
}

fn where_it_belongs(path: &str) -> &'static str {
    if Path::new(path).starts_with(VENDORED_FOLDER) {
        "code of your own goes under src"
    } else if path.starts_with("bundle") {
        "your part of it goes in config/manifests/bases"
    } else if path == "docs/api.md" {
        "it comes from the doc comments in src/api"
    } else if path.contains("/crd") && !path.contains("/templates/") {
        "a CRD comes from its Rust types in src/api"
    } else if path.starts_with("config/rbac/") || path.ends_with("/bundle.yaml") {
        "rules come from a reconciler's parameters, or from Controller::rule"
    } else if path.ends_with("values.schema.json") {
        "declare values of your own in values.extra.schema.json"
    } else if path.starts_with("charts/") {
        "use values.yaml, or a template of your own beside this one"
    } else {
        "add a patch to config/default/kustomization.yaml"
    }
}
