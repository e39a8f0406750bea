use std::path::Path;

use crate::support::*;

#[test]
fn opgen_installed_from_an_archive_or_from_git_writes_what_this_build_does() {
    let place = Project::empty("installs");
    let target = repository().join("target/install");
    // The dependencies come from this test's own build, so they must be built the same way.
    let own_build = Path::new(env!("CARGO_BIN_EXE_opgen"))
        .ancestors()
        .nth(2)
        .unwrap();
    let cargo = |arguments: &str| {
        let mut cargo = place.command("cargo");
        cargo
            .env("CARGO_TARGET_DIR", &target)
            .env("CARGO_BUILD_BUILD_DIR", own_build)
            .env("CARGO_INCREMENTAL", "0")
            .env(
                "K8S_OPENAPI_ENABLED_VERSION",
                env!("K8S_OPENAPI_ENABLED_VERSION"),
            );
        Outcome::of(cargo.args(arguments.split(' '))).ok()
    };
    let manifest = repository().join("Cargo.toml");
    cargo(&format!(
        "package --workspace --no-verify --allow-dirty --manifest-path {}",
        manifest.display()
    ));
    // Until they are published, the crates come from their own archives.
    let mut patches = String::new();
    for name in [
        "opgen",
        "opgen-common",
        "opgen-control-plane",
        "opgen-fault-proxy",
        "opgen-runtime",
        "opgen-testkit",
    ] {
        let release = format!("{name}-{}", env!("CARGO_PKG_VERSION"));
        let archive = target.join(format!("package/{release}.crate"));
        let unpack = format!("-xzmf {}", archive.display());
        place.run("tar", &unpack).ok();
        if name != "opgen" {
            patches += &format!(" --config patch.crates-io.{name}.path='{release}'");
        }
    }
    let release = format!("opgen-{}", env!("CARGO_PKG_VERSION"));
    // A user does not have that variable.
    let packaged: toml_edit::DocumentMut = place
        .read(&format!("{release}/Cargo.toml"))
        .parse()
        .unwrap();
    assert_has(
        packaged["dependencies"]["k8s-openapi"]["features"].to_string(),
        &["\"v1_"],
    );
    cargo(&format!(
        "install --debug --locked --root archive --path {release}{patches}"
    ));

    // The working tree, not HEAD, is what is under test.
    let copy = "mkdir \"$1\" && tar -c --exclude=./target --exclude=./.git . | tar -x -C \"$1\"";
    let mut shell = place.command("sh");
    shell.current_dir(repository()).args(["-c", copy, "copy"]);
    Outcome::of(shell.arg(place.root.join("clone"))).ok();
    let identity = "-c user.name=test -c user.email=test@example.com -c commit.gpgsign=false";
    for step in ["init", "add .", "commit --message=all"] {
        place
            .run("git", &format!("-C clone {identity} {step}"))
            .ok();
    }
    cargo(&format!(
        "install --debug --locked --root git --git file://{}/clone opgen",
        place.root.display()
    ));

    let expected = Project::init("myapp-operator", "--kind MyApp").files();
    for source in ["archive", "git"] {
        let init = format!("init {source}/myapp-operator --kind MyApp");
        place
            .run(place.root.join(source).join("bin/opgen"), &init)
            .ok();
        let written = snapshot(&place.root.join(source).join("myapp-operator"));
        assert_same_files(&written, &expected, &format!("an install from {source}"));
    }
}
