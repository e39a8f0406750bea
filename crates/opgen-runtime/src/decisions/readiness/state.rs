/// The state of one child. Its text is shown on the owner, after the child's kind and name.
///
/// ```
/// use k8s_openapi::api::core::v1::ConfigMap;
/// use opgen_runtime::Readiness;
///
/// /// For `Controller::readiness`.
/// fn has_bundle(map: &ConfigMap) -> Readiness {
///     match &map.data {
///         Some(data) if data.contains_key("ca.crt") => Readiness::Ready,
///         _ => Readiness::Pending("no CA bundle has been injected".to_owned()),
///     }
/// }
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Readiness {
    /// It has reached what its spec asks for.
    Ready,
    /// It is on its way, for this reason. The owner is `Reconciling`.
    Pending(String),
    /// It will not get there without help, for this reason. The owner is `Stalled`.
    Failed(String),
}
