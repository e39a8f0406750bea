//! Webhooks that are registered for more, or less, than their author may expect.

use crate::{
    diagnostic::Result,
    lint::{
        check::{Check, Run, Subject},
        finding::{Finding, Lint},
    },
    model::description::{Description, Webhook, WebhookType, is_scalable_built_in},
};

pub const CHECK: Check = Check {
    lints: &[WEBHOOK_OPERATIONS],
    run: Run::Project(findings),
};

const WEBHOOK_OPERATIONS: Lint = Lint::note("webhook-operations");

fn findings<'a>(subject: &Subject<'a>) -> Result<Vec<Finding<'a>>> {
    let description = subject.description;
    let webhooks = description.webhooks.iter();
    let unchosen = webhooks.filter(|webhook| webhook.options.operations.is_none());
    let findings = unchosen.filter_map(|webhook| {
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
        let type_ = webhook.type_.name();
        Some(Finding::of_project(
            WEBHOOK_OPERATIONS,
            format!("the {type_} webhook of {} {effect}", webhook.kind),
            format!("to choose, add `{call}` to its registration"),
        ))
    });
    Ok(findings.collect())
}

fn has_unreviewed_scale(description: &Description, webhook: &Webhook) -> bool {
    let identity = (&*webhook.group, &*webhook.plural, &*webhook.version);
    let has_scale = is_scalable_built_in(&webhook.group, &webhook.kind)
        || description
            .crds
            .iter()
            .any(|crd| crd.identity() == identity && crd.has_scale());
    has_scale && webhook.options.scale_path.is_none()
}
