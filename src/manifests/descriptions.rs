//! Turns doc comments into descriptions for people who do not read Rust.

use std::sync::LazyLock;

use regex::Regex;

use crate::crd::schema::{Keyword, SchemaBuf};

/// ``[`Item`]``, and `[text](path::to::Item)`.
static DOC_LINK: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r"\[([^\[\]]+)\]\(\w+(?:::\w+)*(?:\(\))?\)|\[(`[^`]+`)\]([^(]|$)").ok()
});
const RUST_FENCES: [&str; 6] = [
    "",
    "rust",
    "ignore",
    "no_run",
    "should_panic",
    "compile_fail",
];

/// Drops Rust examples, and the brackets of links to Rust items.
pub fn tidy(node: &mut SchemaBuf) {
    let Some(text) = node.description_mut() else {
        return;
    };
    if text.contains("```") {
        *text = without_rust_blocks(text);
    }
    // Compiling the pattern costs more than all the rest of a `gen` that does not need it.
    if (text.contains("[`") || text.contains("]("))
        && let Some(link) = &*DOC_LINK
    {
        *text = link.replace_all(text, "$1$2$3").into_owned();
    }
}

fn without_rust_blocks(text: &str) -> String {
    // Inside a block, whether it is Rust.
    let mut block = None;
    let mut kept: Vec<&str> = Vec::new();
    for line in text.lines() {
        let fence = line
            .trim()
            .strip_prefix("```")
            .filter(|rest| !rest.contains([' ', '`']));
        let opens_rust =
            fence.map(|fence| RUST_FENCES.contains(&fence.split(',').next().unwrap_or(fence)));
        let is_rust = block.or(opens_rust) == Some(true);
        if fence.is_some() {
            block = opens_rust.filter(|_| block.is_none());
        }
        let doubles_a_blank = line.is_empty() && kept.last().is_none_or(|last| last.is_empty());
        if !is_rust && !doubles_a_blank {
            kept.push(line);
        }
    }
    kept.join("\n").trim_end().to_owned()
}

/// Cuts at the end of a sentence if one fits, else of a word. A limit of 0 removes the description.
pub fn trim(node: &mut SchemaBuf, limit: usize) {
    if limit == 0 {
        node.remove(Keyword::Description);
    }
    if let Some(text) = node.description_mut()
        && let Some((end, _)) = text.char_indices().nth(limit)
    {
        let kept = &text[..end];
        let sentence = [". ", ".\n"].iter().filter_map(|end| kept.rfind(end)).max();
        let cut = sentence
            .map(|at| at + 1)
            .or(kept.rfind(char::is_whitespace));
        text.truncate(cut.unwrap_or(end));
    }
}
