//! Small insertions into the author's Rust and their undoing, placed by syn's spans. Nothing is ever reprinted.

mod attributes;
mod file;
mod kind_types;
mod limits;
mod locate;
mod mentions;
mod modules;
mod reexport;
mod registration;
mod test_code;
#[cfg(test)]
mod tests;

pub use attributes::{has_word, text_setting};
pub use file::IMPORTED;
pub use file::rust_files;
pub use kind_types::KindTypes;
pub use locate::{Location, TypeIndex};
pub use mentions::files_naming;
pub use modules::{
    declare_in_imported_crate, declare_modules, is_in_imported_crate, items_of, module_file,
    undeclare_module,
};
pub use reexport::{add_reexport, remove_reexport};
pub use registration::{Registration, register, unregister};

use crate::diagnostic::Result;
use file::{LIBRARY, SourceFile};

/// `template`, a text of `src/lib.rs`, with the insertions that `current` has had.
pub fn with_insertions(template: &str, current: &str) -> Result<String> {
    let read = |text: &str| SourceFile::new(LIBRARY, text);
    let current = read(current)?;
    let registered = registration::copy(&current, &read(template)?);
    modules::copy(&current, read(&registered)?)
}
