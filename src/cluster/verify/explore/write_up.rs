//! Words a flaw as a finding, and saves its steps for `--replay`.

use std::path::Path;

use serde_json::Value;

use super::{
    cure::Diagnosis,
    draw::{Field, Source, pointer},
    flaw::Flaw,
    shrink, walk,
};
use crate::{
    cluster::verify::{report::Finding, target::Target},
    diagnostic::Result,
    formats::{
        digest::hash,
        json::{pointer_keys, pointer_to},
    },
    system::disk::{self, Change},
};

/// Findings are saved in this folder. For a project it is inside cargo's target folder.
const FOLDER: &str = "opgen-findings";

pub struct WriteUp<'a> {
    pub source: &'a Source<'a>,
    pub target: &'a Target<'a>,
    pub invocation: &'a Invocation<'a>,
}

/// How opgen was run, which the command to replay a finding repeats.
pub struct Invocation<'a> {
    pub folder: &'a Path,
    /// The flags that name the operator and its settings.
    pub flags: Vec<String>,
}

impl WriteUp<'_> {
    /// Returns the field's name as `opgen.toml` has it, such as `MyApp.spec.port`.
    pub fn named(&self, path: &str) -> String {
        format!("{}{path}", self.source.kind)
    }

    /// Names the field at fault. `tried` is the field of the flaw's case, which is more exact than the walk's
    /// difference when the sample lacks the object around it.
    pub fn field_of(&self, flaw: &Flaw, tried: Option<&Field>) -> String {
        let place = shrink::place_of(&flaw.walk, self.source.sample).unwrap_or_default();
        let is_its_own = |field: &&Field| {
            let last = flaw.walk.last().map(|step| &step.object);
            !place.is_empty()
                && (pointer::is_within(&field.pointer, &place) && last != Some(&field.context)
                    || pointer::is_within(&place, &field.pointer))
        };
        match tried.filter(is_its_own) {
            Some(field) => self.named(&field.path),
            None => self.named(&self.source.path_of(&place)),
        }
    }

    pub fn longest(&self, flaw: &Flaw) -> Option<usize> {
        self.diagnose(flaw, "", |diagnosis| diagnosis.longest())
    }

    fn diagnose<T>(&self, flaw: &Flaw, field: &str, ask: impl FnOnce(&Diagnosis) -> T) -> T {
        let path = field.strip_prefix(self.source.kind).unwrap_or(field);
        let last = flaw.walk.last().map_or(&Value::Null, |step| &step.object);
        let mut place = shrink::place_of(&flaw.walk, self.source.sample).unwrap_or_default();
        // If the edit added a whole object, the pointer goes on down to the field inside it.
        let steps = path.replace("[*]", ".0");
        for step in steps.split('.').skip(1 + pointer_keys(&place).count()) {
            let first_key = last
                .pointer(&place)
                .and_then(|map| map.as_object()?.keys().next());
            place = pointer_to(
                &place,
                first_key.filter(|_| step == "*").map_or(step, |key| key),
            );
        }
        ask(&Diagnosis {
            check: flaw.check(),
            evidence: &flaw.evidence.join("\n"),
            field: path.trim_start_matches('.'),
            value: last.pointer(&place).unwrap_or(&Value::Null),
            adds_or_removes: flaw
                .walk
                .iter()
                .any(|step| step.object.pointer(&place).is_none()),
            is_edit: flaw.walk.len() > 1,
        })
    }

    pub fn finding(&self, flaw: &Flaw, field: &str) -> Result<Finding> {
        let yaml = walk::to_yaml(&flaw.walk)?;
        let digest = String::from_iter(hash(&yaml).chars().take(8));
        let name = format!("{FOLDER}/{}-{digest}.yaml", flaw.check());
        let old = None;
        let new = Some(yaml.clone());
        let Invocation { folder, flags } = self.invocation;
        let root = self
            .target
            .build()
            .map_or(*folder, |build| build.target_folder());
        disk::apply(root, &[(&name, &Change { old, new })])?;

        let file = root.join(name);
        let mut words = vec!["opgen".to_owned()];
        if std::env::current_dir().is_ok_and(|here| here != *folder) {
            words.extend(["-C".to_owned(), text_of(folder)]);
        }
        words.push("verify".to_owned());
        words.extend_from_slice(flags);
        words.extend([
            "--replay".to_owned(),
            text_of(file.strip_prefix(folder).unwrap_or(&file)),
        ]);
        let arguments = &self.target.arguments;
        words.extend(arguments.first().map(|_| "--".to_owned()));
        words.extend_from_slice(arguments);
        Ok(Finding {
            field: field.to_owned(),
            evidence: flaw.evidence.clone(),
            cure: self.diagnose(flaw, field, |diagnosis| match self.target.build() {
                Some(_) => diagnosis.cure(),
                None => diagnosis.general_cure(),
            }),
            yaml,
            replay: shell_words::join(words),
        })
    }
}

fn text_of(path: &Path) -> String {
    path.display().to_string()
}
