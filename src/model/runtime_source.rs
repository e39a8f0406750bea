//! Where a project takes the runtime and the test kit from. Only its `Cargo.toml` says that, so an
//! author may also change it there by hand.

use std::path::{Component, Path, PathBuf};

use cargo_metadata::semver::{Version, VersionReq};
use toml_edit::{Array, DocumentMut, InlineTable, Item, TableLike, value};

use super::config::VENDORED_FOLDER;
use crate::diagnostic::{Error, Result};

pub const RUNTIME: &str = "opgen-runtime";
const TEST_KIT: &str = "opgen-testkit";
/// The version of this opgen, which its runtime has too.
pub const OWN_VERSION: &str = env!("CARGO_PKG_VERSION");

const GIT_REFERENCES: [&str; 3] = ["rev", "tag", "branch"];
/// The keys of a dependency that say where it comes from.
const SOURCE_KEYS: [&str; 7] = ["path", "git", "rev", "tag", "branch", "version", "registry"];
const EXCLUDE_COMMENT: &str =
    "# opgen's crates are no members, so `cargo clippy`, `doc` and `test` leave them alone.\n";
const CHOOSE_A_SOURCE: &str =
    "run `opgen upgrade` with --runtime-vendored, --runtime-git URL or --runtime-path DIR";

#[derive(Clone, Debug, PartialEq)]
pub enum RuntimeSource {
    /// The copy that opgen keeps in the project.
    Vendored,
    /// A checkout of opgen. Its folder is absolute, or relative to the project.
    Checkout(String),
    Git {
        url: String,
        reference: Option<GitReference>,
    },
    Registry {
        requirement: String,
        /// `None` is crates.io.
        name: Option<String>,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct GitReference {
    /// cargo's word for it: `rev`, `tag` or `branch`.
    pub key: &'static str,
    pub value: String,
}

impl RuntimeSource {
    /// What `manifest`, the project's `Cargo.toml`, names.
    pub fn read(manifest: &DocumentMut) -> Result<Self> {
        let shared = manifest.get("workspace");
        let mut tables = [Some(manifest.as_item()), shared].into_iter().flatten();
        let dependency = tables.find_map(|table| {
            let dependency = table.get("dependencies")?.get(RUNTIME)?;
            (!is_inherited(dependency)).then_some(dependency)
        });
        let dependency = dependency.ok_or_else(|| {
            Error::new(
                format!("Cargo.toml does not say where {RUNTIME} comes from"),
                format!(
                    "add `{RUNTIME} = {{ path = \"{VENDORED_FOLDER}\" }}` to its [dependencies]"
                ),
            )
        })?;
        let text = |key: &str| Some(dependency.get(key)?.as_str()?.to_owned());
        if let Some(path) = text("path") {
            return Self::at_path(&path);
        }
        if let Some(url) = text("git") {
            let mut keys = GIT_REFERENCES.into_iter();
            let reference = keys.find_map(|key| text(key).map(|value| GitReference { key, value }));
            return Ok(Self::Git { url, reference });
        }
        let requirement = dependency.as_str().map(str::to_owned).or(text("version"));
        let requirement = requirement.ok_or_else(|| {
            let cause = format!("Cargo.toml gives {RUNTIME} no path, git URL or version");
            Error::new(cause, CHOOSE_A_SOURCE)
        })?;
        let name = text("registry");
        Ok(Self::Registry { requirement, name })
    }

    fn at_path(path: &str) -> Result<Self> {
        let path = without_dots(path);
        if path == Path::new(VENDORED_FOLDER) {
            return Ok(Self::Vendored);
        }
        let is_in_checkout = path.ends_with(Path::new("crates").join(RUNTIME));
        match path.ancestors().nth(2).filter(|_| is_in_checkout) {
            Some(checkout) => Self::checkout(checkout),
            None => Err(Error::new(
                format!(
                    "Cargo.toml takes {RUNTIME} from {path:?}, which is neither the vendored copy \
                     nor in a checkout of opgen"
                ),
                CHOOSE_A_SOURCE,
            )),
        }
    }

    /// Refuses the few names that a variable of a Makefile cannot hold.
    pub fn checkout(folder: &Path) -> Result<Self> {
        let is_plain = |text: &&str| {
            text.trim() == *text
                && !text.contains(|letter: char| letter.is_control() || letter == '\\')
        };
        match folder.to_str().filter(is_plain) {
            Some("") => Ok(Self::Checkout(".".to_owned())),
            Some(text) => Ok(Self::Checkout(text.to_owned())),
            None => Err(Error::new(
                format!("the project's Makefile cannot name the folder {folder:?}"),
                "move the checkout to a UTF-8 path with no backslash, control character or space at either end",
            )),
        }
    }

    /// The same source, with a requirement on a registry raised if it rules out this opgen's runtime.
    pub fn admitting_own_version(mut self) -> Self {
        if let Self::Registry { requirement, .. } = &mut self {
            let parsed = VersionReq::parse(requirement).ok();
            let own = Version::parse(OWN_VERSION).ok();
            if !parsed
                .zip(own)
                .is_some_and(|(parsed, own)| parsed.matches(&own))
            {
                *requirement = format!("={OWN_VERSION}");
            }
        }
        self
    }

    /// Points every dependency on the runtime or the test kit here. Features and comments stay.
    pub fn write(&self, manifest: &mut DocumentMut) {
        let previous = Self::read(manifest).ok();
        self.redirect_dependencies(manifest.as_table_mut());
        if let Some(workspace) = manifest
            .get_mut("workspace")
            .and_then(Item::as_table_like_mut)
        {
            let folder = self.folder_in_project();
            let previous = previous.and_then(|source| source.folder_in_project());
            let is_stale = |entry: &str| {
                let is_ours = entry == VENDORED_FOLDER || Some(entry) == previous.as_deref();
                is_ours && Some(entry) != folder.as_deref()
            };
            remove_entries(workspace, "exclude", is_stale);
            remove_entries(workspace, "members", |entry| {
                without_dots(entry).starts_with(VENDORED_FOLDER)
            });
            if let Some(folder) = &folder {
                exclude(workspace, folder);
            }
        }
    }

    /// Tables of dependencies also lie under `[workspace]` and `[target]`.
    fn redirect_dependencies(&self, table: &mut dyn TableLike) {
        for (key, item) in table.iter_mut() {
            let Some(inner) = item.as_table_like_mut() else {
                continue;
            };
            if !key.ends_with("dependencies") {
                self.redirect_dependencies(inner);
                continue;
            }
            for package in [RUNTIME, TEST_KIT] {
                if let Some(dependency) = inner.get_mut(package) {
                    set_source(dependency, &self.keys_for(package));
                }
            }
        }
    }

    fn keys_for(&self, package: &str) -> Vec<(&'static str, String)> {
        match self {
            Self::Vendored if package == RUNTIME => vec![("path", VENDORED_FOLDER.to_owned())],
            Self::Vendored => vec![("path", format!("{VENDORED_FOLDER}/testkit"))],
            Self::Checkout(folder) => vec![("path", format!("{folder}/crates/{package}"))],
            Self::Git { url, reference } => {
                let mut keys = vec![("git", url.clone())];
                keys.extend(reference.clone().map(|named| (named.key, named.value)));
                keys
            }
            Self::Registry { requirement, name } => {
                let mut keys = vec![("version", requirement.clone())];
                keys.extend(name.clone().map(|name| ("registry", name)));
                keys
            }
        }
    }

    /// cargo makes every path dependency below a workspace a member, unless its folder is excluded.
    fn folder_in_project(&self) -> Option<String> {
        match self {
            Self::Vendored => Some(VENDORED_FOLDER.to_owned()),
            Self::Checkout(folder) => {
                let first = Path::new(folder).components().next();
                matches!(first, Some(Component::Normal(_))).then(|| folder.clone())
            }
            Self::Git { .. } | Self::Registry { .. } => None,
        }
    }
}

/// Refuses a runtime of another release. A vendored one has a hash after its version, which does not count.
pub fn require_own_version(version: &str, place: &str) -> Result<()> {
    let release = version.split('+').next().unwrap_or_default();
    if release == OWN_VERSION {
        return Ok(());
    }
    Err(Error::new(
        format!(
            "{place} has {RUNTIME} {release}, and opgen {OWN_VERSION} works only with its own runtime"
        ),
        format!(
            "take the runtime from release {OWN_VERSION} of opgen, or install opgen {release}; \
             `opgen upgrade --runtime-vendored` copies the right one into a project"
        ),
    ))
}

fn without_dots(path: &str) -> PathBuf {
    let components = Path::new(path).components();
    components
        .filter(|part| *part != Component::CurDir)
        .collect()
}

fn is_inherited(dependency: &Item) -> bool {
    dependency.get("workspace").is_some()
}

/// Leaves a dependency that already has that source exactly as the author wrote it.
fn set_source(dependency: &mut Item, source: &[(&str, String)]) {
    let current = |key: &str| match dependency.as_str() {
        Some(version) => (key == "version").then_some(version),
        None => dependency.get(key)?.as_str(),
    };
    let wanted = |key: &str| {
        let found = source.iter().find(|(name, _)| *name == key);
        found.map(|(_, text)| text.as_str())
    };
    if is_inherited(dependency) || SOURCE_KEYS.iter().all(|key| current(key) == wanted(key)) {
        return;
    }
    if let Some(table) = dependency.as_table_mut() {
        table.retain(|key, _| !SOURCE_KEYS.contains(&key));
        table.extend(source.iter().map(|(key, text)| (*key, text)));
    } else if let Some(old) = dependency.as_value_mut() {
        let mut new = InlineTable::from_iter(source.iter().map(|(key, text)| (*key, text)));
        let settings = old.as_inline_table().into_iter().flatten();
        for (key, setting) in settings.filter(|(key, _)| !SOURCE_KEYS.contains(key)) {
            new.insert(key, setting.clone());
        }
        new.fmt();
        *new.decor_mut() = old.decor().clone();
        *old = new.into();
    }
}

/// Removes the list too, if that empties it.
fn remove_entries(workspace: &mut dyn TableLike, key: &str, is_unwanted: impl Fn(&str) -> bool) {
    let Some(list) = workspace.get_mut(key).and_then(Item::as_array_mut) else {
        return;
    };
    let before = list.len();
    list.retain(|entry| !entry.as_str().is_some_and(&is_unwanted));
    if list.len() == before {
        return;
    }
    if list.is_empty() {
        workspace.remove(key);
    } else if !list.to_string().contains('\n') {
        list.fmt();
    }
}

fn exclude(workspace: &mut dyn TableLike, folder: &str) {
    if let Some(list) = workspace.get_mut("exclude").and_then(Item::as_array_mut) {
        if !list.iter().any(|entry| entry.as_str() == Some(folder)) {
            list.push(folder);
        }
        return;
    }
    workspace.insert("exclude", value(Array::from_iter([folder])));
    if let Some(mut key) = workspace.key_mut("exclude") {
        key.leaf_decor_mut().set_prefix(EXCLUDE_COMMENT);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn git(reference: Option<(&'static str, &str)>) -> RuntimeSource {
        RuntimeSource::Git {
            url: "u".to_owned(),
            reference: reference.map(|(key, value)| GitReference {
                key,
                value: value.to_owned(),
            }),
        }
    }

    fn registry(requirement: &str) -> RuntimeSource {
        RuntimeSource::Registry {
            requirement: requirement.to_owned(),
            name: None,
        }
    }

    fn checkout(folder: &str) -> RuntimeSource {
        RuntimeSource::Checkout(folder.to_owned())
    }

    fn rewritten(manifest: &str, source: &RuntimeSource) -> String {
        let mut manifest: DocumentMut = manifest.parse().unwrap();
        source.write(&mut manifest);
        manifest
            .to_string()
            .replace(EXCLUDE_COMMENT, "")
            .replace('"', "'")
    }

    #[test]
    fn every_spelling_of_a_dependency_is_read() {
        for (dependency, expected) in [
            (" = { path = './opgen-runtime/' }", RuntimeSource::Vendored),
            (".path = '../crates/opgen-runtime'", checkout("..")),
            (".path = '/a b/crates/opgen-runtime'", checkout("/a b")),
            (" = { git = 'u' }", git(None)),
            (" = { git = 'u', tag = 'v1' }", git(Some(("tag", "v1")))),
            (" = '0.3'", registry("0.3")),
            (
                ".workspace = true\n[workspace.dependencies]\nopgen-runtime.version = '1'",
                registry("1"),
            ),
        ] {
            let manifest = format!("[dependencies]\nopgen-runtime{dependency}");
            let source = RuntimeSource::read(&manifest.parse().unwrap());
            assert_eq!(source.unwrap(), expected, "{dependency}");
        }
    }

    #[test]
    fn a_source_that_opgen_cannot_follow_is_an_error() {
        for (dependencies, expected) in [
            ("", "does not say where"),
            ("opgen-runtime = 3", "no path, git URL or version"),
            (
                "opgen-runtime.path = 'elsewhere'",
                "neither the vendored copy",
            ),
            (
                "opgen-runtime.path = 'a\\b/crates/opgen-runtime'",
                "Makefile cannot name",
            ),
        ] {
            let manifest = format!("[dependencies]\n{dependencies}");
            let error = RuntimeSource::read(&manifest.parse().unwrap()).unwrap_err();
            assert!(error.cause.contains(expected), "{}", error.cause);
        }
    }

    #[test]
    fn only_the_source_of_a_dependency_is_rewritten() {
        for (before, after) in [
            (
                "[dependencies]\nopgen-runtime = { features = ['exec'], path = 'x' } # Why.\n",
                "[dependencies]\nopgen-runtime = { git = 'u', rev = 'r', features = ['exec'] } # Why.\n",
            ),
            (
                "[target.a.dev-dependencies]\nopgen-testkit = '1'\n",
                "[target.a.dev-dependencies]\nopgen-testkit = { git = 'u', rev = 'r' }\n",
            ),
            (
                "[dependencies.opgen-runtime]\noptional = true\ngit = 'old'\ntag = 'v1'\n",
                "[dependencies.opgen-runtime]\noptional = true\ngit = 'u'\nrev = 'r'\n",
            ),
            (
                "[dependencies]\nopgen-runtime.workspace = true\n",
                "[dependencies]\nopgen-runtime.workspace = true\n",
            ),
        ] {
            assert_eq!(rewritten(before, &git(Some(("rev", "r")))), after);
        }
    }

    #[test]
    fn only_crates_inside_the_project_are_excluded_from_its_workspace() {
        let before = "[workspace]\nmembers = ['opgen-runtime', 'mine', 'opgen-runtime/testkit']\n";
        for (source, exclusion) in [
            (RuntimeSource::Vendored, "exclude = ['opgen-runtime']\n"),
            (checkout("vendor/opgen"), "exclude = ['vendor/opgen']\n"),
            (checkout("../opgen"), ""),
            (git(None), ""),
        ] {
            let expected = format!("[workspace]\nmembers = ['mine']\n{exclusion}");
            assert_eq!(rewritten(before, &source), expected);
        }
    }

    #[test]
    fn a_requirement_is_raised_only_if_it_rules_out_this_opgen() {
        assert_eq!(registry(">=0.1").admitting_own_version(), registry(">=0.1"));
        let own = registry(&format!("={OWN_VERSION}"));
        assert_eq!(registry("0.2").admitting_own_version(), own);
    }
}
