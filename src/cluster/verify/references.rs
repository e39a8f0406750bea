//! Which samples need which, as far as their names tell.

use opgen_control_plane::Manifest;
use serde_json::Value;

/// Whether some text of `object` is the name of `other`.
pub fn names(object: &Manifest, other: &Manifest) -> bool {
    let fields = object.object().as_object().into_iter().flatten();
    let mut fields = fields.filter(|(name, _)| *name != "metadata");
    !object.is_same_object(other) && fields.any(|(_, field)| texts(field).contains(&other.name()))
}

pub fn texts(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(texts).collect(),
        Value::Object(fields) => fields
            .iter()
            .flat_map(|(name, field)| [vec![name.as_str()], texts(field)].concat())
            .collect(),
        _ => Vec::new(),
    }
}

/// The samples in groups, each to go before the next: a cleanup may need what its object names, and any
/// sample that is not reconciled.
pub fn deletion_order(
    samples: Vec<Manifest>,
    is_reconciled: impl Fn(&Manifest) -> bool,
) -> Vec<Vec<Manifest>> {
    let (mut left, rest): (Vec<_>, Vec<_>) = samples.into_iter().partition(is_reconciled);
    let mut groups = Vec::new();
    while !left.is_empty() {
        let is_needed = |sample: &Manifest| left.iter().any(|other| names(other, sample));
        let (needed, free): (Vec<_>, Vec<_>) = left.iter().cloned().partition(is_needed);
        // If every remaining sample is needed, they name each other in a circle and must go together.
        let (group, later) = if free.is_empty() {
            (needed, free)
        } else {
            (free, needed)
        };
        groups.push(group);
        left = later;
    }
    groups.extend(Some(rest).filter(|group| !group.is_empty()));
    groups
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_sample_goes_before_those_that_it_names_and_before_plain_objects() {
        let samples = [
            ("Secret", "login", ""),
            ("App", "server", "login"),
            ("App", "orders", "server"),
            ("App", "ping", "pong"),
            ("App", "pong", "ping"),
        ];
        let samples = samples.map(|(kind, name, needs)| {
            let spec = json!({"refs": [{"name": needs}]});
            let object = json!({"kind": kind, "metadata": {"name": name}, "spec": spec});
            Manifest::new("", object)
        });
        let groups = deletion_order(samples.into(), |sample| sample.object()["kind"] == "App");
        let groups = groups.iter().map(|group| group.iter().map(Manifest::name));
        assert_eq!(
            Vec::from_iter(groups.map(|names| Vec::from_iter(names).join(" "))),
            ["orders", "server", "ping pong", "login"]
        );
    }
}
