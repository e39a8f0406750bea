//! What a webhook can know of a request besides its object.

use k8s_openapi::api::authentication::v1::UserInfo;
use serde::Serialize;

/// What a request does to an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "UPPERCASE")]
#[non_exhaustive]
pub enum Operation {
    /// It makes it.
    Create,
    /// It changes it, by any kind of write.
    Update,
    /// It asks for its deletion.
    Delete,
}

/// A parameter of an async [`Webhook`](crate::Webhook): who is asking, and for what. It grants nothing.
///
/// ```
/// use k8s_openapi::api::core::v1::ConfigMap;
/// use opgen_runtime::{Admission, Operation, Result, Webhook};
///
/// async fn note_creator(mut map: ConfigMap, admission: Admission) -> Result<ConfigMap> {
///     let user = admission.user().username.clone().unwrap_or_default();
///     let annotations = map.metadata.annotations.get_or_insert_default();
///     annotations.insert("example.com/creator".to_owned(), user);
///     Ok(map)
/// }
///
/// let webhook = Webhook::async_defaulting(note_creator).on([Operation::Create]);
/// ```
#[derive(Clone, Debug)]
pub struct Admission {
    pub(super) user: UserInfo,
    pub(super) operation: Operation,
    pub(super) is_dry_run: bool,
}

impl Admission {
    /// As the API server authenticated them.
    pub fn user(&self) -> &UserInfo {
        &self.user
    }

    /// A change of the scale is an update.
    pub fn operation(&self) -> Operation {
        self.operation
    }

    /// Whether nothing will be stored, as with `kubectl apply --dry-run=server`.
    pub fn is_dry_run(&self) -> bool {
        self.is_dry_run
    }
}
