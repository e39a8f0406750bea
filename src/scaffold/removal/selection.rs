//! The versions of a kind that a `delete` names.

use crate::{
    diagnostic::{Error, Result, listed},
    model::{
        config::{Api, Config},
        names::{Group, Kind, Version},
    },
    scaffold::request::places_of,
};

/// A kind as the command line names it.
pub struct Selection {
    pub kind: Kind,
    pub group: Option<Group>,
    pub version: Option<Version>,
}

impl Selection {
    /// The places in the project of the kind's versions, whatever version was named.
    pub(super) fn all_versions(&self, config: &Config) -> Result<Vec<usize>> {
        let apis = &config.apis;
        let found = places_of(config, &self.kind, self.group.as_deref());
        let shown = |api: &Api| format!("{} in {}/{}", api.kind, api.group, api.version);
        if !found.iter().any(|at| self.takes(&apis[*at].version)) {
            let cause = match listed(apis.iter().map(shown)).as_str() {
                "" => "this project has no kinds".to_owned(),
                all => format!("this project has no such {}, only:{all}", self.kind),
            };
            return Err(Error::new(cause, "check --kind, --group and --version"));
        }
        if found
            .iter()
            .any(|at| apis[*at].group != apis[found[0]].group)
        {
            let all = listed(found.iter().map(|at| shown(&apis[*at])));
            let cause = format!("more than one group has a {}:{all}", self.kind);
            return Err(Error::new(cause, "choose one with --group"));
        }
        Ok(found)
    }

    pub(super) fn takes(&self, version: &Version) -> bool {
        self.version.as_ref().is_none_or(|wanted| wanted == version)
    }
}
