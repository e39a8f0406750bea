use crate::support::*;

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
fn version_and_completion_print() {
    let folder = Project::empty("printing");
    let version = format!("opgen {}\n", env!("CARGO_PKG_VERSION"));
    assert_eq!(folder.opgen("version").ok().stdout, version);
    let script = folder.opgen("completion bash").ok().stdout;
    assert_has(&script, &["--image-container-port"]);
    local::output_of(folder.command("bash").arg("-n"), &script).unwrap();
}
