//! A path names a place in an object: `.spec.ports[*].name`, with `.*` for the values of a map.

/// Whether `path` is `ancestor` or below it.
pub fn is_within(path: &str, ancestor: &str) -> bool {
    let rest = path.strip_prefix(ancestor);
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_within_whole_steps_only() {
        for (path, ancestor, expected) in [
            (".spec", ".spec", true),
            (".spec.a", ".spec", true),
            (".spec[*]", ".spec", true),
            (".spec", "", true),
            (".special", ".spec", false),
            (".spec", ".spec.a", false),
        ] {
            assert_eq!(is_within(path, ancestor), expected, "{path} in {ancestor}");
        }
    }
}
