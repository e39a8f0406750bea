//! Places in an object, as JSON pointers.

use serde_json::Value;

pub fn below(pointer: &str, step: impl ToString) -> String {
    let step = step.to_string().replace('~', "~0").replace('/', "~1");
    format!("{pointer}/{step}")
}

/// `object` with `value` at `pointer`, or with nothing. `None` if it has no place for that.
pub fn with(object: &Value, pointer: &str, value: Option<&Value>) -> Option<Value> {
    let (mut object, (parent, last)) = (object.clone(), pointer.rsplit_once('/')?);
    match (object.pointer_mut(parent)?, value) {
        (Value::Object(fields), Some(value)) => drop(fields.insert(unescaped(last), value.clone())),
        (Value::Object(fields), None) => drop(fields.remove(&unescaped(last))),
        (Value::Array(items), value) => {
            let index = last.parse::<usize>().ok().filter(|it| *it < items.len())?;
            items.splice(index..=index, value.cloned());
        }
        _ => return None,
    }
    Some(object)
}

/// The outermost places at which the two differ. Lists of different lengths differ as a whole.
pub fn differences(a: &Value, b: &Value) -> Vec<String> {
    let steps: Vec<(String, Option<&Value>, Option<&Value>)> = match (a, b) {
        _ if a == b => return Vec::new(),
        (Value::Object(a), Value::Object(b)) => {
            let names = a.keys().chain(b.keys().filter(|it| !a.contains_key(*it)));
            Vec::from_iter(names.map(|it| (below("", it), a.get(it), b.get(it))))
        }
        (Value::Array(a), Value::Array(b)) if a.len() == b.len() => {
            Vec::from_iter((0..a.len()).map(|it| (below("", it), a.get(it), b.get(it))))
        }
        _ => return vec![String::new()],
    };
    let found = steps.into_iter().flat_map(|(step, a, b)| {
        let rest = a.zip(b).map(|(a, b)| differences(a, b));
        let rest = rest.unwrap_or_else(|| vec![String::new()]).into_iter();
        rest.map(move |it| format!("{step}{it}"))
    });
    found.collect()
}

pub fn is_within(pointer: &str, ancestor: &str) -> bool {
    (pointer.strip_prefix(ancestor)).is_some_and(|it| it.is_empty() || it.starts_with('/'))
}

pub fn steps(pointer: &str) -> impl Iterator<Item = String> {
    pointer.split('/').skip(1).map(unescaped)
}

fn unescaped(step: &str) -> String {
    step.replace("~1", "/").replace("~0", "~")
}
