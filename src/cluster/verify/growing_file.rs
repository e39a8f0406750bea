//! Follows a file of JSON lines to which another process appends.

use std::{
    fs::File,
    io::{BufRead, BufReader, Seek, SeekFrom},
    path::{Path, PathBuf},
};

use serde::de::DeserializeOwned;

use crate::diagnostic::{Context, Result};

pub struct GrowingFile {
    path: PathBuf,
    read_up_to: u64,
}

impl GrowingFile {
    pub fn new(path: PathBuf) -> Self {
        Self {
            path,
            read_up_to: 0,
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether no line has been read yet.
    pub fn is_empty(&self) -> bool {
        self.read_up_to == 0
    }

    /// Returns the lines since the last call, less any that is not a `T`.
    pub fn new_lines<T: DeserializeOwned>(&mut self) -> Result<Vec<T>> {
        let what = format!("cannot read {}", self.path.display());
        let mut file = File::open(&self.path).context(&what)?;
        file.seek(SeekFrom::Start(self.read_up_to)).context(&what)?;
        let mut file = BufReader::new(file);
        let mut lines = Vec::new();
        let mut line = Vec::new();
        // The last line may be half written.
        while file.read_until(b'\n', &mut line).context(&what)? > 0 && line.ends_with(b"\n") {
            self.read_up_to += line.len() as u64;
            lines.extend(serde_json::from_slice(&line).ok());
            line.clear();
        }
        Ok(lines)
    }
}
