//! Runs rustfmt.

use std::{
    io::{Seek, Write},
    process::{Command, Stdio},
};

/// prettyplease breaks long lines a little differently. Without rustfmt the text is merely that.
pub fn formatted(text: String) -> String {
    let run = || {
        let mut input = tempfile::tempfile().ok()?;
        input
            .write_all(text.as_bytes())
            .and_then(|()| input.rewind())
            .ok()?;
        let mut rustfmt = Command::new("rustfmt");
        rustfmt
            .args(["--edition", "2024"])
            .stdin(input)
            .stderr(Stdio::null());
        let output = rustfmt.output().ok().filter(|it| it.status.success())?;
        String::from_utf8(output.stdout).ok()
    };
    run().unwrap_or(text)
}
