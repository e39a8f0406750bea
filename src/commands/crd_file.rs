//! A file of CRDs that the command line names.

use std::path::Path;

use serde_json::Value;

use crate::{
    crd,
    diagnostic::{Error, Result},
    system::disk,
};

pub fn read(path: &Path) -> Result<Vec<Value>> {
    let name = path.display().to_string();
    let text = disk::read(path)?;
    let text =
        text.ok_or_else(|| Error::new(format!("there is no file {name}"), "check the path"))?;
    crd::parse(&name, &text)
}
