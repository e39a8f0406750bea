//! The docs, as tests read them. docs/contributing.md says which test takes which block.

use std::{fs, path::Path};

use super::{
    Project, assert_has,
    local::{Process, Program},
    repository, seconds, snapshot, within,
};

pub const EXTERNAL_TUTORIAL: &str = "docs/tutorial-external.md";

/// A fenced block of a page.
#[derive(Clone, Debug)]
pub struct Block {
    pub page: String,
    pub language: String,
    /// The word after the language, which names the test that takes it. It may be empty.
    pub tag: String,
    pub text: String,
}

impl Block {
    /// The path in its first line, if it is a whole file.
    pub fn path(&self) -> Option<&str> {
        let comment = match &*self.language {
            "rust" => "// ",
            "yaml" => "# ",
            _ => return None,
        };
        self.text.lines().next()?.strip_prefix(comment)
    }

    /// What a reader does with it, as a shell script.
    pub fn script(&self) -> String {
        if self.language == "sh" {
            return self.text.clone();
        }
        let path = self.path().expect("a file's first line is its path");
        let folder = Path::new(path).parent().unwrap().display();
        format!(
            "mkdir -p {folder}\ncat >{path} <<'FILE'\n{}FILE\n",
            self.text
        )
    }
}

/// README.md, CHANGELOG.md and the pages under docs/, in order.
pub fn pages() -> Vec<String> {
    let docs = snapshot(&repository().join("docs")).into_keys();
    let docs = docs.map(|it| format!("docs/{it}"));
    ["README.md", "CHANGELOG.md"]
        .map(str::to_owned)
        .into_iter()
        .chain(docs)
        .collect()
}

pub fn blocks_of(page: &str) -> Vec<Block> {
    let text = read_page(page);
    let block = |fenced: &str| {
        let (info, text) = fenced.split_once('\n').unwrap();
        let (language, tag) = info.split_once(' ').unwrap_or((info, ""));
        let [page, language, tag, text] = [page, language, tag, text].map(str::to_owned);
        Block {
            page,
            language,
            tag,
            text,
        }
    };
    text.split("```").skip(1).step_by(2).map(block).collect()
}

/// The blocks of all pages that have this tag.
pub fn tagged_blocks(tag: &str) -> Vec<Block> {
    let blocks = pages().into_iter().flat_map(|it| blocks_of(&it));
    let blocks = Vec::from_iter(blocks.filter(|it| it.tag == tag));
    assert!(!blocks.is_empty(), "no block is tagged {tag}");
    blocks
}

/// The blocks of one language in a page that have no tag.
pub fn doc_blocks(page: &str, language: &str) -> Vec<String> {
    let blocks = blocks_of(page).into_iter();
    let blocks = blocks.filter(|it| it.language == language && it.tag.is_empty());
    let blocks = Vec::from_iter(blocks.map(|it| it.text));
    assert!(!blocks.is_empty(), "{page} has no {language} block");
    blocks
}

/// Runs a reader's commands in `folder`, with kubectl and Helm on PATH, and returns what they printed.
#[track_caller]
pub fn run_as_reader(folder: &Project, script: &str) -> String {
    let programs = [Program::Helm4, Program::Kubectl].map(|it| it.path().unwrap());
    let [helm, kubectl] = programs.each_ref().map(|it| it.parent().unwrap().display());
    // As `Project::init` does, so that one build of the runtime serves all projects.
    let prelude = format!(
        r#"PATH='{helm}:{kubectl}':$PATH
        cd() {{
            builtin cd "$@"
            [ ! -d opgen-runtime ] || find opgen-runtime -type f -exec touch -t 200401101337 {{}} +
        }}
        trap 'echo "failed: $BASH_COMMAND" >&2' ERR
        "#
    );
    let mut shell = folder.command("bash");
    shell.args(["-eE", "-o", "pipefail", "-c", &(prelude + script)]);
    let log = tempfile::NamedTempFile::new().unwrap();
    let mut shell = Process::spawn(shell, log.path()).unwrap();
    let status = within(seconds(1200), || shell.exit_status(), Option::is_some);
    assert!(status.unwrap().success(), "{}", shell.log_tail(120));
    shell.log()
}

#[track_caller]
pub fn assert_names_every_flag(page: &str, help: &str) {
    assert_has(read_page(page), &flags_in(help));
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

pub fn read_page(path: &str) -> String {
    fs::read_to_string(repository().join(path)).unwrap()
}
