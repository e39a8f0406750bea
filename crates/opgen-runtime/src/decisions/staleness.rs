//! Whether a reconcile may delete a child, given how the cluster has changed since it was read.

use opgen_common::json::list;
use serde_json::Value;

use super::status::condition_of;

/// After this many reconciles in a row were overtaken, each from caches that had just caught up,
/// changes to the owner's own metadata are taken for ones that never stop, such as a heartbeat.
const RUNS_UNTIL_CEASELESS: u32 = 3;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Edit {
    None,
    /// To the owner's labels, annotations or status.
    Other,
    /// To another object that was read. It may ask for the child again, however often it changes.
    Input,
    /// To what the owner asks for, or it is now being deleted.
    Spec,
}

impl Edit {
    pub fn between(read: &Value, live: &Value) -> Self {
        let differs = |path: &&str| read.pointer(path) != live.pointer(path);
        // Kinds such as ConfigMap have no generation.
        let fields = [read, live]
            .into_iter()
            .filter_map(Value::as_object)
            .flatten();
        let mut content = fields
            .map(|(name, _)| name.as_str())
            .filter(|name| !["apiVersion", "kind", "metadata", "status"].contains(name));
        if ["/metadata/generation", "/metadata/deletionTimestamp"]
            .iter()
            .any(differs)
            || content.any(|name| read[name] != live[name])
        {
            Self::Spec
        } else if ["/metadata/labels", "/metadata/annotations", "/status"]
            .iter()
            .any(differs)
        {
            Self::Other
        } else {
            Self::None
        }
    }
}

/// Makes the change from `before` to `after` in `baseline` too, so that the reconcile that wrote it
/// does not take it for somebody else's.
pub(crate) fn note_own_write(baseline: &mut Value, before: &Value, after: &Value) {
    let (Some(fields), Some(new)) = (baseline.as_object_mut(), after.as_object()) else {
        return *baseline = after.clone();
    };
    fields.retain(|name, _| new.contains_key(name) || before[name].is_null());
    for (name, value) in new.iter().filter(|(name, value)| before[name] != **value) {
        match fields.entry(name).or_insert(Value::Null) {
            Value::Array(conditions) if name == "conditions" => {
                let is_written =
                    |condition: &&Value| condition_of(before, &condition["type"]) != *condition;
                for written in list(value).iter().filter(is_written) {
                    match conditions
                        .iter_mut()
                        .find(|condition| condition["type"] == written["type"])
                    {
                        Some(condition) => condition.clone_from(written),
                        None => conditions.push(written.clone()),
                    }
                }
            }
            field => note_own_write(field, &before[name], value),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Verdict {
    Proceed,
    StartAgain,
    /// Likewise, but the status says so, as it would otherwise never be written.
    Wait,
}

impl Verdict {
    /// `outdated_runs` counts this reconcile.
    pub fn of(edit: Edit, outdated_runs: u32) -> Self {
        match edit {
            Edit::None => Self::Proceed,
            Edit::Other if outdated_runs >= RUNS_UNTIL_CEASELESS => Self::Proceed,
            _ if outdated_runs > 1 => Self::Wait,
            _ => Self::StartAgain,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{Verdict::*, *};

    #[test]
    fn an_edit_is_to_the_spec_to_something_else_or_of_no_account() {
        let read = json!({"metadata": {"resourceVersion": "1"}, "data": {"a": "b"}});
        for (change, expected) in [
            (
                json!({"kind": "ConfigMap", "metadata": {"resourceVersion": "2", "finalizers": ["a"]}}),
                Edit::None,
            ),
            (
                json!({"metadata": {"annotations": {"a": "b"}}}),
                Edit::Other,
            ),
            (json!({"metadata": {"labels": {"a": "b"}}}), Edit::Other),
            (json!({"status": {"phase": "Up"}}), Edit::Other),
            (json!({"metadata": {"generation": 2}}), Edit::Spec),
            (
                json!({"metadata": {"deletionTimestamp": "now"}}),
                Edit::Spec,
            ),
            (json!({"data": null}), Edit::Spec),
            (json!({"binaryData": {}}), Edit::Spec),
        ] {
            let mut live = read.clone();
            json_patch::merge(&mut live, &change);
            assert_eq!(Edit::between(&read, &live), expected, "{change}");
        }
    }

    #[test]
    fn nothing_is_deleted_by_an_old_spec_or_input_and_other_edits_only_put_it_off() {
        for (edit, expected) in [
            (Edit::None, [Proceed, Proceed, Proceed, Proceed]),
            (Edit::Other, [StartAgain, Wait, Proceed, Proceed]),
            (Edit::Input, [StartAgain, Wait, Wait, Wait]),
            (Edit::Spec, [StartAgain, Wait, Wait, Wait]),
        ] {
            assert_eq!([1, 2, 3, 100].map(|runs| Verdict::of(edit, runs)), expected);
        }
    }
}
