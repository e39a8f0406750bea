use std::path::Path;

use crate::support::{pages::*, *};

#[test]
fn the_reference_names_every_flag() {
    let folder = Project::empty("help");
    for command in [
        "init",
        "create api",
        "create webhook",
        "delete api",
        "delete webhook",
        "upgrade",
        "gen",
        "bundle",
        "diff-crd",
        "dev",
        "verify",
        "doctor",
        "render",
        "plan",
    ] {
        let help = folder.opgen(&format!("{command} --help")).ok().stdout;
        assert_names_every_flag("docs/commands.md", &help);
    }
}

#[test]
fn the_worked_example_quotes_code_that_is_tested() {
    let fixture = snapshot(&repository().join("tests/fixtures/database"));
    for block in doc_blocks("docs/multi-component.md", "rust") {
        assert!(fixture.values().any(|it| it.contains(&block)), "{block}");
    }
}

#[test]
fn quotations_of_the_scaffold_are_in_the_example() {
    let example = snapshot(&repository().join("generated-example/src"));
    for block in tagged_blocks("scaffold") {
        assert!(
            example.values().any(|it| it.contains(&block.text)),
            "{block:?}"
        );
    }
}

#[test]
fn the_pages_on_the_runtime_quote_its_doc_tests() {
    let source = snapshot(&repository().join("crates/opgen-runtime/src"));
    let lines = source.values().flat_map(|it| it.lines());
    let lines = lines.filter_map(|it| it.trim_start().strip_prefix("///"));
    let lines = lines.map(|it| it.strip_prefix(' ').unwrap_or(it));
    let shown: String = lines
        .filter(|it| !it.starts_with("# "))
        .flat_map(|it| [it, "\n"])
        .collect();
    for block in tagged_blocks("rustdoc") {
        assert!(
            shown.contains(&block.text),
            "{}: {}",
            block.page,
            block.text
        );
    }
}

#[test]
fn the_manual_teaches_only_one_name_of_each_pair() {
    for (page, text) in snapshot(&repository().join("docs")) {
        for other_name in ["Controller::new", "leader_task"] {
            assert!(!text.contains(other_name), "{page} shows {other_name}");
        }
    }
}

/// The page and language of the blocks that have no tag, and the test that takes them.
const OWN_TESTS: [(&str, &str, &str); 7] = [
    ("docs/importing.md", "sh", "cluster/replacing.rs"),
    ("docs/multi-component.md", "rust", "cli/docs.rs"),
    ("docs/platform-operator.md", "rust", "generated/scaffold.rs"),
    ("docs/schemas.md", "rust", "cluster/schemas.rs"),
    ("docs/tutorial-manifests.md", "rust", "e2e/walk_through.rs"),
    ("docs/tutorial-manifests.md", "sh", "e2e/walk_through.rs"),
    ("docs/tutorial.md", "sh", "e2e/walk_through.rs"),
];

fn is_claimed(block: &Block) -> bool {
    let (page, language) = (&*block.page, &*block.language);
    match (language, &*block.tag) {
        ("rust" | "sh" | "yaml", "project") => true,
        ("rust", "rustdoc" | "scaffold") | ("sh", "example" | "syntax") => true,
        ("sh", "cluster") => page == EXTERNAL_TUTORIAL,
        ("rust" | "sh", "") => OWN_TESTS.iter().any(|it| (it.0, it.1) == (page, language)),
        // The benchmark's page names the one command that makes its figures.
        ("text", "") if block.text.starts_with("make bench") => page == "docs/performance.md",
        ("text", "") => {
            let programs = ["cargo ", "docker ", "helm ", "kubectl ", "make ", "opgen "];
            !(block.text.lines()).any(|line| programs.iter().any(|it| line.starts_with(it)))
        }
        ("sql" | "toml" | "yaml", "") => true,
        _ => false,
    }
}

#[test]
fn a_test_takes_every_block_of_rust_or_of_commands() {
    for block in pages().iter().flat_map(|it| blocks_of(it)) {
        assert!(
            is_claimed(&block),
            "tag it as docs/contributing.md says: {block:?}"
        );
    }
    for (page, language, test) in OWN_TESTS {
        assert_has(read_page(&format!("tests/{test}")), &[page]);
        // The tests of these two read only the first block.
        if language == "rust" && ["docs/schemas.md", "docs/tutorial-manifests.md"].contains(&page) {
            assert_eq!(doc_blocks(page, language).len(), 1, "{page}");
        }
    }
}

/// For those that need Docker, real pods, or more time than a test of the docs may take.
#[test]
fn commands_that_no_test_runs_are_well_formed() {
    let folder = Project::empty("synopses");
    let makefiles = ["Makefile", "generated-example/Makefile"]
        .map(read_page)
        .concat();
    for block in tagged_blocks("syntax") {
        local::output_of(folder.command("bash").arg("-n"), &block.text).unwrap();
        for line in block.text.lines() {
            let command = line.split(['|', '#']).next().unwrap();
            let mut words = command.split_whitespace().skip_while(|it| it.contains('='));
            match words.next() {
                // It parses its arguments, and then stops at the missing folder.
                Some("opgen") => {
                    let arguments = Vec::from_iter(words).join(" ");
                    (folder.opgen(&format!("-C missing {arguments}")))
                        .failed(&["cannot enter missing"]);
                }
                Some("make") => {
                    for target in words.filter(|it| !it.contains('=')) {
                        assert!(makefiles.contains(&format!("\n{target}:")), "{line}");
                    }
                }
                _ => {}
            }
        }
    }
}

/// A page without its fenced blocks.
fn prose_of(page: &str) -> String {
    read_page(page).split("```").step_by(2).collect()
}

fn links_of(page: &str) -> Vec<String> {
    let prose = prose_of(page);
    let links = prose.split("](").skip(1);
    let links = links.map(|it| it.split_once(')').unwrap().0.to_owned());
    links.filter(|it| !it.contains("://")).collect()
}

/// As GitHub makes them from the headings.
fn anchors_of(page: &str) -> Vec<String> {
    let anchor = |heading: &str| {
        let title = heading.trim_start_matches('#').trim().to_lowercase();
        let kept = title.replace(|it: char| !it.is_alphanumeric() && !" -_".contains(it), "");
        kept.replace(' ', "-")
    };
    let prose = prose_of(page);
    prose
        .lines()
        .filter(|it| it.starts_with('#'))
        .map(anchor)
        .collect()
}

#[test]
fn every_relative_link_and_anchor_resolves() {
    let mut broken = Vec::new();
    for page in pages() {
        for link in links_of(&page) {
            let (file, anchor) = link.split_once('#').unwrap_or((&link, ""));
            let target = match file {
                "" => page.clone(),
                _ => Path::new(&page).with_file_name(file).display().to_string(),
            };
            let resolves = repository().join(&target).exists()
                && (anchor.is_empty() || anchors_of(&target).iter().any(|it| it == anchor));
            if !resolves {
                broken.push(format!("{page}: {link}"));
            }
        }
    }
    assert_eq!(broken, [""; 0]);
}

#[test]
fn the_index_names_every_page() {
    let links = links_of("docs/README.md");
    for page in pages()
        .iter()
        .filter(|it| it.starts_with("docs/") && !it.ends_with("README.md"))
    {
        let mut files = links.iter().filter_map(|it| it.split('#').next());
        assert!(files.any(|it| *page == format!("docs/{it}")), "{page}");
    }
}

#[test]
fn version_and_completion_print() {
    let folder = Project::empty("printing");
    let version = format!("opgen {}\n", env!("CARGO_PKG_VERSION"));
    assert_eq!(folder.opgen("version").ok().stdout, version);
    let script = folder.opgen("completion bash").ok().stdout;
    assert_has(&script, &["--image-container-port"]);
    local::output_of(folder.command("bash").arg("-n"), &script).unwrap();
}
