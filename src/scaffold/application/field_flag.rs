//! `--field NAME=KIND/OBJECT:PATH`.

use std::str::FromStr;

use serde_json::Value;

use super::child::Child;
use crate::{
    diagnostic::{Error, Result, listed, most_like},
    formats::json::{list, pointer_keys, pointer_to},
    rust::values::{Catalog, Type},
};

const FORM: &str = "write it as NAME=KIND/OBJECT:PATH, such as port=Service/web:spec.ports[0].port";

#[derive(Clone, Debug)]
pub struct FieldFlag {
    pub(super) name: String,
    kind: String,
    /// The object's name, which may have colons too, a colon, and the path.
    rest: String,
}

impl FromStr for FieldFlag {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, place) = text.split_once('=').ok_or(FORM)?;
        let (kind, rest) = place
            .split_once('/')
            .filter(|(_, rest)| rest.contains(':'))
            .ok_or(FORM)?;
        let is_camel_case = name.starts_with(|character: char| character.is_ascii_lowercase())
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric());
        if !is_camel_case || name.len() > 63 {
            return Err(format!(
                "{name:?} is no name for a field; use up to 63 letters and digits in camelCase, such as logLevel"
            ));
        }
        Ok(Self {
            name: name.to_owned(),
            kind: kind.to_owned(),
            rest: rest.to_owned(),
        })
    }
}

impl FieldFlag {
    pub(super) fn refusal(
        &self,
        why: impl std::fmt::Display,
        cure: impl std::fmt::Display,
    ) -> Error {
        Error::new(
            format!("--field {}={}/{}: {why}", self.name, self.kind, self.rest),
            cure,
        )
    }

    /// The index of the child, and the pointer and the type of the place.
    pub(super) fn locate(
        &self,
        children: &[Child],
        catalog: &Catalog,
    ) -> Result<(usize, String, Type)> {
        let of_kind = children
            .iter()
            .enumerate()
            .filter(|(_, child)| child.manifest.kind.eq_ignore_ascii_case(&self.kind));
        let matching = of_kind.clone().filter_map(|(index, child)| {
            Some((
                index,
                self.rest.strip_prefix(&child.name)?.strip_prefix(':')?,
            ))
        });
        let Some((index, path)) = matching.min_by_key(|(_, path)| path.len()) else {
            let cure = match of_kind.clone().next() {
                Some(_) => format!(
                    "name one of these:{}",
                    listed(of_kind.map(|(_, child)| &child.manifest))
                ),
                None => format!(
                    "there is no child of the kind {}; check it, and see whether it is left out",
                    self.kind
                ),
            };
            return Err(self.refusal("no child has that name", cure));
        };
        let steps = steps(path)
            .filter(|step| !step.is_empty())
            .ok_or_else(|| self.refusal("cannot read the path", FORM))?;
        let child = &children[index];
        let mut pointer = String::new();
        let mut value = &child.json;
        let mut type_ = child.kind.type_.clone();
        let mut steps = &steps[..];
        while let [step, rest @ ..] = steps {
            steps = rest;
            let (key, inner) = match value {
                Value::Array(items) => {
                    item(items, step).map(|index| (index.to_string(), &items[index]))
                }
                _ => {
                    // A key such as `nginx.conf` needs no quotes.
                    let dotted = (1..=rest.len())
                        .rev()
                        .map(|count| (count, format!("{step}.{}", rest[..count].join("."))));
                    let (taken, key) = dotted
                        .into_iter()
                        .find(|(_, key)| value.get(key).is_some())
                        .unwrap_or((0, step.clone()));
                    steps = &rest[taken..];
                    let may_be_absent = steps.is_empty()
                        && catalog
                            .below(&type_, &key)
                            .is_some_and(|below| below.is_optional());
                    value
                        .get(&key)
                        .or(may_be_absent.then_some(&Value::Null))
                        .map(|absent| (key, absent))
                }
            }
            .ok_or_else(|| self.lacking(child, &pointer, step))?;
            type_ = catalog.below(&type_, &key).unwrap_or(Type::Json);
            pointer = pointer_to(&pointer, &key);
            value = inner;
        }
        Ok((index, pointer, type_))
    }

    fn lacking(&self, child: &Child, parent: &str, step: &str) -> Error {
        let value = child.at(parent);
        let keys = value
            .as_object()
            .into_iter()
            .flatten()
            .map(|(key, _)| key.as_str());
        let known =
            Vec::from_iter(keys.chain(list(value).iter().filter_map(|item| item["name"].as_str())));
        let cure = match most_like(step, known.iter().copied()) {
            Some(other) => format!("did you mean {other:?}?"),
            None if value.is_array() => format!(
                "choose one of its {} items by its index from 0, or by its name",
                list(value).len()
            ),
            None => format!("add it to the input, or choose one of {known:?}"),
        };
        self.refusal(
            format!(
                "{} has no {step:?}",
                child.place(parent).trim_end_matches(':')
            ),
            cure,
        )
    }
}

/// By its index, its name, or `key=value`.
fn item(items: &[Value], step: &str) -> Option<usize> {
    if let Ok(index) = step.parse::<usize>() {
        return (index < items.len()).then_some(index);
    }
    let filter = step.trim_start_matches("?(@.").trim_end_matches(')');
    let (key, wanted) = filter.split_once('=').unwrap_or(("name", filter));
    let wanted = wanted
        .trim_start_matches('=')
        .trim()
        .trim_matches(['"', '\'']);
    let is_it = |value: &Value| value.as_str().map_or(value.to_string(), str::to_owned) == wanted;
    items.iter().position(|item| is_it(&item[key.trim()]))
}

/// Those of `a.b[0]["c.d"]`, which may start with a dot, or of the JSON pointer `/a/b/0/c.d`.
fn steps(path: &str) -> Option<Vec<String>> {
    if path.starts_with('/') {
        return Some(pointer_keys(path).collect());
    }
    let mut rest = path;
    let mut steps = Vec::new();
    while !rest.is_empty() {
        rest = rest.strip_prefix('.').unwrap_or(rest);
        let (step, after) = match rest.strip_prefix('[') {
            Some(inner) => inner.split_once(']')?,
            None => rest.split_at(rest.find(['.', '[']).unwrap_or(rest.len())),
        };
        let is_quoted = step.starts_with(['"', '\'']);
        let step = if is_quoted {
            step.trim_matches(['"', '\''])
        } else {
            step.trim_end_matches(['\\', '"', '\''])
        };
        steps.push(Some(step).filter(|step| !step.is_empty())?.to_owned());
        rest = after;
    }
    Some(steps)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_has_several_spellings() {
        for path in ["a[0].b.c", ".a.0.b.c", "a[0]['b'][\"c\"]", "/a/0/b/c"] {
            assert_eq!(steps(path).unwrap(), ["a", "0", "b", "c"], "{path}");
        }
        assert_eq!(
            [steps("a..b"), steps("a[0"), steps("a[]")],
            [None, None, None]
        );
    }

    #[test]
    fn an_item_is_chosen_by_its_index_its_name_or_a_field() {
        let items = [
            serde_json::json!({"name": "a"}),
            serde_json::json!({"name": "b", "port": 80}),
        ];
        for step in ["1", "b", "name=b", "port=80", "?(@.name==\"b\")"] {
            assert_eq!(item(&items, step), Some(1), "{step}");
        }
        assert_eq!([item(&items, "2"), item(&items, "c")], [None, None]);
    }
}
