//! What a scaffolded admission webhook registers for.

use regex::Regex;
use serde_json::Value;

use super::layout::Layout;
use crate::{
    diagnostic::{Context, Result},
    model::{
        config::Api,
        description::{WebhookType, is_scalable_built_in},
    },
    project::Project,
    rust::source,
};

const USUAL_FIELD: &str = ".spec.replicas";

/// The default chooses no operations, which `upgrade` keeps for a webhook that was scaffolded without any.
#[derive(Default)]
pub struct Registered {
    pub operations: Option<&'static [&'static str]>,
    /// Where the kind keeps its replicas, if it is to review the scale.
    pub scale_field: Option<String>,
}

impl Registered {
    pub fn new(project: &Project, api: &Api, layout: &Layout, type_: WebhookType) -> Result<Self> {
        let (operations, scale_field): (&[&str], _) = match (api.api_group(), &*api.kind, type_) {
            ("", "Pod", _) | ("batch", "Job", WebhookType::Defaulting) => (&["Create"], None),
            (.., WebhookType::Validation) => {
                (&["Create", "Update"], scale_field(project, api, layout)?)
            }
            _ => (&["Create", "Update"], None),
        };
        let operations = Some(operations);
        Ok(Self {
            operations,
            scale_field,
        })
    }

    /// `variables` with those of the webhooks' templates.
    pub fn added_to(&self, mut variables: Value) -> Value {
        let operations = self.operations.unwrap_or_default();
        let paths = Vec::from_iter(
            operations
                .iter()
                .map(|operation| format!("Operation::{operation}")),
        );
        variables["operations"] = paths.join(", ").into();
        variables["only_create"] = (operations == ["Create"]).into();
        variables["scale"] = match self.scale_field.as_deref() {
            None => String::new(),
            Some(USUAL_FIELD) => "with_scale()".to_owned(),
            Some(field) => format!("with_scale_at({field:?})"),
        }
        .into();
        variables
    }
}

fn scale_field(project: &Project, api: &Api, layout: &Layout) -> Result<Option<String>> {
    // For the operator's own kinds, the runtime follows the CRD.
    if api.resource || is_scalable_built_in(api.api_group(), &api.kind) {
        return Ok(Some(USUAL_FIELD.to_owned()));
    }
    if !api.has_types() {
        return Ok(None);
    }
    let path = source::module_file(&project.staged, &layout.types)?;
    let types = project.staged.read(&path)?;
    let setting = Regex::new(r#"spec_replicas_path = "([^"]+)""#).or_bug()?;
    let found = setting.captures(types.as_deref().unwrap_or_default());
    Ok(found.map(|captures| captures[1].to_owned()))
}
