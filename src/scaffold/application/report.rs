//! What became of the input, where that is not simply a child like it.

use std::{collections::BTreeMap, fmt::Display};

use crate::{diagnostic::listed, system::ui};

/// In the order of printing: the notes, and then the warnings.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Topic {
    Fields,
    Namespace,
    Secrets,
    Lifecycle,
    Versions,
    Rewritten,
    Grants,
    Prerequisites,
    LeftOut,
    Unmentioned,
    DuplicateKeys,
    Lacking,
    SecretCopies,
    DifferentDefaults,
    Unique,
    Uncertain,
    NeedsClusterAccess,
    ClusterAccess,
}

#[derive(Default)]
pub struct Report(BTreeMap<Topic, Vec<String>>);

impl Report {
    pub fn add(&mut self, topic: Topic, line: impl Display) {
        self.0.entry(topic).or_default().push(line.to_string());
    }

    pub fn lines(&self, topic: Topic) -> Vec<&str> {
        let mut seen = std::collections::HashSet::new();
        let lines = self.0.get(&topic).into_iter().flatten();
        lines
            .map(String::as_str)
            .filter(|line| seen.insert(*line))
            .collect()
    }

    pub fn print(&self) {
        for topic in self.0.keys() {
            let text = format!("{}:{}", topic.heading(), listed(self.lines(*topic)));
            if *topic >= Topic::DuplicateKeys {
                ui::warning(text)
            } else {
                ui::note(text)
            }
        }
    }
}

impl Topic {
    fn heading(self) -> &'static str {
        match self {
            Self::Fields => "the spec has these fields",
            Self::Namespace => "the instance's namespace takes the place of this one",
            Self::Secrets => "the values of these Secrets are kept out of the code",
            Self::Lifecycle => "these are not simply applied",
            Self::Versions => "Kubernetes no longer serves the versions of these",
            Self::Rewritten => "names inside these texts now follow the instance",
            Self::Grants => {
                "an operator may create a role only if it holds its permissions, so it is granted these"
            }
            Self::Prerequisites => "these are prerequisites, which the operator does not create",
            Self::LeftOut => "these are left out",
            Self::Unmentioned => {
                "these are renamed, and nothing in the input names them; if the application has their \
                 names built in, pass --keep-names, for one instance in each namespace"
            }
            Self::DuplicateKeys => "a key is given twice, and as with kubectl the last one counts",
            Self::Lacking => "the types lack these fields, so they are left out",
            Self::SecretCopies => "the value of a Secret was also in these places",
            Self::DifferentDefaults => {
                "the places of these fields have different values, and now all get the first"
            }
            Self::Unique => {
                "two instances would compete for these; a --field lets each have a value of its own"
            }
            Self::Uncertain => {
                "these texts may name a renamed object, and are left as they are; correct them in the code, \
                 or pass --keep-names, for one instance in each namespace"
            }
            Self::NeedsClusterAccess => {
                "these reach beyond the instance's namespace and are left out; --cluster-access makes them children"
            }
            Self::ClusterAccess => {
                "these children reach beyond the instance's namespace. Whoever can create an instance chooses \
                 the images that run with their power, so allow that to cluster administrators alone"
            }
        }
    }
}
