use ring::digest::{SHA256, digest};

const LABEL_LIMIT: usize = 63;

/// `<owner>-<suffix>`, as a DNS label, which even a Service accepts as its name.
///
/// An owner may be called `my.app`, `9lives` or something 253 characters long. Such a name is
/// adjusted and gets a hash, so that distinct owners keep distinct children. The result for a given
/// input never changes.
///
/// ```
/// use opgen_runtime::child_name;
///
/// assert_eq!(child_name("web", "service"), "web-service");
/// assert_eq!(child_name("my.app", "service"), "my-app-service-582a27ce");
/// ```
///
/// # Caveats
///
/// The result has up to 63 characters. A CronJob's name may have only 52, and a StatefulSet with a
/// longer name than that can make no pod.
pub fn child_name(owner: &str, suffix: &str) -> String {
    let plain = format!("{owner}-{suffix}");
    let allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    let starts_well = plain.starts_with(|c: char| c.is_ascii_lowercase());
    if starts_well && plain.len() <= LABEL_LIMIT && plain.chars().all(allowed) {
        return plain;
    }
    let prefix = if starts_well { "" } else { "x" };
    let stem = format!("{prefix}{plain}").replace(|c| !allowed(c), "-");
    shortened(&stem, &plain)
}

/// An object's name as a label value: itself if it fits, else shortened with a hash.
///
/// ```
/// use opgen_runtime::label_value;
///
/// assert_eq!(label_value("my.app"), "my.app");
/// assert_eq!(label_value(&"long".repeat(50)).len(), 63);
/// ```
pub fn label_value(name: &str) -> String {
    let allowed = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    if name.len() <= LABEL_LIMIT && name.chars().all(allowed) {
        return name.to_owned();
    }
    shortened(&name.replace(|c| !allowed(c), "-"), name)
}

fn shortened(ascii_stem: &str, original: &str) -> String {
    let hash = hex_digest(original.as_bytes(), 4);
    let kept = ascii_stem.len().min(LABEL_LIMIT - hash.len() - 1);
    format!("{}-{hash}", ascii_stem[..kept].trim_end_matches('-'))
}

/// The first `length` bytes of a SHA-256, which unlike std's hashers is the same in every release.
pub(crate) fn hex_digest(bytes: &[u8], length: usize) -> String {
    let hash = digest(&SHA256, bytes);
    let kept = hash.as_ref().iter().take(length);
    kept.map(|byte| format!("{byte:02x}")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// These results name objects in users' clusters, and may never change.
    #[test]
    fn child_names() {
        let a = |count| "a".repeat(count);
        for (owner, expected) in [
            ("web".to_owned(), "web-service".to_owned()),
            (a(55), a(55) + "-service"),
            (a(56), a(54) + "-7d57dd1c"),
            (a(253), a(54) + "-bb8c2a96"),
            (a(53) + "-bcd", a(53) + "-7fead512"),
            ("my.app".to_owned(), "my-app-service-582a27ce".to_owned()),
            ("9lives".to_owned(), "x9lives-service-6ea93df2".to_owned()),
            ("Café".to_owned(), "x-af--service-c76ae113".to_owned()),
        ] {
            assert_eq!(child_name(&owner, "service"), expected);
        }
    }

    #[test]
    fn label_values() {
        for (name, expected) in [
            ("My.App_1".to_owned(), "My.App_1".to_owned()),
            ("a".repeat(63), "a".repeat(63)),
            ("a".repeat(64), "a".repeat(54) + "-ffe054fe"),
            ("system:node".to_owned(), "system-node-324d7600".to_owned()),
        ] {
            assert_eq!(label_value(&name), expected);
        }
    }
}
