//! All printing. Status lines go to stderr, as cargo's do; results go to stdout.

use std::{fmt::Display, io::Write};

use anstyle::{AnsiColor, Style};

use crate::diagnostic::Error;

fn bold(color: AnsiColor) -> Style {
    color.on_default().bold()
}

// A closed pipe is the reader's choice, so write errors are dropped.
fn to_stderr(line: std::fmt::Arguments) {
    let _ = writeln!(anstream::stderr(), "{line}");
}

pub fn output(text: &str) {
    let _ = std::io::stdout().write_all(text.as_bytes());
}

pub fn status(verb: &str, what: impl Display) {
    let style = bold(AnsiColor::Green);
    to_stderr(format_args!("{style}{verb:>12}{style:#} {what}"));
}

/// A report that has its own layout and colours.
pub fn rendered(text: &str) {
    to_stderr(format_args!("{text}\n"));
}

/// Another program's output, as it is.
pub fn relayed(bytes: &[u8]) {
    let _ = std::io::stderr().write_all(bytes);
}

pub fn note(text: impl Display) {
    labelled("note", AnsiColor::Cyan, text);
}

pub fn warning(text: impl Display) {
    labelled("warning", AnsiColor::Yellow, text);
}

pub fn error(error: &Error) {
    labelled("error", AnsiColor::Red, &error.cause);
    if let Some(cure) = &error.cure {
        labelled("help", AnsiColor::Cyan, cure);
    }
}

fn labelled(label: &str, color: AnsiColor, text: impl Display) {
    let style = bold(color);
    to_stderr(format_args!("{style}{label}:{style:#} {text}"));
}
