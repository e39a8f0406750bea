//! The files of config/samples, and of other folders of objects.

use serde_json::Value;

use super::StagedFiles;
use crate::{diagnostic::Result, formats::yaml, system::disk};

pub struct SampleFile {
    pub path: String,
    pub text: String,
    pub objects: Result<Vec<Value>, String>,
}

pub fn read(staged: &StagedFiles) -> Result<Vec<SampleFile>> {
    read_under(staged, "config/samples")
}

pub fn read_under(staged: &StagedFiles, folder: &str) -> Result<Vec<SampleFile>> {
    let mut files = Vec::new();
    for file in disk::files_under(&staged.root().join(folder))? {
        let path = file
            .strip_prefix(staged.root())
            .unwrap_or(&file)
            .to_string_lossy();
        if yaml::is_manifest(&file) {
            let text = staged.read(&path)?.unwrap_or_default();
            let path = path.into_owned();
            let objects = yaml::objects(&text);
            files.push(SampleFile {
                path,
                text,
                objects,
            });
        }
    }
    Ok(files)
}
