//! Undoes scaffolding: decides which parts of a kind go.

mod part;
mod selection;
mod steps;

pub use selection::Selection;
pub use steps::Removal;

use super::{fixture, imported_crate, layout::Layout};
use crate::{
    diagnostic::{Error, Result, listed},
    model::{config::Api, names::Version},
    rust::source,
};
use part::Part;

impl Removal<'_> {
    /// Removes the selected versions with all that was made for them, or only their reconciler.
    pub fn api(&mut self, selection: &Selection, with_types: bool) -> Result<()> {
        let apis = self.project.config.apis.clone();
        let versions = selection.all_versions(&self.project.config)?;
        let (going, staying): (Vec<usize>, Vec<usize>) = versions
            .iter()
            .partition(|at| selection.takes(&apis[**at].version));
        let first = &apis[going[0]];
        if !with_types || !first.has_types() {
            let index = going.iter().find(|at| apis[**at].controller);
            let index = index.ok_or_else(|| {
                let cure = "check --version; webhooks go with `opgen delete webhook`";
                Error::new(format!("{} has no controller", first.kind), cure)
            })?;
            return self.remove(*index, Part::Controller);
        }

        if let Some(&successor) = staying.last() {
            self.check_removable(going[0], &staying)?;
            self.reassign(going[0], successor)?;
        }
        for index in going {
            for part in Part::ALL {
                self.remove(index, part)?;
            }
        }
        let fixture = fixture::path(&first.group, &first.plural);
        if staying.is_empty() && !first.resource && fixture::is_scaffolded(self.project, &fixture) {
            self.delete_unless_edited(&[&fixture])?;
        }
        if imported_crate::remove_if_empty(self.project)? {
            let note = "the separate crate is empty and has gone; `cargo build` updates Cargo.lock";
            self.notes.push(note.to_owned());
        }
        let crd = format!("{}.{}", first.plural, first.group);
        let version = &first.version;
        self.notes.extend(first.resource.then(|| match staying[..] {
            [] => format!(
                "no cluster was touched. Removing the CRD {crd} from one deletes every {} in it",
                first.kind
            ),
            _ => format!(
                "a cluster that has stored objects as {version} refuses a CRD without it, \
                 until the operator's `migrate-storage` has run there"
            ),
        }));
        Ok(())
    }

    /// With no type named, all of the kind's webhooks go.
    pub fn webhooks(
        &mut self,
        selection: &Selection,
        [defaulting, validation, conversion]: [bool; 3],
        spokes: &[Version],
    ) -> Result<()> {
        let versions = selection.all_versions(&self.project.config)?;
        let apis = self.project.config.apis.clone();
        let mut wanted = vec![
            (defaulting, Part::Defaulting, None),
            (validation, Part::Validation, None),
            (conversion && spokes.is_empty(), Part::Conversion, None),
        ];
        wanted.extend(
            spokes
                .iter()
                .map(|spoke| (true, Part::Conversion, Some(spoke))),
        );
        let takes_all = !wanted.iter().any(|(named, ..)| *named);
        let lacks = |what: String| {
            let cause = format!("{} has no {what}", selection.kind);
            Error::new(cause, "check the flags against its entries in opgen.toml")
        };

        let mut removed = 0;
        for (named, part, spoke) in wanted
            .into_iter()
            .filter(|(named, _, _)| *named || takes_all)
        {
            let is_meant = |api: &Api| {
                let hub = api
                    .converts_to
                    .as_ref()
                    .filter(|_| part == Part::Conversion);
                part.is_in(api)
                    && selection.takes(hub.unwrap_or(&api.version))
                    && spoke.is_none_or(|spoke| *spoke == api.version)
            };
            let before = removed;
            for index in versions.iter().filter(|at| is_meant(&apis[**at])) {
                self.remove(*index, part)?;
                removed += 1;
            }
            if named && removed == before {
                let of = spoke.map_or(String::new(), |spoke| format!(" for {spoke}"));
                return Err(lacks(format!("{} webhook{of}", part.name())));
            }
        }
        (removed > 0)
            .then_some(())
            .ok_or_else(|| lacks("webhooks".to_owned()))
    }

    /// Drops the entries that have nothing left, and returns what the author should know.
    pub fn finish(mut self) -> Result<Vec<String>> {
        let before = self.project.config.clone();
        let is_empty = |api: &Api| !Part::ALL.iter().any(|part| part.is_in(api));
        for index in (0..before.apis.len())
            .rev()
            .filter(|at| is_empty(&before.apis[*at]))
        {
            self.project.remove_api(index)?;
        }
        // A kind keeps its files' names when another of the same name has gone.
        for index in 0..self.project.config.apis.len() {
            let mut api = self.project.config.apis[index].clone();
            let name = Layout::name_of(&before, &api)?;
            if Layout::name_of(&self.project.config, &api)? != name {
                api.module = Some(name);
                self.project.set_api(&api, Some(index))?;
            }
        }

        let mut users = self.files_naming(&self.modules)?;
        users.retain(|path| !self.kept.contains(path));
        if !users.is_empty() {
            let users = listed(users);
            self.notes
                .push(format!("these still name code that is gone:{users}"));
        }
        if !self.kept.is_empty() {
            self.notes.push(format!(
                "you edited these, so they were kept; move or delete them:{}",
                listed(&self.kept)
            ));
        }
        Ok(self.notes)
    }

    fn files_naming(&self, modules: &[Vec<String>]) -> Result<Vec<String>> {
        let crate_name = self.project.config.name.crate_name();
        source::files_naming(&self.project.staged, &crate_name, modules)
    }

    /// Refuses to remove a version that the others depend on.
    fn check_removable(&self, index: usize, staying: &[usize]) -> Result<()> {
        let apis = &self.project.config.apis;
        let Api { kind, version, .. } = &apis[index];
        let mut hubs = staying
            .iter()
            .filter_map(|at| apis[*at].converts_to.as_ref());
        if hubs.any(|hub| hub == version) {
            return Err(Error::new(
                format!("other versions of {kind} convert to {version}"),
                format!("first run `opgen delete webhook --kind {kind} --conversion`"),
            ));
        }
        let mut crds = self.description.crds.iter();
        if crds.any(|crd| part::describes(crd, &apis[index]) && crd.entry().is_storage()) {
            return Err(Error::new(
                format!("{version} is the version that {kind} is stored in"),
                "give it `storage = false`, take that off another version, and run `opgen gen`",
            ));
        }
        Ok(())
    }

    /// A reconciler or webhook that the author has pointed at another version outlives its own.
    fn reassign(&mut self, index: usize, successor: usize) -> Result<()> {
        let [mut old, mut new] = [index, successor].map(|at| self.project.config.apis[at].clone());
        let layout = Layout::of(&self.project.config, &old, Some(index))?;
        let users = self.files_naming(std::slice::from_ref(&layout.types))?;
        for part in [Part::Controller, Part::Defaulting, Part::Validation] {
            let file = source::module_file(&self.project.staged, &part.module(&old, &layout))?;
            let Some(text) = self
                .project
                .staged
                .read(&file)?
                .filter(|_| part.is_in(&old))
            else {
                continue;
            };
            if !users.contains(&file) {
                part.set(&mut old, false);
                part.set(&mut new, true);
            } else if !self.force && !self.project.is_pristine(&file, &text)? {
                return Err(Error::new(
                    format!("{file} still uses {} of {}", old.version, old.kind),
                    "point it at another version first, or pass --force to delete it too",
                ));
            } else {
                self.notes.push(format!(
                    "{file} used {}, so it has gone too, for every version of {}",
                    old.version, old.kind
                ));
            }
        }
        self.project.set_api(&old, Some(index))?;
        self.project.set_api(&new, Some(successor))
    }
}
