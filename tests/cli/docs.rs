use crate::support::*;

fn page(path: &str) -> String {
    std::fs::read_to_string(repository().join(path)).unwrap()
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
        "diff-crd",
        "dev",
        "verify",
        "doctor",
    ] {
        let help = folder.opgen(&format!("{command} --help")).ok().stdout;
        assert_has(page("docs/commands.md"), &flags_in(&help));
    }
    let help = folder
        .run(&operators::MYAPP.executable, "--help")
        .ok()
        .stdout;
    assert_has(page("docs/operating.md"), &flags_in(&help));
}

#[test]
fn the_worked_example_quotes_code_that_is_tested() {
    let fixture = snapshot(&repository().join("tests/fixtures/database"));
    for block in doc_blocks("docs/multi-component.md", "rust") {
        assert!(fixture.values().any(|it| it.contains(&block)), "{block}");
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
