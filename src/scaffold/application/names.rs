//! What each name of the input becomes in an instance.

use std::collections::{HashMap, HashSet};

use opgen_common::stored::MANAGED_BY;

use super::{
    child::{Child, NameForm, Piece},
    manifest::Manifest,
};
use crate::formats::json::{list, text};

pub const INSTANCE_LABEL: &str = "app.kubernetes.io/instance";

pub struct Names {
    /// The namespace that stands for the instance's.
    pub home: String,
    /// The Helm release, if an instance's name can take its place at the start of a name.
    pub release: Option<String>,
    /// Whether names in the instance's namespace stay as they are.
    pub are_kept: bool,
    objects: HashMap<String, Vec<Named>>,
    /// By their names in the input, the Secrets whose names are fields.
    secrets: HashMap<String, usize>,
}

struct Named {
    kind: String,
    plural: String,
    is_outside: bool,
    is_custom: bool,
    ports: Vec<i64>,
}

/// The Helm release that the input was rendered or installed as.
pub fn release_of(manifests: &[Manifest]) -> Option<String> {
    let mut counts: HashMap<&str, usize> = HashMap::new();
    for manifest in manifests {
        let labels = manifest.at("/metadata/labels");
        let chart = labels["helm.sh/chart"]
            .as_str()
            .or(labels["chart"].as_str());
        let before_chart = chart.and_then(|chart| {
            let mut ends = chart.match_indices('-').map(|(at, _)| at);
            let end = ends.find(|at| {
                chart[at + 1..]
                    .trim_start_matches('v')
                    .starts_with(|character: char| character.is_ascii_digit())
            })?;
            Some(manifest.name.split_once(&format!("-{}", &chart[..end]))?.0)
        });
        let is_helm = chart.is_some() || labels[MANAGED_BY] == "Helm";
        let labelled = labels[INSTANCE_LABEL]
            .as_str()
            .or(labels["release"].as_str())
            .filter(|_| is_helm);
        let release = manifest
            .annotation("meta.helm.sh/release-name")
            .or(labelled)
            .or(before_chart);
        release
            .into_iter()
            .for_each(|release| *counts.entry(release).or_default() += 1);
    }
    let commonest = counts
        .into_iter()
        .max_by_key(|(name, count)| (*count, *name))?
        .0;
    // It becomes the sample's name.
    let is_label = commonest.chars().all(|character| {
        character.is_ascii_lowercase() || character.is_ascii_digit() || character == '-'
    });
    (is_label && commonest.starts_with(|character: char| character.is_ascii_lowercase()))
        .then(|| commonest.to_owned())
}

impl Names {
    pub fn new(children: &[Child], home: &str, release: Option<String>, are_kept: bool) -> Self {
        let mut objects: HashMap<String, Vec<Named>> = HashMap::new();
        for child in children {
            let ports = list(child.at("/spec/ports")).iter();
            let ports = ports
                .flat_map(|port| [&port["port"], &port["targetPort"]])
                .filter_map(|port| port.as_i64());
            let named = |kind: &str, plural: &str| Named {
                kind: kind.to_owned(),
                plural: plural.to_owned(),
                is_outside: child.is_outside(),
                is_custom: child.kind.is_custom,
                ports: ports.clone().collect(),
            };
            objects
                .entry(child.name.clone())
                .or_default()
                .push(named(&child.manifest.kind, &child.kind.plural));
            if child.is("cert-manager.io", "Certificate") {
                let secret = text(child.at("/spec/secretName")).to_owned();
                objects
                    .entry(secret)
                    .or_default()
                    .push(named("Secret", "secrets"));
            }
        }
        let release = release.filter(|release| {
            let prefix = format!("{release}-");
            let mut suffixes = objects
                .keys()
                .filter_map(|name| name.strip_prefix(&prefix))
                .peekable();
            !objects.contains_key(release)
                && suffixes.peek().is_some()
                && suffixes.all(|suffix| !objects.contains_key(suffix))
        });
        Self {
            home: home.to_owned(),
            release,
            are_kept,
            objects,
            secrets: HashMap::new(),
        }
    }

    pub fn name_secret_by(&mut self, name: &str, field: usize) {
        self.secrets.insert(name.to_owned(), field);
    }

    /// What follows the instance's name.
    pub fn suffix<'a>(&self, name: &'a str) -> &'a str {
        self.without_release(name).unwrap_or(name)
    }

    pub fn without_release<'a>(&self, name: &'a str) -> Option<&'a str> {
        name.strip_prefix(self.release.as_deref()?)?
            .strip_prefix('-')
            .filter(|rest| !rest.is_empty())
    }

    fn called(&self, name: &str) -> &[Named] {
        self.objects.get(name).map_or(&[], Vec::as_slice)
    }

    pub fn has(&self, kind: &str, name: &str) -> bool {
        self.called(name).iter().any(|object| object.kind == kind)
            || (kind == "Secret" && self.secrets.contains_key(name))
    }

    /// The kinds of the objects of that name.
    pub fn kinds_of(&self, name: &str) -> HashSet<&str> {
        let secret = self.secrets.contains_key(name).then_some("Secret");
        self.called(name)
            .iter()
            .map(|object| object.kind.as_str())
            .chain(secret)
            .collect()
    }

    pub fn kind_serving(&self, plural: &str, name: &str) -> Option<&str> {
        let found = self
            .called(name)
            .iter()
            .find(|object| object.plural == plural || plural == "*");
        found
            .map(|object| object.kind.as_str())
            .or((plural == "secrets").then_some("Secret"))
    }

    pub fn has_port(&self, service: &str, port: i64) -> bool {
        self.called(service).iter().any(|object| {
            object.kind == "Service" && (object.ports.is_empty() || object.ports.contains(&port))
        })
    }

    pub fn is_outside(&self, kind: &str, name: &str) -> bool {
        self.called(name)
            .iter()
            .any(|object| object.kind == kind && object.is_outside)
    }

    /// Whether a chart made it by adding to the name of an object, as for a Lease or a Secret that its pods create.
    pub fn is_derived(&self, name: &str) -> bool {
        let mut stems = name
            .match_indices('-')
            .map(|(end, _)| &name[..end])
            .chain([name]);
        name.len() <= 253
            && self.without_release(name).is_some()
            && stems.any(|stem| self.objects.contains_key(stem))
    }

    /// Whether it starts with the name of a custom object, whose operator may well name things after that.
    pub fn may_be_derived(&self, name: &str) -> bool {
        let mut stems = name
            .match_indices('-')
            .map(|(end, _)| &name[..end])
            .chain([name]);
        name.len() <= 253
            && stems.any(|stem| self.called(stem).iter().any(|object| object.is_custom))
    }

    /// What a reference to that object becomes, if it is one of the instance's.
    pub fn of(&self, kind: &str, name: &str) -> Option<Piece> {
        match self.secrets.get(name).filter(|_| kind == "Secret") {
            Some(field) => Some(Piece::SecretName(*field)),
            None if self.has(kind, name) => Some(self.own(name, self.is_outside(kind, name))),
            None => None,
        }
    }

    /// Objects of one name keep sharing one, whatever their kinds.
    pub fn own(&self, name: &str, is_outside: bool) -> Piece {
        let form = match self.has("StatefulSet", name) || self.has("CronJob", name) {
            _ if is_outside => NameForm::Cluster,
            _ if self.are_kept => return Piece::Literal(name.to_owned()),
            true => NameForm::Workload,
            false => NameForm::Plain,
        };
        Piece::Name(form, self.suffix(name).to_owned())
    }
}
