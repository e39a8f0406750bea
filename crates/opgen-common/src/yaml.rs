//! Reads and writes YAML, through serde-saphyr. Unlike serde_yaml it quotes `on`, `no` and `1_000`, which
//! kubectl would otherwise read as booleans and numbers.

use std::{cell::LazyCell, collections::HashMap, fmt};

use serde::{
    Deserialize, Serialize,
    de::{DeserializeOwned, IgnoredAny},
};
use serde_json::Value;
pub use serde_saphyr::DuplicateKeyPolicy;
use serde_saphyr::{Location, Spanned, budget::BudgetBreach};

/// Why a text cannot be read. Its message quotes no line of the text, as that may be a Secret's.
#[derive(Debug)]
pub struct ReadError(serde_saphyr::Error);

impl ReadError {
    /// The line of the mistake, counted from 1, if the parser knows it.
    pub fn line(&self) -> Option<usize> {
        self.cause().location().map(line_of)
    }

    pub fn is_duplicate_key(&self) -> bool {
        matches!(
            self.cause(),
            serde_saphyr::Error::DuplicateMappingKey { .. }
        )
    }

    /// The parser wraps an error that it meets inside an alias.
    fn cause(&self) -> &serde_saphyr::Error {
        let mut cause = &self.0;
        while let serde_saphyr::Error::AliasError { error, .. } = cause {
            cause = error;
        }
        cause
    }

    /// The limit of ours that the text exceeds, in plain words.
    fn exceeded_limit(&self) -> Option<&'static str> {
        const VALUES: &str =
            "it has more than 2 million values, counting what its aliases stand for";
        match self.cause() {
            serde_saphyr::Error::AliasReplayLimitExceeded { .. } => Some(VALUES),
            serde_saphyr::Error::Budget { breach, .. } => Some(match breach {
                BudgetBreach::Depth { .. } => "it nests more than 100 deep",
                BudgetBreach::ScalarBytes { .. }
                | BudgetBreach::CommentBytes { .. }
                | BudgetBreach::InputBytes { .. }
                | BudgetBreach::RecordedAnchorBytes { .. } => {
                    "it has more than 64 MiB of text, counting what its aliases stand for"
                }
                _ => VALUES,
            }),
            _ => None,
        }
    }
}

impl fmt::Display for ReadError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.exceeded_limit() {
            Some(limit) => formatter.write_str(limit),
            None => self.0.fmt(formatter),
        }
    }
}

impl std::error::Error for ReadError {}

/// The objects in a user's file: its documents, without the empty ones, and the items of any `List`.
pub fn objects(text: &str) -> Result<Vec<Value>, ReadError> {
    let documents: Vec<Value> = documents(text, DuplicateKeyPolicy::Error)?;
    let objects = documents
        .into_iter()
        .flat_map(|mut document| take_items(&mut document).unwrap_or_else(|| vec![document]));
    Ok(objects.filter(|object| !object.is_null()).collect())
}

/// What [`objects`] returns, each with the line where it starts.
pub fn objects_by_line(
    text: &str,
    duplicates: DuplicateKeyPolicy,
) -> Result<Vec<(usize, Value)>, ReadError> {
    #[derive(Deserialize)]
    struct List {
        #[serde(default)]
        items: Vec<Spanned<IgnoredAny>>,
    }

    // A `Value` has no positions inside it, so a text that holds a list is read a second time.
    let items_by_line = LazyCell::new(|| {
        let lists: Vec<Spanned<List>> = documents(text, duplicates).unwrap_or_default();
        let lists = lists.into_iter();
        HashMap::<_, _>::from_iter(lists.map(|list| (line_of(list.referenced), list.value.items)))
    });
    let mut objects = Vec::new();
    for mut document in documents::<Spanned<Value>>(text, duplicates)? {
        let line = line_of(document.referenced);
        match take_items(&mut document.value) {
            None => objects.push((line, document.value)),
            Some(items) => {
                let lines = items_by_line.get(&line).into_iter().flatten();
                let lines = lines.map(|item| line_of(item.referenced));
                objects.extend(lines.chain(std::iter::repeat(line)).zip(items));
            }
        }
    }
    objects.retain(|(_, object)| !object.is_null());
    Ok(objects)
}

/// Reads a text that holds one document.
pub fn document<T: DeserializeOwned>(text: &str) -> Result<T, ReadError> {
    let options = options(DuplicateKeyPolicy::Error);
    serde_saphyr::from_str_with_options(text, options).map_err(ReadError)
}

pub fn to_string(value: &impl Serialize) -> Result<String, serde_saphyr::ser::Error> {
    serde_saphyr::to_string(value)
}

/// Writes `text` as a value that stays on one line.
pub fn scalar(text: &str) -> Result<String, serde_saphyr::ser::Error> {
    let options = serde_saphyr::ser_options! { prefer_block_scalars: false };
    serde_saphyr::to_string_with_options(&text, options).map(|line| line.trim_end().to_owned())
}

fn documents<T: DeserializeOwned>(
    text: &str,
    duplicates: DuplicateKeyPolicy,
) -> Result<Vec<T>, ReadError> {
    serde_saphyr::from_str_multiple_with_options(text, options(duplicates)).map_err(ReadError)
}

fn options(duplicates: DuplicateKeyPolicy) -> serde_saphyr::Options {
    serde_saphyr::options! {
        duplicate_keys: duplicates,
        with_snippet: false,
        // With comments on, the parser refuses more than 32 lines of them in some places.
        emit_comments: false,
        // kubectl reads `defaultMode: 0644` as octal.
        legacy_octal_numbers: true,
        // The largest public CRDs have a twentieth of these nodes, and half this depth.
        budget: serde_saphyr::budget! {
            max_depth: 100,
            max_nodes: 2_000_000,
            // The other limits are set so that the one on nodes is reached first.
            max_events: 8_000_000,
            max_recorded_anchor_events: 4_000_000,
            max_aliases: 2_000_000,
            max_anchors: 2_000_000,
            max_merge_keys: 2_000_000,
            max_documents: 2_000_000,
            enforce_alias_anchor_ratio: false,
        },
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: 4_000_000 },
    }
}

fn take_items(document: &mut Value) -> Option<Vec<Value>> {
    let is_list = document["kind"].as_str()?.ends_with("List");
    let items = document.get_mut("items").filter(|_| is_list)?;
    items.as_array_mut().map(std::mem::take)
}

fn line_of(location: Location) -> usize {
    location.line() as usize
}

#[cfg(test)]
mod tests {
    #[test]
    fn any_number_of_comments_and_documents_is_read() {
        let commented = format!("a:\n{}- 1\n", "# A.\n".repeat(100));
        let read = super::objects(&format!("{commented}---\n").repeat(1100)).unwrap();
        assert_eq!(read, vec![serde_json::json!({"a": [1]}); 1100]);
    }

    #[test]
    fn each_object_has_its_own_line_in_a_list_too() {
        let text =
            "# One.\na: 1\n---\n---\nkind: List\nitems:\n- b: 1\n  c: 1\n- d: 1\n---\ne: 1\n";
        let read = super::objects_by_line(text, super::DuplicateKeyPolicy::Error).unwrap();
        assert_eq!(
            Vec::from_iter(read.iter().map(|(line, _)| *line)),
            [2, 7, 9, 11]
        );
    }

    #[test]
    fn a_leading_zero_means_octal() {
        let read = super::objects("[0644, 0, 0.5, '0644', 10]").unwrap();
        assert_eq!(read, [serde_json::json!([420, 0, 0.5, "0644", 10])]);
    }

    #[test]
    fn a_duplicate_key_is_told_from_other_mistakes_and_has_its_line() {
        for (text, is_duplicate_key) in
            [("a: 1\nb: 1\na: 2\n", true), ("a: 1\nb: 1\nc: *d\n", false)]
        {
            let error = super::objects(text).unwrap_err();
            assert_eq!(error.is_duplicate_key(), is_duplicate_key, "{text}");
            assert_eq!(error.line(), Some(3), "{text}");
        }
    }
}
