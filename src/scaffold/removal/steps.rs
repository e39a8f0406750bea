//! Takes one part of a kind out of the code, the description and `opgen.toml`.

use super::part::{Part, describes};
use crate::{
    diagnostic::Result,
    model::{
        config::Api,
        description::{Description, WebhookType},
    },
    project::Project,
    rust::source::{self, Registration},
    scaffold::layout::Layout,
};

pub struct Removal<'a> {
    pub(super) project: &'a mut Project,
    pub(super) description: &'a mut Description,
    /// Whether what the author edited goes too.
    pub(super) force: bool,
    /// The edited files that were left in place.
    pub(super) kept: Vec<String>,
    /// The paths of the modules that are gone.
    pub(super) modules: Vec<Vec<String>>,
    pub(super) notes: Vec<String>,
}

impl<'a> Removal<'a> {
    pub fn new(project: &'a mut Project, description: &'a mut Description, force: bool) -> Self {
        Self {
            project,
            description,
            force,
            kept: Vec::new(),
            modules: Vec::new(),
            notes: Vec::new(),
        }
    }

    /// Does nothing if the entry at `index` has no such part.
    pub(super) fn remove(&mut self, index: usize, part: Part) -> Result<()> {
        let mut api = self.project.config.apis[index].clone();
        if !part.is_in(&api) {
            return Ok(());
        }
        let layout = Layout::of(&self.project.config, &api, Some(index))?;
        let module = part.module(&api, &layout);
        let path = module.join("::");
        let stem = format!("src/{}", module.join("/"));
        let registration = match part {
            Part::Types => api
                .resource
                .then(|| Registration::Crd(layout.type_path(&api))),
            Part::Controller => Some(Registration::Controller(path)),
            _ => Some(Registration::Webhook(path)),
        };
        let crate_name = self.project.config.name.crate_name();
        let staged = &mut self.project.staged;
        if let Some(registration) = registration
            && let Some(call) = source::unregister(staged, &crate_name, &registration, self.force)?
        {
            let note = format!("found no `{call}`; if you register it another way, remove that");
            self.notes.push(note);
        }
        source::undeclare_module(staged, &module, self.force)?;
        self.modules.push(module);

        self.delete_unless_edited(&[&format!("{stem}.rs"), &format!("{stem}/mod.rs")])?;
        for file in self.project.copied_under(&stem) {
            self.delete_unless_edited(&[&file])?;
        }
        match part {
            Part::Types if api.resource => self.delete_unless_edited(&[&layout.sample])?,
            Part::Controller if api.resource && !api.imported => {
                self.delete_unless_edited(&[&layout.test])?
            }
            _ => {}
        }
        self.undescribe(&api, part);
        part.set(&mut api, false);
        self.project.set_api(&api, Some(index))
    }

    /// Deletes a file, under whichever of its names, unless the author has edited it.
    pub(super) fn delete_unless_edited(&mut self, names: &[&str]) -> Result<()> {
        for path in names {
            let Some(text) = self.project.staged.read(path)? else {
                continue;
            };
            let mut is_pristine = false;
            for name in names {
                is_pristine |= self.project.is_pristine(name, &text)?;
            }
            if is_pristine || self.force {
                self.project.staged.set_exact(path, None)?
            } else {
                self.kept.push((*path).to_owned())
            }
        }
        names.iter().try_for_each(|name| self.project.forget(name))
    }

    fn undescribe(&mut self, api: &Api, part: Part) {
        let is_kind = |group: &str, kind: &str| group == api.api_group() && kind == &*api.kind;
        let description = &mut *self.description;
        let type_ = match part {
            Part::Types => return description.crds.retain(|crd| !describes(crd, api)),
            Part::Controller => {
                return description
                    .controllers
                    .retain(|controller| !is_kind(&controller.group, &controller.kind));
            }
            Part::Defaulting => WebhookType::Defaulting,
            Part::Validation => WebhookType::Validation,
            Part::Conversion => WebhookType::Conversion,
        };
        description.webhooks.retain(|webhook| {
            let is_version = type_ != WebhookType::Conversion || webhook.version == *api.version;
            !(is_kind(&webhook.group, &webhook.kind) && webhook.type_ == type_ && is_version)
        });
    }
}
