//! Edits to the entries of `opgen.toml`. Its layout and every comment stay.

use toml_edit::{ArrayOfTables, DocumentMut, Item, Table};

use crate::{
    diagnostic::{Context, Error, Result},
    formats::toml::with_comments_of,
    model::config::{Api, PROJECT_FILE},
};

pub fn append(text: &str, api: &Api) -> Result<String> {
    let mut entry = Table::new();
    entry.extend(keys_of(api)?);
    edit(text, |apis| apis.push(entry))
}

/// Touches only the keys in which `new` differs from `old`.
pub fn update(text: &str, index: usize, old: &Api, new: &Api) -> Result<String> {
    let old = keys_of(old)?;
    let new = keys_of(new)?;
    edit(text, |apis| {
        let Some(entry) = apis.get_mut(index) else {
            return;
        };
        entry.retain(|key, _| new.contains_key(key) || !old.contains_key(key));
        for (key, mut item) in new {
            if old.get(&key).map(Item::to_string) == Some(item.to_string()) {
                continue;
            }
            let written = entry.get(&key).and_then(Item::as_value);
            if let (Some(written), Some(value)) = (written, item.as_value_mut()) {
                *value.decor_mut() = written.decor().clone();
            }
            entry[&key] = item;
        }
    })
}

pub fn remove(text: &str, index: usize) -> Result<String> {
    edit(text, |apis| drop(apis.remove(index)))
}

fn keys_of(api: &Api) -> Result<Table> {
    Ok(toml_edit::ser::to_document(api).or_bug()?.into_table())
}

fn edit(text: &str, change: impl FnOnce(&mut ArrayOfTables)) -> Result<String> {
    let mut document: DocumentMut = text.parse().or_bug()?;
    let apis = document.entry("api");
    let apis = apis.or_insert(Item::ArrayOfTables(ArrayOfTables::new()));
    change(apis.as_array_of_tables_mut().ok_or_else(|| {
        let cause = format!("`api` in {PROJECT_FILE} is written inline");
        Error::new(cause, "give each entry an [[api]] heading")
    })?);
    let mut edited = with_comments_of(text, document.to_string());
    if !text.ends_with('\n') {
        edited.pop();
    }
    Ok(edited)
}
