//! The files of a project that is to be ported.

use std::{
    collections::{BTreeMap, HashSet},
    path::{Path, PathBuf},
};

use regex::Regex;

use crate::diagnostic::{Context, Result};

/// What is in these is not the project's own, or is not what it ships now.
const PASSED_OVER: &str = "bin bundle e2e fixtures hack node_modules opgen-runtime releases target test testdata \
    tests third_party vendor";

pub(super) struct Tree {
    pub root: PathBuf,
    pub files: Vec<PathBuf>,
}

/// What a search of the Go source finds. It only ever adds to what the manifests say.
#[derive(Default)]
pub(super) struct GoSource {
    pub structs: HashSet<String>,
    /// The types that some controller is `For`, each with the name of its package there.
    pub reconciled: BTreeMap<String, String>,
    /// The files that hold what no manifest says.
    pub logic: Vec<String>,
}

impl Tree {
    pub fn read(root: &Path) -> Result<Self> {
        let is_own = |entry: &walkdir::DirEntry| {
            let name = entry.file_name().to_string_lossy();
            entry.depth() == 0
                || !name.starts_with('.')
                    && !PASSED_OVER
                        .split_whitespace()
                        .any(|passed_over| passed_over == name)
        };
        let entries = walkdir::WalkDir::new(root).sort_by_file_name().into_iter();
        let mut files = Vec::new();
        for entry in entries.filter_entry(is_own) {
            let entry = entry.context(format!("cannot list {}", root.display()))?;
            files.extend(Some(entry.into_path()).filter(|path| path.is_file()));
        }
        Ok(Self {
            root: root.to_owned(),
            files,
        })
    }

    pub fn path_of(&self, file: &Path) -> String {
        file.strip_prefix(&self.root)
            .unwrap_or(file)
            .display()
            .to_string()
    }

    pub fn go_source(&self) -> Result<GoSource> {
        let structs = Regex::new(r"(?m)^(?:type |\t)([A-Z]\w*) struct").or_bug()?;
        let reconciled =
            r"(WebhookManagedBy\(\w+\)\.\s*)?\bFor\(\s*(?:&|new\()(?:(\w+)\.)?(\w+)[{)]";
        let reconciled = Regex::new(reconciled).or_bug()?;
        let mut source = GoSource::default();
        for file in &self.files {
            let path = self.path_of(file);
            if !path.ends_with(".go") || path.ends_with("_test.go") || path.contains("zz_generated")
            {
                continue;
            }
            let text = std::fs::read_to_string(file).unwrap_or_default();
            let declared = structs.captures_iter(&text);
            source
                .structs
                .extend(declared.map(|captures| captures[1].to_owned()));
            for found in reconciled
                .captures_iter(&text)
                .filter(|captures| captures.get(1).is_none())
            {
                let package = found.get(2).map_or("", |package| package.as_str());
                source
                    .reconciled
                    .insert(found[3].to_owned(), package.to_owned());
            }
            let endings = ["controller.go", "_webhook.go", "_conversion.go"];
            if endings.iter().any(|ending| path.ends_with(ending)) || text.contains(") Reconcile(")
            {
                source.logic.push(path);
            }
        }
        Ok(source)
    }
}
