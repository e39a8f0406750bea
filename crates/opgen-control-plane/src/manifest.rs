//! The objects in a project's YAML files.

use std::{
    fmt, fs,
    path::{Path, PathBuf},
};

use anyhow::Result;
use opgen_common::{
    json::{group_of, text},
    manifest::objects_in,
};
use serde_json::Value;

use super::Curable;

/// An object, and the file that it is from.
#[derive(Clone)]
pub struct Manifest {
    file: String,
    object: Value,
}

impl Manifest {
    /// `file` is for messages.
    pub fn new(file: &str, mut object: Value) -> Self {
        // What `kubectl get` adds, and another cluster would refuse.
        if let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) {
            for field in ["managedFields", "resourceVersion", "uid"] {
                metadata.remove(field);
            }
        }
        let file = file.to_owned();
        Self { file, object }
    }

    /// The objects in a file, or under a folder, at `path` from `root`. There are none if it does not exist.
    pub fn read(root: &Path, path: impl AsRef<Path>) -> Result<Vec<Self>> {
        let mut manifests = Vec::new();
        for file in files_at(&root.join(path))? {
            let name = file.strip_prefix(root).unwrap_or(&file).to_string_lossy();
            let unusable = |why, cure| Curable::new(format!("cannot read {name}: {why}"), cure);
            let content = fs::read_to_string(&file).map_err(|error| {
                unusable(error.to_string(), "it must be a text file, saved as UTF-8")
            })?;
            let objects = objects_in(&content)
                .map_err(|why| unusable(why, "correct it, or move it out of that folder"))?;
            manifests.extend(objects.into_iter().map(|object| Self::new(&name, object)));
        }
        Ok(manifests)
    }

    /// The object.
    pub fn object(&self) -> &Value {
        &self.object
    }

    /// Empty if it names none.
    pub fn namespace(&self) -> &str {
        text(&self.object["metadata"]["namespace"])
    }

    /// The object's name.
    pub fn name(&self) -> &str {
        text(&self.object["metadata"]["name"])
    }

    /// Whether the object is a Namespace.
    pub fn is_namespace(&self) -> bool {
        (self.group(), self.kind()) == ("", "Namespace")
    }

    /// Whether both are one object of a cluster whose default namespace is `default`.
    pub fn is_same_object(&self, other: &Self) -> bool {
        let [ours, theirs] = [self, other].map(|manifest| {
            let namespace = Some(manifest.namespace()).filter(|namespace| *namespace != "default");
            let namespace = namespace.unwrap_or_default();
            (
                manifest.group(),
                manifest.kind(),
                namespace,
                manifest.name(),
            )
        });
        ours == theirs
    }

    /// Whether the object is a CustomResourceDefinition.
    pub fn is_crd(&self) -> bool {
        (self.group(), self.kind()) == ("apiextensions.k8s.io", "CustomResourceDefinition")
    }

    /// The file that it is from.
    pub fn file(&self) -> &str {
        &self.file
    }

    pub(super) fn api_version(&self) -> &str {
        text(&self.object["apiVersion"])
    }

    /// The object's kind.
    pub fn kind(&self) -> &str {
        text(&self.object["kind"])
    }

    /// The group of the object's kind.
    pub fn group(&self) -> &str {
        group_of(&self.object)
    }
}

impl fmt::Display for Manifest {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = self.kind();
        let name = self.name();
        let file = &self.file;
        match self.namespace() {
            "" => write!(formatter, "{kind} {name} ({file})"),
            namespace => write!(formatter, "{kind} {namespace}/{name} ({file})"),
        }
    }
}

fn files_at(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        let extension = path.extension().unwrap_or_default();
        let is_manifest = ["yaml", "yml", "json"]
            .iter()
            .any(|known| extension == *known)
            && path.file_stem().is_some_and(|stem| stem != "kustomization")
            && path.is_file();
        return Ok(Vec::from_iter(is_manifest.then(|| path.to_owned())));
    }
    let entries = fs::read_dir(path).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let mut entries = entries.map_err(|error| {
        let folder = path.display();
        Curable::new(
            format!("cannot list {folder}: {error}"),
            "check its permissions",
        )
    })?;
    entries.sort_by_key(fs::DirEntry::file_name);
    let mut files = Vec::new();
    for entry in entries {
        // Editors keep hidden copies, and a link to a folder could lead in a circle.
        let is_hidden = entry.file_name().to_string_lossy().starts_with('.');
        let is_linked_folder = entry.path().is_symlink() && entry.path().is_dir();
        if !is_hidden && !is_linked_folder {
            files.extend(files_at(&entry.path())?);
        }
    }
    Ok(files)
}

#[cfg(test)]
mod tests {
    use super::*;

    const A: &str = "apiVersion: v1\nkind: Secret\nmetadata:\n  name: a\n";

    fn names_in(files: &[(&str, &[u8])]) -> Result<String> {
        let root = tempfile::tempdir().unwrap();
        for (name, content) in files {
            let path = root.path().join("given").join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, content).unwrap();
        }
        let manifests = Manifest::read(root.path(), "given")?;
        Ok(Vec::from_iter(manifests.iter().map(Manifest::name)).join(" "))
    }

    #[test]
    fn files_are_read_however_they_were_saved() {
        let item = "{apiVersion: v1, kind: Secret, metadata: {name: b}}";
        for (content, expected) in [
            (String::new(), ""),
            ("# Nothing yet.\n".to_owned(), ""),
            (format!("\u{feff}{}", A.replace('\n', "\r\n")), "a"),
            (format!("---\n---\n# Why.\n{A}---\n\n---\n{item}"), "a b"),
            (format!("kind: List\nitems: [{item}, {item}]"), "b b"),
        ] {
            let found = names_in(&[("a.yaml", content.as_bytes())]).unwrap();
            assert_eq!(found, expected, "{content}");
        }
    }

    #[test]
    fn only_manifests_are_read_and_at_any_depth() {
        let json = br#"{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "b"}}"#;
        let files: [(&str, &[u8]); 5] = [
            ("z.json", json),
            ("deep/er/a.yml", A.as_bytes()),
            ("kustomization.yaml", b"resources: [z.json]"),
            ("README.md", b"a: ["),
            ("._z.json", b"\xff"),
        ];
        assert_eq!(names_in(&files).unwrap(), "a b");
        assert_eq!(names_in(&[]).unwrap(), "");
    }

    #[test]
    fn a_bad_file_is_named_with_the_cause_and_a_cure() {
        let nameless = format!("{A}---\napiVersion: v1\nkind: Secret\nmetadata: 1");
        let cases: [(&[u8], &str); 5] = [
            (b"a: [", "line 1"),
            (b"\xff\xfea\0", "UTF-8"),
            (b"words", "number 1 has no apiVersion"),
            (b"- apiVersion: v1", "number 1 has no apiVersion"),
            (nameless.as_bytes(), "number 2 has no metadata.name"),
        ];
        for (content, cause) in cases {
            let error = names_in(&[("a.yaml", content)]).unwrap_err().to_string();
            for part in ["given/a.yaml", cause, "\nhelp: "] {
                assert!(error.contains(part), "{error}");
            }
        }
    }
}
