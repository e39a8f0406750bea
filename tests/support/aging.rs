//! Turns a project into what an opgen with older templates would have left.

use std::fs;

use serde_json::Value;

use super::Project;

impl Project {
    /// As if the template of one of the author's files had had `old` where it now has `new`.
    pub fn age(&self, path: &str, new: &str, old: &str) {
        self.replace(&format!(".opgen/base/{path}.base"), new, old);
        if self.root.join(path).exists() {
            self.replace(path, new, old);
        }
    }

    /// Ages every sort of file: the author's, the generated ones and the runtime.
    pub fn make_old(&self) {
        for base in self.files().keys() {
            let path = base
                .strip_prefix(".opgen/base/")
                .and_then(|it| it.strip_suffix(".base"));
            match path {
                Some(path) if path.contains("conversion") || path == "src/lib.rs" => {}
                Some(path) if path.ends_with(".rs") => self.age(path, "", "// Old.\n"),
                Some(path @ "Cargo.toml") => self.age(path, "\"5.3\"", "\"5.0\""),
                Some(path @ ".dockerignore") => {
                    fs::remove_file(self.root.join(path)).unwrap();
                    fs::remove_file(self.root.join(base)).unwrap();
                }
                Some(path) if path.ends_with(".yaml") || path.ends_with("file") => {
                    self.age(path, "", "# Old.\n");
                }
                _ => {}
            }
        }

        let mut state: Value = self.read(".opgen/state.json").parse().unwrap();
        state["revision"] = 0.into();
        for (list, path) in [
            ("vendored", "opgen-runtime/src/lib.rs"),
            ("vendored", "opgen-runtime/src/dropped.rs"),
            ("generated", "config/manager/kustomization.yaml"),
        ] {
            let text = "@generated, long ago\n";
            let hash = ring::digest::digest(&ring::digest::SHA256, text.as_bytes());
            let hash = hash.as_ref()[..16].iter().map(|byte| format!("{byte:02x}"));
            state[list][path] = hash.collect::<String>().into();
            self.write(path, text);
        }
        self.write(".opgen/state.json", &state.to_string());
        let version = crate::OPGEN_MANIFEST["package"]["version"]
            .as_str()
            .unwrap();
        let runtime = format!("name = \"opgen-runtime\"\nversion = \"{version}+");
        self.replace("Cargo.lock", &runtime, &format!("{runtime}old"));
    }
}
