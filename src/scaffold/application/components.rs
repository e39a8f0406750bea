//! Groups the children by workload, and finds short words for them.

use std::collections::{HashMap, HashSet};

use super::{child::Child, names::Names};

/// More children than this get a module for each workload.
const IN_ONE_MODULE: usize = 8;

pub struct Components {
    release: Option<String>,
    /// What the names of all workloads start with, such as the chart's name.
    common: String,
    /// Their names, less the release.
    workloads: HashSet<String>,
    /// The workload of each value of the labels that name a component.
    by_label: HashMap<String, String>,
    is_split: bool,
}

impl Components {
    pub fn new(children: &[Child], names: &Names) -> Self {
        let workloads = Vec::from_iter(
            children
                .iter()
                .filter(|child| child.pod_template().is_some()),
        );
        let suffixes = Vec::from_iter(
            workloads
                .iter()
                .map(|workload| names.suffix(&workload.name)),
        );
        let first = suffixes.first().copied().unwrap_or_default();
        let mut starts = first
            .match_indices('-')
            .map(|(end, _)| &first[..end])
            .chain([first]);
        let common = starts.rfind(|start| {
            suffixes
                .iter()
                .all(|suffix| rest_of(suffix, start).is_some())
        });
        let labelled = workloads.iter().rev().filter_map(|workload| {
            Some((label_of(workload)?, names.suffix(&workload.name).to_owned()))
        });
        Self {
            release: names.release.clone(),
            common: common.unwrap_or_default().to_owned(),
            workloads: suffixes.iter().map(|suffix| (*suffix).to_owned()).collect(),
            by_label: labelled.collect(),
            is_split: children.len() > IN_ONE_MODULE && suffixes.len() > 1,
        }
    }

    fn suffix<'a>(&self, name: &'a str) -> &'a str {
        self.release
            .as_ref()
            .and_then(|release| rest_of(name, release))
            .unwrap_or(name)
    }

    /// What tells a name from the others. It may be empty.
    pub fn stem<'a>(&self, suffix: &'a str) -> &'a str {
        rest_of(suffix, &self.common).unwrap_or(suffix)
    }

    /// What the names of a workload's fields start with.
    pub fn word_for(&self, workload: &Child) -> String {
        match self.stem(self.suffix(&workload.name)) {
            "" if self.workloads.len() > 1 => self.common.clone(),
            stem => stem.to_owned(),
        }
    }

    pub fn display_name(&self, child: &Child) -> String {
        format!("`{}`", self.suffix(&child.name).escape_debug())
    }

    /// The words for its module, and those for its function before the kind.
    pub fn place_of(&self, child: &Child) -> (String, String) {
        let name = self.suffix(&child.name);
        if !self.is_split {
            return ("children".to_owned(), self.stem(name).to_owned());
        }
        let mut starts = name
            .match_indices('-')
            .map(|(end, _)| &name[..end])
            .chain([name]);
        let by_name = starts.rfind(|start| self.workloads.contains(*start));
        let by_label = label_of(child)
            .and_then(|label| self.by_label.get(&label))
            .map(String::as_str);
        let Some(workload) = by_name.or(by_label) else {
            return ("shared".to_owned(), self.stem(name).to_owned());
        };
        let module = Some(self.stem(workload))
            .filter(|stem| !stem.is_empty())
            .unwrap_or(workload);
        (
            module.to_owned(),
            rest_of(name, workload)
                .unwrap_or(self.stem(name))
                .to_owned(),
        )
    }
}

/// What comes after the whole words of `start`.
fn rest_of<'a>(name: &'a str, start: &str) -> Option<&'a str> {
    let rest = name.strip_prefix(start).filter(|_| !start.is_empty())?;
    rest.strip_prefix('-').or(rest.is_empty().then_some(rest))
}

fn label_of(child: &Child) -> Option<String> {
    let labels = child.at("/metadata/labels");
    let parts = [
        "app.kubernetes.io/name",
        "app",
        "app.kubernetes.io/component",
        "component",
    ]
    .map(|key| labels[key].as_str());
    parts
        .iter()
        .any(Option::is_some)
        .then(|| format!("{parts:?}"))
}
