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
        let output = rustfmt
            .output()
            .ok()
            .filter(|output| output.status.success())?;
        String::from_utf8(output.stdout).ok()
    };
    run().unwrap_or(text)
}

/// The same for many texts, none of which declares a module: a process for each would take longer than the work.
pub fn format_all(texts: &mut [&mut String]) {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    std::thread::scope(|scope| {
        for share in texts.chunks_mut(texts.len().div_ceil(cores).max(1)) {
            scope.spawn(|| format_together(share));
        }
    });
}

fn format_together(texts: &mut [&mut String]) -> std::io::Result<()> {
    let folder = tempfile::tempdir()?;
    let files =
        Vec::from_iter((0..texts.len()).map(|index| folder.path().join(format!("{index}.rs"))));
    for (file, text) in files.iter().zip(&*texts) {
        std::fs::write(file, text)?;
    }
    let mut rustfmt = Command::new("rustfmt");
    rustfmt.args(["--edition", "2024"]).args(&files).output()?;
    for (file, text) in files.iter().zip(texts) {
        **text = std::fs::read_to_string(file)?;
    }
    Ok(())
}
