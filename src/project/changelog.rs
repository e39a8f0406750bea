//! The releases and their upgrade steps, read from the embedded `CHANGELOG.md`.
//!
//! What opgen needs beyond the prose is in comments, which a reader of the page does not see:
//!
//! ```text
//! ## 0.3.0
//! <!-- first revision of the templates: 56 -->
//!
//! ### Upgrade steps
//!
//! - A step, which may have more lines.
//!   <!-- if: webhooks -->
//! ```
//!
//! A project is placed by the revision of its templates, as that is all that every release has recorded.

use crate::diagnostic::{Context, Error, Result};

const CHANGELOG: &str = include_str!("../../CHANGELOG.md");
const STEPS_HEADING: &str = "Upgrade steps";

pub struct Release {
    pub version: &'static str,
    /// A project with a lower one has yet to be upgraded to this release.
    pub first_revision: u32,
    pub steps: Vec<Step>,
}

pub struct Step {
    pub text: String,
    /// It applies if there are none, or if any of them holds.
    pub conditions: Vec<Condition>,
}

#[derive(Debug, PartialEq)]
pub enum Condition {
    /// `webhooks`: the operator has any.
    Webhooks,
    /// `foreign-webhooks`: it has an admission webhook on a kind that is not its own.
    ForeignWebhooks,
    /// `crds`: it has a kind of its own.
    Crds,
    /// `file PATH`: the project has that file or folder.
    File(&'static str),
    /// `uses WORD`: a Rust file under `src/` has that identifier.
    Uses(&'static str),
}

/// The oldest comes first.
pub fn releases() -> Result<Vec<Release>> {
    parse(CHANGELOG)
}

fn parse(changelog: &'static str) -> Result<Vec<Release>> {
    let sections = Vec::from_iter(changelog.split("\n## ").skip(1));
    sections.into_iter().rev().map(parse_release).collect()
}

fn parse_release(section: &'static str) -> Result<Release> {
    let version = section.lines().next().unwrap_or_default();
    let revision = comments(section, "first revision of the templates:").next();
    let revision = revision
        .ok_or_else(|| Error::bug(format!("the changelog gives no revision for {version}")))?;
    let mut parts = section.split("\n### ");
    let steps = parts.find_map(|part| part.strip_prefix(STEPS_HEADING));
    let steps = steps.unwrap_or_default().split("\n- ").skip(1);
    Ok(Release {
        version,
        first_revision: revision.parse().or_bug()?,
        steps: steps.map(parse_step).collect::<Result<_>>()?,
    })
}

fn parse_step(item: &'static str) -> Result<Step> {
    let prose = item.split("<!--").next().unwrap_or_default();
    let conditions = comments(item, "if:").map(parse_condition);
    Ok(Step {
        text: Vec::from_iter(prose.split_whitespace()).join(" "),
        conditions: conditions.collect::<Result<_>>()?,
    })
}

fn parse_condition(text: &'static str) -> Result<Condition> {
    match text.split_once(' ').unwrap_or((text, "")) {
        ("webhooks", "") => Ok(Condition::Webhooks),
        ("foreign-webhooks", "") => Ok(Condition::ForeignWebhooks),
        ("crds", "") => Ok(Condition::Crds),
        ("file", path) => Ok(Condition::File(path)),
        ("uses", word) => Ok(Condition::Uses(word)),
        _ => Err(Error::bug(format!(
            "the changelog has the unknown condition `{text}`"
        ))),
    }
}

/// The rest of each comment in `text` that starts with `key`.
fn comments(text: &'static str, key: &'static str) -> impl Iterator<Item = &'static str> {
    let opened = text.split("<!--").skip(1);
    opened.filter_map(move |rest| Some(rest.split_once("-->")?.0.trim().strip_prefix(key)?.trim()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::project::templates;

    #[test]
    fn the_changelog_ends_with_this_opgen() {
        let releases = releases().unwrap();
        assert!(releases.is_sorted_by(|old, new| old.first_revision < new.first_revision));
        let newest = releases.last().unwrap();
        assert_eq!(newest.version, env!("CARGO_PKG_VERSION"));
        assert!(newest.first_revision <= templates::revision().unwrap());
    }

    #[test]
    fn a_step_is_one_line_without_its_conditions() {
        let changelog = "# Log\n## 1.0.0\n<!-- first revision of the templates: 7 -->\n### Gains\n- No step.\n\
            ### Upgrade steps\n\n- Do\n  this.\n  <!-- if: crds --> <!-- if: uses Manages -->\n- And that.\n";
        let steps = parse(changelog).unwrap().remove(0).steps;
        let texts = Vec::from_iter(steps.iter().map(|step| &step.text));
        assert_eq!(texts, ["Do this.", "And that."]);
        let conditions = [Condition::Crds, Condition::Uses("Manages")];
        assert_eq!(steps[0].conditions, conditions);
        assert_eq!(steps[1].conditions, []);
    }

    #[test]
    fn a_misspelt_condition_is_refused() {
        assert!(parse_condition("webhook").is_err());
    }
}
