//! Names that Kubernetes, Helm, cargo and Rust all accept, and what follows from them.

use std::{cmp::Ordering, fmt, ops::Deref};

use heck::{ToKebabCase, ToSnakeCase, ToUpperCamelCase};
use serde::{Deserialize, Serialize};

use crate::diagnostic::{Error, Result};

/// Helm's limit for a release's name, which is usually the project's.
const PROJECT_LIMIT: usize = 53;
/// `<Kind>List` must be a DNS label.
const KIND_LIMIT: usize = 59;
const LABEL_LIMIT: usize = 63;
const SUBDOMAIN_LIMIT: usize = 253;

/// Names that cargo or rustc keeps for itself.
const RESERVED_PACKAGES: &str = "alloc build core deps examples incremental proc-macro std test";

/// Types that the scaffolded files name, or that their derives expand to.
pub const TYPES_IN_USE: &str = "Arc BTreeMap Box Change Clone Condition Container ContainerPort Controller \
    Copy CustomResource Debug Default Deployment Deserialize Err Findings From IntOrString Into JsonSchema \
    LabelSelector None ObjectMeta Ok Option Owns PartialEq PodSpec PodTemplateSpec Probe Quantity Value \
    ResourceExt Result Self Send Serialize Service ServicePort ServiceSpec Sized Some String Sync \
    TCPSocketAction TestEnv Vec Webhook OPERATOR SAMPLE";

macro_rules! validated_name {
    ($(#[$doc:meta])* $name:ident, $check:path) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
        #[serde(try_from = "String")]
        pub struct $name(String);

        impl $name {
            pub fn new(text: &str) -> Result<Self> {
                $check(text).map(|()| Self(text.to_owned()))
            }
        }

        impl TryFrom<String> for $name {
            type Error = String;

            fn try_from(text: String) -> Result<Self, String> {
                Self::new(&text).map_err(|error| error.cause)
            }
        }

        impl Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.write_str(&self.0)
            }
        }
    };
}

validated_name!(ProjectName, check_project);
validated_name!(Domain, check_domain);
validated_name!(
    /// A whole API group, such as `apps.example.com`.
    Group,
    check_group
);
validated_name!(Version, check_version);
validated_name!(Kind, check_kind);
validated_name!(Plural, check_plural);
validated_name!(Image, check_image);

impl ProjectName {
    /// The nearest valid name to a folder's.
    pub fn suggest(text: &str) -> Option<Self> {
        let kebab = ascii_kebab(text);
        let spellings = [text.to_owned(), kebab.clone(), format!("{kebab}-operator")];
        let mut spellings = spellings.into_iter().chain([format!("operator-{kebab}")]);
        spellings.find(|spelling| is_project(spelling)).map(Self)
    }

    pub fn crate_name(&self) -> String {
        self.replace('-', "_")
    }
}

impl Kind {
    /// For a kind that is to be made. One that exists may be anything that the API server takes.
    pub fn conventional(text: &str) -> Result<Self> {
        if is_conventional_kind(text) {
            Self::new(text)
        } else {
            Err(invalid_kind(text))
        }
    }

    pub fn default_plural(&self) -> Result<Plural> {
        let singular = self.to_lowercase();
        let after_consonant = |stem: &&str| !stem.ends_with(['a', 'e', 'i', 'o', 'u']);
        let hisses = ["s", "x", "z", "ch", "sh"];
        Plural::new(&match singular.strip_suffix('y').filter(after_consonant) {
            Some(stem) if !stem.is_empty() => format!("{stem}ies"),
            _ if hisses.iter().any(|end| singular.ends_with(end)) => format!("{singular}es"),
            _ => format!("{singular}s"),
        })
    }

    /// The Rust type: the kind, unless the scaffolded code already means something else by that.
    pub fn type_name(&self) -> String {
        let capitalized = |word: &str| word[..1].to_uppercase() + &word[1..];
        let name: String = self
            .split('-')
            .filter(|word| !word.is_empty())
            .map(capitalized)
            .collect();
        // A one-letter name would be shadowed by the type parameters of derived impls.
        if name.len() == 1 || TYPES_IN_USE.split(' ').any(|used| used == name) {
            return format!("{name}Object");
        }
        name
    }
}

/// A module's name for `text`, inside the module `parent`.
pub fn module_name(text: &str, parent: &str) -> String {
    let name = text.to_snake_case();
    if name.starts_with(|c: char| c.is_ascii_digit()) {
        format!("_{name}")
    } else if is_keyword(&name) || name == parent {
        format!("{name}_")
    } else {
        name
    }
}

pub fn is_keyword(word: &str) -> bool {
    word == "gen" || syn::parse_str::<syn::Ident>(word).is_err()
}

/// The order in which rustfmt puts module names: `_` first, and runs of digits by their value.
pub fn rustfmt_order(a: &str, b: &str) -> Ordering {
    fn key(name: &str) -> Vec<(u8, usize, &[u8])> {
        let runs = name.as_bytes();
        let runs = runs.chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit());
        runs.map(|run| match run {
            b"_" => (0, 0, run),
            [first, ..] if first.is_ascii_digit() => (1, run.len(), run),
            _ => (2, 0, run),
        })
        .collect()
    }
    key(a).cmp(&key(b))
}

fn ascii_kebab(text: &str) -> String {
    text.replace(|c: char| !c.is_ascii(), " ").to_kebab_case()
}

fn is_label(text: &str, limit: usize) -> bool {
    let allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    (1..=limit).contains(&text.len())
        && text.chars().all(allowed)
        && !text.starts_with('-')
        && !text.ends_with('-')
}

fn is_letter_first_label(text: &str, limit: usize) -> bool {
    is_label(text, limit) && text.starts_with(|c: char| c.is_ascii_lowercase())
}

fn is_subdomain(text: &str) -> bool {
    text.len() <= SUBDOMAIN_LIMIT && text.split('.').all(|part| is_label(part, LABEL_LIMIT))
}

fn is_reserved_package(text: &str) -> bool {
    is_keyword(&text.replace('-', "_"))
        || RESERVED_PACKAGES
            .split(' ')
            .any(|reserved| reserved == text)
}

fn is_project(text: &str) -> bool {
    is_letter_first_label(text, PROJECT_LIMIT) && !text.contains("--") && !is_reserved_package(text)
}

fn is_conventional_kind(text: &str) -> bool {
    text.len() <= KIND_LIMIT
        && text.starts_with(|c: char| c.is_ascii_uppercase())
        && text.chars().all(|c| c.is_ascii_alphanumeric())
}

fn invalid(what: &str, text: &str, rule: &str, flag: &str, suggestion: &str) -> Error {
    Error::new(
        format!("{text:?} is not a valid {what}: {rule}"),
        format!("try `{flag} {suggestion}`"),
    )
}

pub fn check_namespace(text: &str) -> Result<()> {
    let rule = "it takes up to 63 lower-case letters, digits and inner hyphens";
    if is_label(text, LABEL_LIMIT) {
        Ok(())
    } else {
        Err(invalid("namespace", text, rule, "--namespace", "default"))
    }
}

fn check_project(text: &str) -> Result<()> {
    if is_project(text) {
        return Ok(());
    }
    let rule = if is_letter_first_label(text, PROJECT_LIMIT) && is_reserved_package(text) {
        "Rust or cargo reserves it"
    } else {
        "it must start with a letter and be at most 53 lower-case letters, digits and single dashes"
    };
    let suggestion = ProjectName::suggest(text);
    let suggestion = suggestion.as_deref().unwrap_or("my-operator");
    Err(invalid(
        "project name",
        text,
        rule,
        "--project-name",
        suggestion,
    ))
}

fn check_subdomain(what: &str, text: &str, fallback: &str) -> Result<()> {
    if is_subdomain(text) {
        return Ok(());
    }
    let rule =
        "it must be lower-case letters, digits and dashes, in parts of at most 63 joined by dots";
    let parts: Vec<String> = text.to_lowercase().split('.').map(ascii_kebab).collect();
    let suggestion = Some(parts.join(".")).filter(|spelling| is_subdomain(spelling));
    let suggestion = suggestion.as_deref().unwrap_or(fallback);
    Err(invalid(what, text, rule, &format!("--{what}"), suggestion))
}

fn check_domain(text: &str) -> Result<()> {
    check_subdomain("domain", text, "example.com")
}

fn check_group(text: &str) -> Result<()> {
    check_subdomain("group", text, "apps")
}

fn check_version(text: &str) -> Result<()> {
    if is_letter_first_label(text, LABEL_LIMIT) {
        return Ok(());
    }
    let rule = "it must start with a letter and be lower-case letters, digits and dashes";
    let plain = ascii_kebab(text).replace('-', "");
    let mut spellings = [plain.clone(), format!("v{plain}")].into_iter();
    let suggestion = spellings
        .find(|spelling| spelling.len() > 1 && is_letter_first_label(spelling, LABEL_LIMIT));
    let suggestion = suggestion.as_deref().unwrap_or("v1");
    Err(invalid("version", text, rule, "--version", suggestion))
}

fn check_kind(text: &str) -> Result<()> {
    if is_letter_first_label(&text.to_ascii_lowercase(), LABEL_LIMIT) {
        Ok(())
    } else {
        Err(invalid_kind(text))
    }
}

fn invalid_kind(text: &str) -> Error {
    let rule = "it must start with a capital letter and be at most 59 letters and digits";
    let suggestion = Some(ascii_kebab(text).to_upper_camel_case())
        .filter(|spelling| is_conventional_kind(spelling));
    let suggestion = suggestion.as_deref().unwrap_or("MyApp");
    invalid("kind", text, rule, "--kind", suggestion)
}

fn check_plural(text: &str) -> Result<()> {
    let is_plural = |text: &str| is_letter_first_label(text, LABEL_LIMIT);
    if is_plural(text) {
        return Ok(());
    }
    let rule =
        "it must start with a letter and be at most 63 lower-case letters, digits and dashes";
    let suggestion =
        Some(ascii_kebab(text).replace('-', "")).filter(|spelling| is_plural(spelling));
    let suggestion = suggestion.as_deref().unwrap_or("myapps");
    Err(invalid("plural", text, rule, "--plural", suggestion))
}

/// These characters need no escaping in Rust or in quoted YAML.
fn check_image(text: &str) -> Result<()> {
    let allowed = |c: char| c.is_ascii_alphanumeric() || "._-/:@".contains(c);
    if text.starts_with(|c: char| c.is_ascii_alphanumeric()) && text.chars().all(allowed) {
        return Ok(());
    }
    let rule = "it may hold only letters, digits and . _ - / : @";
    Err(invalid("image", text, rule, "--image", "nginx:1.22"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kinds_get_sensible_plurals_and_modules() {
        for (kind, plural, module) in [
            ("MyApp", "myapps", "my_app"),
            ("DNS", "dnses", "dns"),
            ("TLSRoute", "tlsroutes", "tls_route"),
            ("S3Bucket", "s3buckets", "s3_bucket"),
            ("EMQX", "emqxes", "emqx"),
            ("Redis", "redises", "redis"),
            ("Proxy", "proxies", "proxy"),
            ("Gateway", "gateways", "gateway"),
            ("Match", "matches", "match_"),
            ("Crate", "crates", "crate_"),
            ("Gen", "gens", "gen_"),
            ("V1", "v1s", "v1_"),
        ] {
            assert_eq!(&*Kind::new(kind).unwrap().default_plural().unwrap(), plural);
            assert_eq!(module_name(kind, "v1"), module);
        }
    }

    #[test]
    fn a_folder_suggests_a_project_name() {
        for (folder, name) in [
            ("My_Operator", "my-operator"),
            ("test", "test-operator"),
            ("9lives", "operator-9lives"),
            ("my café", "my-caf"),
        ] {
            assert_eq!(ProjectName::suggest(folder).as_deref(), Some(name));
        }
    }

    #[test]
    fn modules_sort_as_rustfmt_sorts_them() {
        let mut names = ["v10", "va", "v2", "v_x", "v1beta1", "v1"];
        names.sort_by(|a, b| rustfmt_order(a, b));
        assert_eq!(names, ["v_x", "v1", "v1beta1", "v2", "v10", "va"]);
    }

    #[test]
    fn valid_names_are_taken_as_they_are() {
        let long = |length| "a".repeat(length);
        for (name, expected) in [
            (ProjectName::new(&long(53)).map(|name| name.0), long(53)),
            (
                Domain::new("9.example-x.io").map(|name| name.0),
                "9.example-x.io".into(),
            ),
            (Group::new(&long(63)).map(|name| name.0), long(63)),
            (
                Version::new("v1alpha1").map(|name| name.0),
                "v1alpha1".into(),
            ),
            (Kind::new("S3").map(|name| name.0), "S3".into()),
            (Plural::new("my-apps").map(|name| name.0), "my-apps".into()),
            (
                Image::new("r.io:5000/a_b@sha256:0f").map(|name| name.0),
                "r.io:5000/a_b@sha256:0f".into(),
            ),
        ] {
            assert_eq!(name.unwrap(), expected);
        }
    }

    #[test]
    fn an_invalid_name_gets_the_nearest_valid_one() {
        let long = |length| "a".repeat(length);
        for (checked, suggestion) in [
            (check_project("My App"), "--project-name my-app"),
            (check_project("a--b"), "--project-name a-b"),
            (check_project("std"), "--project-name std-operator"),
            (check_project("fn"), "--project-name fn-operator"),
            (check_project(&long(54)), "--project-name my-operator"),
            (check_domain("Example.COM"), "--domain example.com"),
            (check_domain("my_corp.io"), "--domain my-corp.io"),
            (check_group("a..b"), "--group apps"),
            (check_group("-web"), "--group web"),
            (check_group(&long(64)), "--group apps"),
            (check_version("1"), "--version v1"),
            (check_version("V2.beta"), "--version v2beta"),
            (check_kind("web_site"), "--kind WebSite"),
            (check_kind(""), "--kind MyApp"),
            (
                Kind::conventional(&format!("A{}", long(59))).map(drop),
                "--kind MyApp",
            ),
            (Kind::conventional("my-app").map(drop), "--kind MyApp"),
            (check_plural("WebSites"), "--plural websites"),
            (check_image("a\"b"), "--image nginx:1.22"),
            (check_image("-a"), "--image nginx:1.22"),
        ] {
            assert_eq!(
                checked.unwrap_err().cure,
                Some(format!("try `{suggestion}`"))
            );
        }
    }

    #[test]
    fn a_type_avoids_the_names_that_scaffolded_code_uses() {
        for (kind, name) in [
            ("MyApp", "MyApp"),
            ("Service", "ServiceObject"),
            ("Option", "OptionObject"),
            ("T", "TObject"),
            ("my--DNS-zone", "MyDNSZone"),
            ("option", "OptionObject"),
        ] {
            assert_eq!(Kind::new(kind).unwrap().type_name(), name);
        }
    }
}
