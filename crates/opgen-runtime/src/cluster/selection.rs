//! Which objects of a kind one cache follows, and how much of each it keeps.

use kube::api::ListParams;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Selection {
    /// Empty for all.
    pub namespaces: Vec<String>,
    /// Empty for all. A role that is limited to names allows only a watch of one at a time.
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
    /// For the object of that name, or for all if it is empty.
    pub fn params(&self, name: &str) -> ListParams {
        let escaped = ['\\', ',', '=']
            .into_iter()
            .fold(name.to_owned(), |name, it| {
                name.replace(it, &format!("\\{it}"))
            });
        let by_name = (!name.is_empty()).then(|| format!("metadata.name={escaped}"));
        ListParams {
            label_selector: self.labels.clone(),
            field_selector: both(by_name, self.fields.clone()),
            ..ListParams::default()
        }
    }
}

/// The selector that matches what each of these does.
pub(crate) fn both(one: Option<String>, other: Option<String>) -> Option<String> {
    let selectors = one.into_iter().chain(other).filter(|it| !it.is_empty());
    selectors.reduce(|all, next| format!("{all},{next}"))
}
