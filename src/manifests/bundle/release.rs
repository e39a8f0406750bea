//! What tells one bundle of an operator from the next.

use cargo_metadata::semver::Version;

use crate::{
    diagnostic::{Context, Error, Result},
    model::names::Image,
    project::Project,
};

pub struct Release {
    pub(super) version: Version,
    /// That of the ClusterServiceVersion.
    pub(super) name: String,
    pub(super) image: Image,
    pub(super) channels: Vec<String>,
    pub(super) default_channel: String,
}

impl Release {
    /// `None` is a flag that was not given.
    pub fn new(
        project: &Project,
        version: Option<&str>,
        image: Option<&str>,
        channels: &[String],
        default_channel: Option<&str>,
    ) -> Result<Self> {
        let version = version.map_or_else(
            || version_of_crate(project),
            |version| Ok(version.to_owned()),
        )?;
        let what = format!("{version:?} is not a semantic version");
        let version = Version::parse(version.trim_start_matches('v'));
        let version = version.context_and_cure(what, "try `--version 1.2.3`")?;
        let package = &project.config.name;
        // OLM makes a label of it.
        let name = format!(
            "{package}.v{}",
            version.to_string().to_lowercase().replace('+', "-")
        );
        if name.len() > 63 {
            let cause = format!("the bundle's name, {name}, is longer than 63 characters");
            return Err(Error::new(cause, "shorten the --version"));
        }
        if name.contains("-.") || name.contains(".-") || name.ends_with('-') {
            let cause = format!("the bundle's name, {name}, has a part that starts or ends with -");
            return Err(Error::new(cause, "take that out of the --version"));
        }
        let is_plain =
            |character: char| character.is_ascii_alphanumeric() || "._-".contains(character);
        if let Some(channel) = channels
            .iter()
            .find(|channel| channel.is_empty() || !channel.chars().all(is_plain))
        {
            let cause = format!(
                "{channel:?} is not a valid channel: it may hold only letters, digits and . _ -"
            );
            return Err(Error::new(cause, "try `--channels alpha,stable`"));
        }
        let default_channel = channels
            .iter()
            .find(|channel| default_channel.is_none_or(|name| name == *channel));
        let default_channel = default_channel.ok_or_else(|| {
            Error::new(
                "the default channel is not among the channels",
                "add it to --channels",
            )
        })?;
        let tagged = format!("{package}:{}", version.to_string().replace('+', "-"));
        Ok(Self {
            image: Image::new(image.unwrap_or(&tagged))?,
            channels: channels.to_vec(),
            default_channel: default_channel.clone(),
            version,
            name,
        })
    }
}

fn version_of_crate(project: &Project) -> Result<String> {
    let manifest = project.staged.read("Cargo.toml")?.unwrap_or_default();
    let manifest = manifest
        .parse::<toml_edit::DocumentMut>()
        .unwrap_or_default();
    let version = manifest
        .get("package")
        .and_then(|package| package.get("version")?.as_str());
    let version =
        version.ok_or_else(|| Error::new("Cargo.toml gives no version", "pass --version"))?;
    Ok(version.to_owned())
}
