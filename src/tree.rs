//! An open project, and the rule that each file is opgen's or the author's, never both.

use std::{collections::BTreeMap, fs::File, path::Path};

use crate::{
    description::Description,
    diagnostic::{Context, Error, Result, listed},
    disk,
    plan::Plan,
    project::{Api, PROJECT_FILE, Project},
    state::{RESTORE_CURE, STATE_FILE, State, hash, to_json},
};

pub const DESCRIPTION_FILE: &str = ".opgen/description.json";

pub struct Tree {
    pub plan: Plan,
    pub project: Project,
    /// Whether scaffolding may overwrite the author's files.
    pub replaces_scaffolds: bool,
    /// Whether generated files are overwritten even if somebody edited them.
    pub discards_edits: bool,
    state: State,
    in_the_way: Vec<String>,
    hand_edited: Vec<String>,
    _lock: Option<File>,
}

impl Tree {
    pub fn create(root: &Path, project: Project) -> Result<Self> {
        let lock = root.is_dir().then(|| disk::lock(root)).transpose()?;
        if root.join(PROJECT_FILE).exists() {
            return Err(Error::new(
                format!("{} is already an opgen project", root.display()),
                "add a kind with `opgen create api --kind NAME`, or choose another folder",
            ));
        }
        let mut tree = Self::new(Plan::new(root), project, State::default(), lock);
        tree.plan.write(PROJECT_FILE, &tree.project.to_toml()?)?;
        Ok(tree)
    }

    /// Opens the project that `folder` is in.
    pub fn open(folder: &Path) -> Result<Self> {
        let mut ancestors = folder.ancestors();
        let root = ancestors.find(|it| it.join(PROJECT_FILE).is_file());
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
        let plan = Plan::new(root);
        let state = State::parse(&read_record(&plan, STATE_FILE)?)?;
        let project = Project::parse(&read_record(&plan, PROJECT_FILE)?)?;
        Ok(Self::new(plan, project, state, Some(lock)))
    }

    fn new(plan: Plan, project: Project, state: State, lock: Option<File>) -> Self {
        Self {
            plan,
            project,
            replaces_scaffolds: false,
            discards_edits: false,
            state,
            in_the_way: Vec::new(),
            hand_edited: Vec::new(),
            _lock: lock,
        }
    }

    /// What the code described when it was last asked.
    pub fn description(&self) -> Result<Description> {
        let text = read_record(&self.plan, DESCRIPTION_FILE);
        let text = text.map_err(|error| Error::new(error.cause, "run `opgen gen`"))?;
        let what = format!("cannot read {DESCRIPTION_FILE}");
        serde_json::from_str(&text).context_and_cure(what, "run `opgen gen`")
    }

    /// Puts `api` into `opgen.toml` at `index`, or at the end.
    pub fn record(&mut self, api: &Api, index: Option<usize>) -> Result<()> {
        let text = api.record_in(&read_record(&self.plan, PROJECT_FILE)?, index)?;
        self.project = Project::parse(&text)?;
        self.plan.write(PROJECT_FILE, &text)
    }

    /// Writes a file that is the author's from now on, and keeps a copy to merge against.
    pub fn scaffold(&mut self, path: &str, text: &str) -> Result<()> {
        self.hand_over(path, text)?;
        self.plan.write(&format!(".opgen/base/{path}.base"), text)
    }

    /// Writes a file that opgen never looks at again.
    pub fn hand_over(&mut self, path: &str, text: &str) -> Result<()> {
        // The same text is what an interrupted run of this command left.
        if !self.replaces_scaffolds && self.plan.read(path)?.is_some_and(|it| it != text) {
            self.in_the_way.push(path.to_owned());
        }
        self.plan.write(path, text)
    }

    pub fn vendor(&mut self, path: &str, text: &str) -> Result<()> {
        self.state.vendored.insert(path.to_owned(), hash(text));
        self.hand_over(path, text)
    }

    /// Makes `files` the generated files, and removes those that no longer are.
    pub fn generate(&mut self, files: &BTreeMap<String, String>) -> Result<()> {
        let mut previous = std::mem::take(&mut self.state.generated);
        for (path, text) in files {
            let written = previous.remove(path);
            self.state.generated.insert(path.clone(), hash(text));
            match (self.plan.read(path)?, written) {
                (Some(current), _) if current == *text => continue,
                _ if self.discards_edits => {}
                (Some(_), None) => self.in_the_way.push(path.clone()),
                (Some(current), Some(written)) if hash(&current) != written => {
                    self.hand_edited.push(path.clone());
                }
                _ => {}
            }
            self.plan.write(path, text)?;
        }
        for (path, written) in previous {
            // The list may have been edited too, and must not reach the author's files.
            let Some(current) = self
                .plan
                .read(&path)?
                .filter(|it| it.contains("@generated"))
            else {
                continue;
            };
            if !self.discards_edits && hash(current) != written {
                self.hand_edited.push(path.clone());
            }
            self.plan.set_exact(&path, None)?;
        }
        Ok(())
    }

    /// Completes the plan, or refuses it because somebody's work would be lost.
    pub fn seal(&mut self) -> Result<()> {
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
            return Err(Error::new(
                format!(
                    "these generated files were edited by hand:{}",
                    listed(edited)
                ),
                "move each change to where it belongs, then run `opgen gen --force`",
            ));
        }
        self.plan.write(STATE_FILE, &to_json(&self.state)?)
    }

    /// The records go last, so that a command that is killed part-way can be run again.
    pub fn save(&self) -> Result<()> {
        let mut changes: Vec<_> = self.plan.changes().collect();
        changes.sort_by_key(|(path, _)| (*path == PROJECT_FILE, *path == STATE_FILE));
        disk::apply(self.plan.root(), &changes)
    }
}

fn read_record(plan: &Plan, path: &str) -> Result<String> {
    plan.read(path)?
        .ok_or_else(|| Error::new(format!("{path} is missing"), RESTORE_CURE))
}

fn where_it_belongs(path: &str) -> &'static str {
    if path == "docs/api.md" {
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
