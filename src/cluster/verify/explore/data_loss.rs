//! Whether an object has lost what cannot be made again: a claim or the like, or a value that was generated.

use super::{
    draw::pointer,
    snapshot::{Child, Noise, Snapshot},
};
use crate::{
    cluster::verify::references::texts,
    formats::json::{pointer_keys, pointer_to},
};

/// Whether anything is at risk. `lost` gives the answer, once it is known which values are generated.
pub fn may_have_lost(earlier: &Snapshot, now: &Snapshot) -> bool {
    endangered(earlier, now).next().is_some()
}

pub fn lost(earlier: &Snapshot, now: &Snapshot, noise: &Noise) -> Vec<String> {
    let lost = endangered(earlier, now).flat_map(|(title, old)| {
        if old.kind != "Secret" {
            return vec![format!("{title} was deleted")];
        }
        let data = now.children.get(title).map(|secret| &secret.fields["data"]);
        let entries = old.fields["data"].as_object().into_iter().flatten();
        let generated = entries.filter(|(key, _)| noise.covers(title, &pointer_to("/data", key)));
        let lost = generated
            .filter(|(key, _)| !is_dropped_by_name(key, earlier, now))
            .filter_map(
                |(key, value)| match data.and_then(|entries| entries.get(key)) {
                    None => Some(format!("{title} has lost its generated {key}")),
                    Some(new) if new != value => Some(format!(
                        "{title} has a new {key}, in place of the generated one"
                    )),
                    Some(_) => None,
                },
            );
        lost.collect()
    });
    lost.collect()
}

fn endangered<'a>(
    earlier: &'a Snapshot,
    now: &'a Snapshot,
) -> impl Iterator<Item = (&'a String, &'a Child)> {
    earlier.children.iter().filter(|(title, old)| {
        let new = now.children.get(*title);
        let has_changed = match &*old.kind {
            _ if old.holds_data => new.is_none_or(|child| child.uid != old.uid),
            "Secret" => new.is_none_or(|child| child.fields["data"] != old.fields["data"]),
            _ => false,
        };
        has_changed && !is_dropped_by_name(&old.name, earlier, now)
    })
}

/// Whether it is named after an entry that the user has taken out of the spec, such as one of its users.
fn is_dropped_by_name(name: &str, earlier: &Snapshot, now: &Snapshot) -> bool {
    let name = name.strip_prefix(&earlier.name).unwrap_or(name);
    let remaining = texts(&now.content);
    let words = |text: &str| format!("-{}-", text.to_lowercase().replace(['.', '_'], "-"));
    let places = pointer::differences(&earlier.content, &now.content);
    let entries = places
        .iter()
        .filter_map(|place| earlier.content.pointer(place));
    let last_steps = places.iter().filter(|place| {
        earlier.content.pointer(place).is_some()
            && now.content.pointer(place).is_none()
            && pointer_keys(place.strip_prefix("/spec").unwrap_or(place)).count() > 1
    });
    let keys = Vec::from_iter(last_steps.filter_map(|place| pointer_keys(place).last()));
    let mut removed = entries
        .flat_map(texts)
        .chain(keys.iter().map(String::as_str));
    removed.any(|entry| {
        !entry.is_empty() && !remaining.contains(&entry) && words(name).contains(&words(entry))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::formats::yaml::flow;

    /// Each child has a kind, a name, a uid and data.
    fn snapshot(spec: &str, children: &[[&str; 4]]) -> Snapshot {
        let children = children.iter().map(|[kind, name, uid, data]| {
            let child = Child {
                kind: kind.to_string(),
                name: name.to_string(),
                uid: uid.to_string(),
                holds_data: *kind == "PersistentVolumeClaim",
                fields: flow(&format!("data: {{{data}}}")),
                ..Child::default()
            };
            (name.to_string(), child)
        });
        Snapshot {
            content: flow(&format!("spec: {spec}")),
            children: children.collect(),
            ..Snapshot::default()
        }
    }

    #[test]
    fn only_claims_and_generated_values_count_and_not_those_of_a_removed_entry() {
        let spec = "{size: 1, users: [ann]}";
        let claim = |uid| ["PersistentVolumeClaim", "data", uid, ""];
        let secret = |data| ["Secret", "shop-ann", "1", data];
        let earlier = snapshot(spec, &[claim("1"), secret("pass: a, size: 1")]);
        let mut noise = Noise::default();
        noise.learn(
            &earlier,
            &snapshot(spec, &[claim("2"), secret("pass: b, size: 1")]),
        );
        let smaller = "{size: 0, users: [ann]}";
        let emptied = "{size: 1, users: []}";
        for (spec, children, expected) in [
            (smaller, vec![claim("1"), secret("pass: a, size: 0")], ""),
            (emptied, vec![claim("1")], ""),
            (
                smaller,
                vec![claim("1")],
                "shop-ann has lost its generated pass",
            ),
            (
                smaller,
                vec![claim("2"), secret("pass: c")],
                "data was deleted; shop-ann has a new pass, in place of the generated one",
            ),
        ] {
            assert_eq!(
                lost(&earlier, &snapshot(spec, &children), &noise).join("; "),
                expected
            );
        }
    }
}
