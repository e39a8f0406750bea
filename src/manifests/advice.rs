//! What only the author can change, in files that are theirs.

use super::{install::Install, kustomize::KUSTOMIZATION};
use crate::model::description::{Description, Webhook, WebhookType, is_scalable_built_in};

/// What the author has to change in their kustomization, if anything. Its `namespace` would move every Role.
pub fn on_namespaces(install: &Install, kustomization: &str) -> Option<String> {
    let has_transformer = (kustomization.lines()).any(|it| {
        it.split('#')
            .next()
            .is_some_and(|it| it.contains("../namespaces"))
    });
    match (install.rules.by_namespace.keys().next(), has_transformer) {
        (Some(namespace), false) => Some(format!(
            "kustomize would move the Role for the namespace {namespace} to the operator's; \
             add the line `transformers: [../namespaces]` to {KUSTOMIZATION}"
        )),
        (None, true) => Some(format!(
            "no rule is limited to a named namespace any more; take ../namespaces out of {KUSTOMIZATION}"
        )),
        _ => None,
    }
}

/// The base cannot know the value of a flag that has no default.
pub fn on_flags(install: &Install, kustomization: &str) -> Option<String> {
    let flag = install.flags.iter().find(|it| it.required)?;
    let has_patches = kustomization.lines().any(|it| it.starts_with("patches"));
    (!has_patches).then(|| {
        format!(
            "--{} is required, so `make deploy` needs a patch in {KUSTOMIZATION} that adds it to \
             /spec/template/spec/containers/0/args of the Deployment",
            flag.name
        )
    })
}

/// How to narrow each webhook that is registered for more, or less, than its author may expect.
pub fn on_webhooks(description: &Description) -> Vec<String> {
    let unchosen = (description.webhooks.iter()).filter(|it| it.options.operations.is_none());
    let advice = unchosen.filter_map(|webhook| {
        let (effect, call) = match (webhook.type_, (&*webhook.group, &*webhook.kind)) {
            (WebhookType::Defaulting, ("", "Pod") | ("batch", "Job")) => (
                "also runs on updates, where a change to the spec keeps it from shedding its finalizers",
                ".on([Operation::Create])",
            ),
            (WebhookType::Validation, _) if has_unreviewed_scale(description, webhook) => (
                "is asked about every delete, and not about `kubectl scale`",
                ".on([Operation::Create, Operation::Update]).with_scale()",
            ),
            (WebhookType::Validation, _) => (
                "is asked about every delete",
                ".on([Operation::Create, Operation::Update])",
            ),
            _ => return None,
        };
        let (type_, kind) = (webhook.type_.name(), &webhook.kind);
        Some(format!(
            "the {type_} webhook of {kind} {effect}; to choose, add `{call}` to its registration"
        ))
    });
    advice.collect()
}

fn has_unreviewed_scale(description: &Description, webhook: &Webhook) -> bool {
    let identity = (&*webhook.group, &*webhook.plural, &*webhook.version);
    let has_scale = is_scalable_built_in(&webhook.group, &webhook.kind)
        || (description.crds.iter()).any(|it| it.identity() == identity && it.has_scale());
    has_scale && webhook.options.scale_path.is_none()
}
