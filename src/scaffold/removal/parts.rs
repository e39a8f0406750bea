//! Takes one part of a kind out of the code, the description and `opgen.toml`.

use super::{Layout, Removal};
use crate::{
    description::{Crd, Sort},
    diagnostic::Result,
    project::Api,
    source::{self, Registration},
};

#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    Defaulting,
    Validation,
    Conversion,
    Controller,
    Types,
}

impl Part {
    pub const ALL: [Self; 5] = [
        Self::Defaulting,
        Self::Validation,
        Self::Conversion,
        Self::Controller,
        Self::Types,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Defaulting => "defaulting",
            Self::Validation => "validation",
            Self::Conversion => "conversion",
            Self::Controller => "controller",
            Self::Types => "types",
        }
    }

    pub fn is_in(self, api: &Api) -> bool {
        match self {
            Self::Defaulting => api.defaulting,
            Self::Validation => api.validation,
            Self::Conversion => api.converts_to.is_some(),
            Self::Controller => api.controller,
            Self::Types => api.has_types(),
        }
    }

    /// Types and conversions can only be taken away.
    pub fn set(self, api: &mut Api, present: bool) {
        match self {
            Self::Defaulting => api.defaulting = present,
            Self::Validation => api.validation = present,
            Self::Conversion => api.converts_to = None,
            Self::Controller => (api.controller, api.controller_template) = (present, None),
            Self::Types => (api.resource, api.imported) = (false, false),
        }
    }

    pub fn module(self, api: &Api, layout: &Layout) -> Vec<String> {
        match self {
            Self::Defaulting | Self::Validation => layout.webhook(self.name()),
            Self::Conversion => layout.webhook(&format!("conversion-{}", api.version)),
            Self::Controller => layout.controller.clone(),
            Self::Types => layout.types.clone(),
        }
    }
}

pub fn describes(crd: &Crd, api: &Api) -> bool {
    (crd.group(), crd.kind(), crd.version()) == (&api.group, &api.kind, &api.version)
}

impl Removal<'_> {
    /// Does nothing if the entry at `index` has no such part.
    pub(super) fn remove(&mut self, index: usize, part: Part) -> Result<()> {
        let mut api = self.tree.project.apis[index].clone();
        if !part.is_in(&api) {
            return Ok(());
        }
        let layout = Layout::of(&self.tree.project, &api, Some(index))?;
        let module = part.module(&api, &layout);
        let (path, stem) = (module.join("::"), format!("src/{}", module.join("/")));
        let registration = match part {
            Part::Types => api
                .resource
                .then(|| Registration::Crd(layout.type_path(&api))),
            Part::Controller => Some(Registration::Controller(path)),
            _ => Some(Registration::Webhook(path)),
        };
        let (crate_name, plan) = (self.tree.project.name.crate_name(), &mut self.tree.plan);
        if let Some(registration) = registration
            && let Some(call) = source::unregister(plan, &crate_name, &registration, self.force)?
        {
            let note = format!("found no `{call}`; if you register it another way, remove that");
            self.notes.push(note);
        }
        source::undeclare_module(plan, &module, self.force)?;
        self.modules.push(module);

        self.take_back(&[&format!("{stem}.rs"), &format!("{stem}/mod.rs")])?;
        for file in self.tree.copied_under(&stem) {
            self.take_back(&[&file])?;
        }
        match part {
            Part::Types if api.resource => self.take_back(&[&layout.sample])?,
            Part::Controller if api.resource && !api.imported => self.take_back(&[&layout.test])?,
            _ => {}
        }
        self.undescribe(&api, part);
        part.set(&mut api, false);
        self.tree.record(&api, Some(index))
    }

    /// Deletes a file, under whichever of its names, unless the author has edited it.
    fn take_back(&mut self, names: &[&str]) -> Result<()> {
        for path in names {
            let Some(text) = self.tree.plan.read(path)? else {
                continue;
            };
            let mut is_pristine = false;
            for name in names {
                is_pristine |= self.tree.is_pristine(name, &text)?;
            }
            match is_pristine || self.force {
                true => self.tree.plan.set_exact(path, None)?,
                false => self.kept.push((*path).to_owned()),
            }
        }
        names.iter().try_for_each(|name| self.tree.forget(name))
    }

    fn undescribe(&mut self, api: &Api, part: Part) {
        let is_kind = |group: &str, kind: &str| group == api.api_group() && kind == &*api.kind;
        let description = &mut *self.description;
        let sort = match part {
            Part::Types => return description.crds.retain(|it| !describes(it, api)),
            Part::Controller => {
                return description
                    .controllers
                    .retain(|it| !is_kind(&it.group, &it.kind));
            }
            Part::Defaulting => Sort::Defaulting,
            Part::Validation => Sort::Validation,
            Part::Conversion => Sort::Conversion,
        };
        description.webhooks.retain(|it| {
            let is_version = sort != Sort::Conversion || it.version == *api.version;
            !(is_kind(&it.group, &it.kind) && it.sort == sort && is_version)
        });
    }
}
