//! The kinds that a cluster serves.

use std::collections::HashSet;

use opgen_common::discovery::{Resource, api_versions, resources_in};

use super::ApiClient;
use crate::{diagnostic::Result, system::ui};

impl ApiClient {
    /// Each kind that can be listed, in the most preferred version that has it.
    pub fn resources(&self) -> Result<Vec<Resource>> {
        let versions = self.call(api_versions)?;
        let mut resources = Vec::new();
        let mut seen = HashSet::new();
        for api_version in versions.map_err(|refusal| self.refused(&refusal))? {
            match self.call(async |client| resources_in(client, &api_version).await)? {
                Ok(served) => resources.extend(served.into_iter().filter(|resource| {
                    resource.is_listable
                        && seen.insert((resource.group.clone(), resource.plural.clone()))
                })),
                // One extension server that is down must not hide the rest.
                Err(refusal) => ui::warning(format!(
                    "the kinds under /apis/{api_version} are left out: {}",
                    refusal.message
                )),
            }
        }
        Ok(resources)
    }
}
