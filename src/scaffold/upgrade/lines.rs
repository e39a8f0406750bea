//! Three-way merging by line, with git's conflict markers.

use diffy::{ConflictStyle, MergeOptions};

const OPENING: &str = "<<<<<<< ours";

/// `Err` holds the text with conflict markers.
pub type Merged = Result<String, String>;

pub fn merge(base: &str, ours: &str, theirs: &str) -> Merged {
    // Or a marker could land on the end of the last line.
    let [base, ours, theirs] =
        [base, ours, theirs].map(|text| match text.ends_with('\n') || text.is_empty() {
            true => text.to_owned(),
            false => format!("{text}\n"),
        });
    let mut options = MergeOptions::new();
    options.set_conflict_style(ConflictStyle::Diff3);
    options.merge(&base, &ours, &theirs)
}

pub fn has_conflict(text: &str) -> bool {
    text.lines().any(|line| line == OPENING)
}

/// `text` with every conflict settled in the template's favour.
pub fn template_side(text: &str) -> String {
    let mut is_skipping = false;
    let kept = text.split_inclusive('\n').filter(|line| {
        let was_skipping = is_skipping;
        match line.trim_end() {
            OPENING => is_skipping = true,
            "=======" => is_skipping = false,
            ">>>>>>> theirs" => return false,
            _ => {}
        }
        !was_skipping && !is_skipping
    });
    kept.collect()
}
