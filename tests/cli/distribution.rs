use crate::{scaffold::assert_is_the_example, support::*};

#[test]
fn opgen_installed_from_an_archive_or_from_git_writes_the_example() {
    let place = Project::empty("installs");
    let target = repository().join("target/install");
    let cargo = |arguments: &str| {
        let mut cargo = place.command("cargo");
        cargo.env("CARGO_TARGET_DIR", &target);
        Outcome::of(cargo.args(arguments.split(' '))).ok()
    };
    let manifest = repository().join("Cargo.toml");
    cargo(&format!(
        "package --no-verify --allow-dirty --manifest-path {}",
        manifest.display()
    ));
    let release = format!("opgen-{}", env!("CARGO_PKG_VERSION"));
    place
        .run(
            "tar",
            &format!("-xzmf {}/package/{release}.crate", target.display()),
        )
        .ok();
    cargo(&format!(
        "install --debug --locked --root archive --path {release}"
    ));

    // The working tree, not HEAD, is what is under test.
    for (path, text) in snapshot(repository()) {
        place.write(&format!("clone/{path}"), &text);
    }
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

    for source in ["archive", "git"] {
        let init = format!("init {source}/myapp-operator --kind MyApp");
        place
            .run(place.root.join(source).join("bin/opgen"), &init)
            .ok();
        assert_is_the_example(&snapshot(&place.root.join(source).join("myapp-operator")));
    }
}
