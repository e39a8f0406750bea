//! Which objects of a kind one cache follows, and how much of each it keeps.

use json_patch::jsonptr::PointerBuf;
use kube::api::ListParams;
use serde_json::Value;

use crate::model::object::Object;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Selection {
    /// The namespaces that it is restricted to, if there are any.
    pub namespaces: Vec<String>,
    /// The names that it is restricted to, if there are any.
    pub names: Vec<String>,
    pub labels: Option<String>,
    pub fields: Option<String>,
    pub keeps: Keeps,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Keeps {
    #[default]
    Everything,
    Metadata,
    /// Changes are announced and forgotten.
    Nothing,
}

impl Selection {
    /// Whether the server would list `object`. A preview asks this of objects that the server does not have.
    pub fn selects(&self, object: &Object) -> bool {
        let is_among = |all: &[String], one: &str| {
            all.is_empty() || one.is_empty() || all.iter().any(|allowed| allowed == one)
        };
        let field = |path: &str| {
            let pointer = PointerBuf::from_tokens(path.split('.'));
            Some(match object.value().pointer(pointer.as_str()) {
                Some(Value::String(text)) => text.clone(),
                other => other.map(Value::to_string).unwrap_or_default(),
            })
        };
        let labels = object.labels();
        is_among(&self.namespaces, &object.key.namespace)
            && is_among(&self.names, &object.key.name)
            && terms(&self.labels).all(|term| holds(term, |key| labels.get(key).cloned()))
            && terms(&self.fields).all(|term| holds(term, field))
    }

    /// The selectors for a list of all that it selects, or with a `name`, of only that object.
    pub fn params(&self, name: Option<&str>) -> ListParams {
        let by_name = name.map(|name| {
            let escaped = name
                .replace('\\', "\\\\")
                .replace(',', "\\,")
                .replace('=', "\\=");
            format!("metadata.name={escaped}")
        });
        ListParams {
            label_selector: self.labels.clone(),
            field_selector: both(by_name, self.fields.clone()),
            ..ListParams::default()
        }
    }
}

/// The selector that matches what each of these does.
pub(crate) fn both(one: Option<String>, other: Option<String>) -> Option<String> {
    let selectors = one
        .into_iter()
        .chain(other)
        .filter(|selector| !selector.is_empty());
    selectors.reduce(|all, next| format!("{all},{next}"))
}

fn terms(selector: &Option<String>) -> impl Iterator<Item = &str> {
    let mut is_in_set = false;
    let terms = selector
        .as_deref()
        .unwrap_or_default()
        .split(move |character| {
            is_in_set = character == '(' || is_in_set && character != ')';
            character == ',' && !is_in_set
        });
    terms.map(str::trim).filter(|term| !term.is_empty())
}

fn holds(term: &str, value_of: impl Fn(&str) -> Option<String>) -> bool {
    if let Some(key) = term.strip_prefix('!') {
        return value_of(key.trim()).is_none();
    }
    let (key, test) = term.split_at(term.find([' ', '=', '!']).unwrap_or(term.len()));
    let value = value_of(key);
    let test = test.trim();
    let choices = match test.split_once('(') {
        Some((_, set)) => set.trim_end_matches(')'),
        None if test.is_empty() => return value.is_some(),
        None => test.trim_start_matches(['!', '=']),
    };
    let is_among = choices
        .split(',')
        .any(|choice| Some(choice.trim()) == value.as_deref());
    is_among != (test.starts_with('!') || test.starts_with("notin"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::tests::named;

    #[test]
    fn selectors_are_read_as_the_server_reads_them() {
        let object = named("web", json!({"labels": {"app": "shop", "tier": ""}}));
        for (labels, fields, is_selected) in [
            ("", "", true),
            ("app=shop, tier", "", true),
            ("app == shop,tier=", "", true),
            ("app=other", "", false),
            ("app!=shop", "", false),
            ("zone!=a,!zone", "", true),
            ("!app", "", false),
            ("zone", "", false),
            ("app in (blog, shop),zone notin (a,b)", "", true),
            ("app notin (blog,shop)", "", false),
            ("zone in (a)", "", false),
            ("", "metadata.name=web,spec.nodeName=", true),
            ("", "metadata.namespace!=home", false),
        ] {
            let selection = Selection {
                labels: Some(labels.to_owned()),
                fields: Some(fields.to_owned()),
                ..Selection::default()
            };
            assert_eq!(selection.selects(&object), is_selected, "{labels}{fields}");
        }
    }
}
