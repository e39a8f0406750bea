//! Seeded sequences of create, edit, delete, gen and upgrade.

use std::collections::BTreeSet;

use fastrand::Rng;

use super::{Project, assert_lacks, assert_same_files};

pub struct Author {
    pub project: Project,
    random: Rng,
    /// Each file and a line that the author put in it.
    edits: Vec<(String, String)>,
    history: Vec<String>,
    pub succeeded: BTreeSet<String>,
}

impl Author {
    pub fn new(name: &str, seed: u64) -> Self {
        Self {
            project: Project::init(name, "--kind Ant"),
            random: Rng::with_seed(seed),
            edits: Vec::new(),
            history: vec![format!("seed {seed}")],
            succeeded: BTreeSet::new(),
        }
    }

    fn pick(&mut self, choices: &[&'static str]) -> &'static str {
        choices[self.random.usize(..choices.len())]
    }

    pub fn step(&mut self) {
        let kind = self.pick(&["apps --kind Ant", "apps --kind Match", "zoo --kind Ant"]);
        let version = self.pick(&["", "", " --version v2"]);
        let sort = self.pick(&[
            "--defaulting",
            "--programmatic-validation",
            "--conversion --spoke v1",
        ]);
        let shape = self.pick(&[
            "",
            "",
            " --template blank",
            " --controller=false",
            " --resource=false",
        ]);
        match self.random.u8(..14) {
            0..3 => self.run(&format!("create api --group {kind}{version}{shape}")),
            3..5 => self.run(&format!("create webhook --group {kind} {sort}")),
            5 => self.run(&format!("delete api --group {kind}{version}")),
            6 => self.run(&format!("delete api --group {kind} --resource=false")),
            7 => self.run(&format!("delete webhook --group {kind}")),
            8 => {
                self.project.make_old();
                self.run("upgrade");
                assert_lacks(self.project.read("Makefile"), &["# Old."]);
            }
            _ => self.edit(),
        }
    }

    fn edit(&mut self) {
        let mut files = self.project.files();
        files.retain(|path, text| {
            let has_comments = [".rs", ".yaml", ".toml", "file"]
                .iter()
                .any(|it| path.ends_with(it));
            has_comments && !text.contains("@generated")
        });
        let (path, text) = self.random.choice(files).unwrap();
        let opener = if path.ends_with(".rs") { "//" } else { "#" };
        let mark = format!("{opener} édit {}.", self.edits.len());
        let mut lines: Vec<&str> = text.lines().collect();
        // Not among the first, where `make_old` changes the template and a conflict would be right.
        let first = if path.ends_with("mod.rs") {
            0
        } else {
            lines.len().min(2)
        };
        lines.insert(self.random.usize(first..=lines.len()), &mark);
        let ending = self.pick(&["\n", "\n", "\r\n"]);
        self.project.write(&path, &(lines.join(ending) + ending));
        self.history.push(format!("{mark} in {path}"));
        self.edits.push((path, mark));
    }

    /// A command either works or changes nothing, and loses no edit.
    fn run(&mut self, command: &str) {
        let before = self.project.files();
        let outcome = self.project.opgen(command);
        self.history.push(format!("{command}: {:?}", outcome.code));
        let (story, after) = (
            self.history.join("\n") + "\n" + &outcome.stderr,
            self.project.files(),
        );
        assert!(!outcome.stderr.contains("fault in opgen"), "{story}");
        if outcome.code == Some(0) {
            self.succeeded
                .extend(command.split(" --").next().map(str::to_owned));
        } else {
            assert!(
                outcome.code == Some(1) && command.contains("--kind"),
                "{story}"
            );
            assert_same_files(&after, &before, &story);
        }
        for (path, mark) in &self.edits {
            let text = after.get(path).map_or("", String::as_str);
            assert!(text.contains(mark), "{mark} is lost after\n{story}");
            // Beyond the files that opgen inserts into or merges, not a byte changes.
            let is_shared =
                path.ends_with("mod.rs") || path.ends_with("lib.rs") || path == "opgen.toml";
            assert!(
                is_shared || command == "upgrade" || *text == before[path],
                "{path} after\n{story}"
            );
        }
    }

    pub fn generate_twice(&mut self) {
        let before = self.project.files();
        self.run("gen");
        let story = self.history.join("\n");
        assert_same_files(&self.project.files(), &before, &story);
        self.run("gen --force");
        assert_same_files(&self.project.files(), &before, &story);
    }
}
