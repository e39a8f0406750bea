use opgen_common::stored::WORKLOAD_NAME_LIMIT;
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
/// The result has up to 63 characters. For a StatefulSet or a CronJob, use [`workload_name`].
pub fn child_name(owner: &str, suffix: &str) -> String {
    name_within(LABEL_LIMIT, owner, suffix)
}

/// Like [`child_name`], but of at most 52 characters. A CronJob with a longer name is refused, and
/// a StatefulSet can make no pod.
///
/// Wherever `child_name` fits in 52, this gives the same. The result for a given input never changes.
///
/// ```
/// use opgen_runtime::workload_name;
///
/// assert_eq!(workload_name("shop", "mysql"), "shop-mysql");
/// assert_eq!(workload_name(&"a".repeat(50), "mysql").len(), 52);
/// ```
pub fn workload_name(owner: &str, suffix: &str) -> String {
    match child_name(owner, suffix) {
        name if name.len() <= WORKLOAD_NAME_LIMIT => name,
        _ => name_within(WORKLOAD_NAME_LIMIT, owner, suffix),
    }
}

/// `<owner>-<suffix>-<hash of namespace and owner>`, as a DNS label, for a cluster-scoped child such
/// as a ClusterRole. The hash has 48 bits, and keeps apart owners of one name in different namespaces.
///
/// An empty suffix is left out. What does not fit in 63 characters, or in a label, is adjusted, and the
/// hash then covers the suffix too. The result for a given input never changes.
///
/// ```
/// use opgen_runtime::cluster_child_name;
///
/// assert_eq!(cluster_child_name("shop", "web", "reader"), "web-reader-97375646b1de");
/// assert_eq!(cluster_child_name("shop", "web", ""), "web-97375646b1de");
/// ```
pub fn cluster_child_name(namespace: &str, owner: &str, suffix: &str) -> String {
    let plain = match suffix {
        "" => owner.to_owned(),
        _ => format!("{owner}-{suffix}"),
    };
    let hash = |text: String| hex_digest(text.as_bytes(), 6);
    let name = format!("{plain}-{}", hash(format!("{namespace}/{owner}")));
    if name.len() <= LABEL_LIMIT && in_label_characters(&name) == name {
        return name;
    }
    let hash = hash(format!("{namespace}/{owner}/{suffix}"));
    with_hash(LABEL_LIMIT, &in_label_characters(&plain), &hash)
}

fn name_within(limit: usize, owner: &str, suffix: &str) -> String {
    let plain = format!("{owner}-{suffix}");
    let stem = in_label_characters(&plain);
    if stem == plain && plain.len() <= limit {
        return plain;
    }
    shortened(limit, &stem, &plain)
}

/// It starts with a letter, as the name of a Service must.
fn in_label_characters(text: &str) -> String {
    let allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    let starts_well = text.starts_with(|c: char| c.is_ascii_lowercase());
    let prefix = if starts_well { "" } else { "x" };
    format!("{prefix}{text}").replace(|c| !allowed(c), "-")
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
    shortened(LABEL_LIMIT, &name.replace(|c| !allowed(c), "-"), name)
}

fn shortened(limit: usize, ascii_stem: &str, original: &str) -> String {
    with_hash(limit, ascii_stem, &hex_digest(original.as_bytes(), 4))
}

fn with_hash(limit: usize, ascii_stem: &str, hash: &str) -> String {
    let kept = ascii_stem.len().min(limit - hash.len() - 1);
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
    fn workload_names() {
        let a = |count| "a".repeat(count);
        for (owner, expected) in [
            (a(44), a(44) + "-service"),
            (a(56), a(43) + "-7d57dd1c"),
            (a(253), a(43) + "-bb8c2a96"),
            ("my.app".to_owned(), "my-app-service-582a27ce".to_owned()),
        ] {
            assert_eq!(workload_name(&owner, "service"), expected);
        }
        assert_eq!(workload_name(&a(45), "service").len(), 52);
    }

    #[test]
    fn cluster_child_names() {
        let a = |count| "a".repeat(count);
        for (namespace, owner, suffix, expected) in [
            ("shop", "web", "reader", "web-reader-97375646b1de"),
            ("bank", "web", "reader", "web-reader-aedc5b85b58f"),
            ("shop", "web-reader", "", "web-reader-d4abde7c35a3"),
            ("", "web", "", "web-a1fc82d7c86f"),
            ("shop", "my.app", "reader", "my-app-reader-758939e30d4e"),
            ("shop", "9lives", "", "x9lives-972a88610866"),
            ("shop", "web", "system:Ü", "web-system-e488e72dc131"),
            ("shop", &a(43), "reader", &(a(43) + "-reader-d6f0aeab84e0")),
            ("shop", &a(44), "reader", &(a(44) + "-reade-55d0a9090c6d")),
            ("shop", &a(253), "reader", &(a(50) + "-e148d84ca5c8")),
            ("shop", &a(253), "writer", &(a(50) + "-b54afab5d853")),
        ] {
            assert_eq!(cluster_child_name(namespace, owner, suffix), expected);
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
