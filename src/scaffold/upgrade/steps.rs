//! Chooses the changelog's upgrade steps that apply to a project.

use crate::{
    diagnostic::Result,
    model::description::{Description, WebhookType},
    project::{
        Project,
        changelog::{self, Condition},
    },
    rust::source::rust_files,
};

/// The steps that a project has to take for one release.
pub struct Steps {
    pub version: &'static str,
    pub texts: Vec<String>,
}

/// Call it before the project is upgraded. The oldest release comes first.
pub fn steps_for(project: &Project, description: &Description) -> Result<Vec<Steps>> {
    let mut all = Vec::new();
    for release in changelog::releases()? {
        if project.revision() >= release.first_revision {
            continue;
        }
        let mut texts = Vec::new();
        for step in release.steps {
            let mut applies = step.conditions.is_empty();
            for condition in &step.conditions {
                applies |= holds(condition, project, description)?;
            }
            texts.extend(applies.then_some(step.text));
        }
        if !texts.is_empty() {
            let version = release.version;
            all.push(Steps { version, texts });
        }
    }
    Ok(all)
}

fn holds(condition: &Condition, project: &Project, description: &Description) -> Result<bool> {
    Ok(match condition {
        Condition::Webhooks => !description.webhooks.is_empty(),
        Condition::ForeignWebhooks => description.webhooks.iter().any(|webhook| {
            let mut crds = description.crds.iter();
            webhook.type_ != WebhookType::Conversion
                && !crds.any(|crd| crd.group() == webhook.group && crd.kind() == webhook.kind)
        }),
        Condition::Crds => !description.crds.is_empty(),
        Condition::File(path) => project.staged.root().join(path).exists(),
        Condition::Uses(word) => uses(project, word)?,
    })
}

fn uses(project: &Project, word: &str) -> Result<bool> {
    let is_boundary = |letter: char| !letter.is_alphanumeric() && letter != '_';
    for path in rust_files(&project.staged, "src")? {
        let code = project.staged.read(&path)?.unwrap_or_default();
        if code.split(is_boundary).any(|found| found == word) {
            return Ok(true);
        }
    }
    Ok(false)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::config::Config;

    #[test]
    fn only_a_whole_word_of_the_authors_code_is_a_use() {
        let folder = tempfile::tempdir().unwrap();
        let config = Config::parse("name = 'demo'\ndomain = 'io'").unwrap();
        let project = Project::create(folder.path(), config).unwrap();
        for (path, code) in [
            ("src/controllers/a.rs", "jobs.run_once(a)"),
            ("opgen-runtime/src/lib.rs", "fn create_once"),
        ] {
            let path = folder.path().join(path);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, code).unwrap();
        }
        let found = ["run_once", "run", "create_once"].map(|word| uses(&project, word).unwrap());
        assert_eq!(found, [true, false, false]);
    }
}
