//! A path names a place in an object: `.spec.ports[*].name`, with `.*` for the values of a map.

/// Whether `path` is `ancestor` or below it.
pub fn is_within(path: &str, ancestor: &str) -> bool {
    let rest = path.strip_prefix(ancestor);
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
}
