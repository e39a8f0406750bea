//! A plan for people, in which a fleet's identical changes stand once.

use std::{collections::BTreeMap, sync::LazyLock};

use opgen_common::stored::{MANAGED_BY, OWNER, OWNER_UID};
use serde_json::Value;

use super::{
    diff::Field,
    plan::{Action, Plan, Planned},
    problem::{Problem, ProblemType},
};
use crate::model::object::Key;

/// Of the members of a group.
const NAMED: usize = 5;
/// Every new child has these, and they tell nothing.
static UNSAID: LazyLock<[String; 8]> = LazyLock::new(|| {
    [
        "apiVersion".to_owned(),
        "kind".to_owned(),
        "metadata.name".to_owned(),
        "metadata.namespace".to_owned(),
        "metadata.ownerReferences".to_owned(),
        format!("metadata.labels[{MANAGED_BY:?}]"),
        format!("metadata.labels[{OWNER_UID:?}]"),
        format!("metadata.annotations[{OWNER:?}]"),
    ]
});

pub(crate) fn of(plan: &Plan) -> String {
    let changes = groups(&plan.changes, |change| {
        let fields = general(&diff_of(change), &change.owner);
        (change.action, change.kind.clone(), warnings(change), fields)
    });
    let problems = Vec::from_iter(&plan.problems);
    let problems = groups(&problems, |problem| {
        (
            problem.type_,
            general(&problem.message, &key_in(&problem.object)),
        )
    });
    let changes = changes.iter().map(|(key, group)| changes_of(group, &key.3));
    let problems = problems
        .iter()
        .map(|(key, group)| problems_of(group, &key.1));
    let paragraphs = changes.chain(problems).chain([summary(plan)]);
    Vec::from_iter(paragraphs).join("\n")
}

fn groups<T, K: Ord>(all: &[T], key: impl Fn(&T) -> K) -> BTreeMap<K, Vec<&T>> {
    let mut groups = BTreeMap::<K, Vec<&T>>::new();
    all.iter()
        .for_each(|item| groups.entry(key(item)).or_default().push(item));
    groups
}

fn changes_of(group: &[&Planned], general_diff: &str) -> String {
    let Some(first) = group.first() else {
        return String::new();
    };
    let verb = match first.action {
        Action::Create => "+ create",
        Action::Change => "~ change",
        Action::Replace => "-/+ replace",
        Action::Delete => "- delete",
    };
    let kind = &first.kind;
    let warnings = warnings(first);
    let mut names = group
        .iter()
        .map(|change| Key::new(&change.namespace, &change.name).to_string());
    match group.len() {
        1 => format!(
            "{verb} {kind} {} (by {}){warnings}\n{}",
            names.next().unwrap_or_default(),
            first.by,
            diff_of(first)
        ),
        count => format!(
            "{verb} {kind} x {count}{warnings}\n  {}\n{general_diff}",
            some_of(names)
        ),
    }
}

fn warnings(change: &Planned) -> String {
    let all = [
        (change.restarts_pods, " RESTARTS PODS"),
        (change.destroys_data, " DESTROYS DATA"),
    ];
    all.iter()
        .filter(|(holds, _)| *holds)
        .map(|(_, words)| *words)
        .collect()
}

fn diff_of(change: &Planned) -> String {
    let is_unsaid = |field: &&Field| {
        let is_it = |prefix: &String| {
            field
                .path
                .strip_prefix(prefix)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with('['))
        };
        change.action == Action::Create && UNSAID.iter().any(is_it)
    };
    change
        .fields
        .iter()
        .filter(|field| !is_unsaid(field))
        .map(lines_of)
        .collect()
}

fn lines_of(
    Field {
        path,
        before,
        after,
    }: &Field,
) -> String {
    let texts = [before, after].map(|value| value.as_str().unwrap_or_default());
    match (before, after) {
        (Value::String(_), Value::String(_)) if texts.iter().any(|text| text.contains('\n')) => {
            format!("    ~ {path}:\n{}", changed_lines(texts))
        }
        (Value::Null, _) => format!("    + {path}: {after}\n"),
        (_, Value::Null) => format!("    - {path}: {before}\n"),
        _ => format!("    ~ {path}: {before} -> {after}\n"),
    }
}

/// From the first line that differs to the last.
fn changed_lines(texts: [&str; 2]) -> String {
    let [old, new] = texts.map(|text| Vec::from_iter(text.split_inclusive('\n')));
    let start = old.iter().zip(&new).take_while(|(a, b)| a == b).count();
    let old = &old[start..];
    let new = &new[start..];
    let end = old
        .iter()
        .rev()
        .zip(new.iter().rev())
        .take_while(|(a, b)| a == b)
        .count();
    let marked = [('-', old), ('+', new)]
        .into_iter()
        .flat_map(|(sign, lines)| {
            let lines = lines[..lines.len() - end].iter();
            lines.map(move |line| format!("        {sign} {}\n", Value::from(*line)))
        });
    marked.collect()
}

fn problems_of(group: &[&&Problem], general_message: &str) -> String {
    let Some(first) = group.first() else {
        return String::new();
    };
    let label = match first.type_ {
        ProblemType::Stopped => "stopped",
        ProblemType::Failed => "failed",
        ProblemType::NotRun => "not run",
    };
    let object = &first.object;
    let message = &first.message;
    match group.len() {
        _ if object.is_empty() => format!("{label}: {message}\n"),
        1 => format!("{label}: {object}: {message}\n"),
        count => format!(
            "{label} x {count}: {general_message}\n  {}\n",
            some_of(group.iter().map(|problem| problem.object.clone()))
        ),
    }
}

fn some_of(names: impl ExactSizeIterator<Item = String>) -> String {
    let more = names.len().saturating_sub(NAMED);
    let named = Vec::from_iter(names.take(NAMED)).join(", ");
    match more {
        0 => named,
        _ => format!("{named} and {more} more"),
    }
}

fn summary(plan: &Plan) -> String {
    let summary = &plan.summary;
    let objects = format!(
        "{} {}",
        summary.objects,
        if summary.objects == 1 {
            "object"
        } else {
            "objects"
        }
    );
    let mut text = match plan.changes.len() {
        0 if summary.objects == 0 => return "Nothing was planned.\n".to_owned(),
        0 => format!("No changes for {objects}.\n"),
        _ => format!(
            "Plan for {objects}: {} to create, {} to change, {} to replace, {} to delete.\n\
             Changes that restart pods: {}. Changes that destroy data: {}.\n",
            summary.create,
            summary.change,
            summary.replace,
            summary.delete,
            summary.restart_pods,
            summary.destroy_data
        ),
    };
    if !plan.problems.is_empty() {
        text += "More may change where it stopped, failed or did not run.\n";
    }
    text
}

/// That of `Kind namespace/name`.
fn key_in(title: &str) -> Key {
    let key = title.rsplit(' ').next().unwrap_or_default();
    let (namespace, name) = key.split_once('/').unwrap_or(("", key));
    Key::new(namespace, name)
}

/// With placeholders for the owner's name and namespace, where they stand as words.
fn general(text: &str, owner: &Key) -> String {
    let replaced = |text: &str, word: &str, placeholder: &str| {
        let mut general = String::new();
        let mut copied = 0;
        for (start, _) in text.match_indices(word).filter(|_| !word.is_empty()) {
            let head = &text[..start];
            let tail = &text[start + word.len()..];
            // Not in a path, nor in a version such as 1.22.
            let is_in_a_value = head.rsplit('\n').next().is_some_and(|line| {
                !line.starts_with("    ") || line.contains(": ") || line.starts_with("     ")
            });
            if is_in_a_value
                && head.ends_with(['"', ' ', '/', '-', '.', '='])
                && !tail.starts_with(char::is_alphanumeric)
            {
                general.extend([&text[copied..start], placeholder]);
                copied = start + word.len();
            }
        }
        general + &text[copied..]
    };
    replaced(
        &replaced(text, &owner.name, "<name>"),
        &owner.namespace,
        "<namespace>",
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_owners_name_is_left_out_only_where_it_is_a_word_of_a_value() {
        for (name, text, expected) in [
            (
                "web",
                r#"    + spec.selector.app: "web""#,
                r#"    + spec.selector.app: "<name>""#,
            ),
            (
                "web",
                "it waits for web-job in shop/web",
                "it waits for <name>-job in <namespace>/<name>",
            ),
            (
                "app",
                r#"    + spec.selector.app: "apple""#,
                r#"    + spec.selector.app: "apple""#,
            ),
            (
                "1",
                r#"    ~ image: "nginx:1" -> "nginx:11""#,
                r#"    ~ image: "nginx:1" -> "nginx:11""#,
            ),
        ] {
            assert_eq!(general(text, &Key::new("shop", name)), expected);
        }
    }

    #[test]
    fn a_long_text_shows_only_the_lines_that_change() {
        for (old, new, expected) in [
            ("a\nb\nc\n", "a\nx\nc\n", r#"- "b\n" + "x\n""#),
            ("a\na\n", "a\n", r#"- "a\n""#),
            ("a", "a\n", r#"- "a" + "a\n""#),
        ] {
            let lines = changed_lines([old, new]);
            assert_eq!(Vec::from_iter(lines.split_whitespace()).join(" "), expected);
        }
    }
}
