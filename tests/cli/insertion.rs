use crate::support::*;

#[test]
fn a_windows_checkout_gives_the_same_result() {
    let windows = |path: &str, text: &str| {
        let mark = [".rs", ".toml", ".json"]
            .iter()
            .any(|it| path.ends_with(it));
        format!(
            "{}{}",
            if mark { "\u{feff}" } else { "" },
            text.replace('\n', "\r\n")
        )
    };
    let [clean, saved] = [(); 2].map(|()| Project::init("checkout", "--kind MyApp"));
    for project in [&clean, &saved] {
        project.replace("src/lib.rs", "use opgen", "// Grüße, 世界\nuse opgen");
        project.replace("opgen.toml", "[[api]]", "# Our first kind.\n[[api]]");
    }
    let before = saved.files();
    for (path, text) in &before {
        saved.write(path, &windows(path, text));
    }
    for project in [&clean, &saved] {
        project.opgen("create api --kind Other").ok();
    }
    assert_has(clean.read("opgen.toml"), &["# Our first kind."]);
    for (path, text) in clean.files() {
        let expected = if before.contains_key(&path) {
            windows(&path, &text)
        } else {
            text
        };
        assert_eq!(saved.read(&path), expected, "{path}");
    }
}
