//! Three-way merging by line, with git's conflict markers.

use diffy::{ConflictStyle, MergeOptions};

const OPENING: &str = "<<<<<<< ours";

/// `Err` holds the text with conflict markers.
pub type Merged = Result<String, String>;

pub fn merge(base: &str, ours: &str, theirs: &str) -> Merged {
    // Or a marker could land on the end of the last line.
    let [base, ours, theirs] = [base, ours, theirs].map(|text| {
        if text.ends_with('\n') || text.is_empty() {
            text.to_owned()
        } else {
            format!("{text}\n")
        }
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

#[cfg(test)]
mod tests {
    use super::*;

    const CONFLICT: &str =
        "a\n<<<<<<< ours\nmine\n||||||| original\nb\n=======\nnew\n>>>>>>> theirs\n";

    #[test]
    fn both_sides_changes_are_kept_unless_they_meet() {
        for (base, ours, theirs, expected) in [
            ("a\n", "a\n", "b\n", Ok("b\n")),
            ("a\n", "b\n", "a\n", Ok("b\n")),
            ("a\n", "b\n", "b\n", Ok("b\n")),
            ("a\nb\nc\n", "A\nb\nc\n", "a\nb\nC\n", Ok("A\nb\nC\n")),
            ("a\nb\nc\n", "b\nc\n", "a\nb\nc\nd\n", Ok("b\nc\nd\n")),
            ("a\n", "a", "a\nb\n", Ok("a\nb\n")),
            ("a\nb\n", "a\nmine\n", "a\nnew\n", Err(CONFLICT)),
            ("a\nb", "a\nmine", "a\nnew", Err(CONFLICT)),
        ] {
            let merged = merge(base, ours, theirs);
            assert_eq!(
                merged.as_deref().map_err(String::as_str),
                expected,
                "{ours:?} with {theirs:?}"
            );
        }
    }

    #[test]
    fn a_conflict_is_found_and_can_be_settled_for_the_template() {
        for (text, is_conflict, settled) in [
            (CONFLICT, true, "a\nnew\n"),
            ("Title\n=======\n", false, "Title\n=======\n"),
            ("# <<<<<<< ours\n", false, "# <<<<<<< ours\n"),
        ] {
            assert_eq!(
                (has_conflict(text), &*template_side(text)),
                (is_conflict, settled)
            );
        }
    }
}
