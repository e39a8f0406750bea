//! The docs, as tests read them.

use super::{assert_has, repository};

/// The fenced blocks of one language in a page of the docs.
pub fn doc_blocks(page: &str, language: &str) -> Vec<String> {
    let text = read(page);
    let blocks = text.split("```").skip(1).step_by(2);
    let blocks = blocks.filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n'));
    let blocks: Vec<String> = blocks.map(str::to_owned).collect();
    assert!(!blocks.is_empty(), "{page} has no {language} block");
    blocks
}

#[track_caller]
pub fn assert_names_every_flag(page: &str, help: &str) {
    assert_has(read(page), &flags_in(help));
}

fn flags_in(help: &str) -> Vec<&str> {
    let lines = help
        .lines()
        .filter_map(|line| line.split_whitespace().next());
    let flags: Vec<&str> = lines.filter(|word| word.starts_with("--")).collect();
    assert!(!flags.is_empty(), "{help}");
    flags
        .iter()
        .map(|it| it.split(['[', '=']).next().unwrap())
        .collect()
}

fn read(path: &str) -> String {
    std::fs::read_to_string(repository().join(path)).unwrap()
}
