//! What is verified: an operator, with its CRDs, its samples and what its author says of the checks.

use std::path::PathBuf;

use opgen_control_plane::{Fixtures, Manifest};
use serde_json::Value;

use crate::{
    cluster::Resource,
    crd::CrdView,
    diagnostic::{Error, Result},
    formats::json::list,
    manifests,
    model::verify::Settings,
    project::Build,
};

pub struct Target<'a> {
    pub origin: Origin<'a>,
    /// The arguments that the operator is started with.
    pub arguments: Vec<String>,
    /// Its own, and those of its fixtures.
    pub crds: Vec<Value>,
    pub samples: Vec<Manifest>,
    /// What is in the cluster before the operator starts.
    pub fixtures: Fixtures,
    pub settings: Settings,
}

pub enum Origin<'a> {
    /// An opgen project, which says what it reconciles and needs.
    Project(&'a Build),
    /// Any other operator, which shows that only by what it does.
    Program(Program),
}

pub struct Program {
    pub executable: PathBuf,
    /// The folder that it runs in.
    pub folder: PathBuf,
    pub account: Account,
    /// What of its manifests is not installed, and why.
    pub left_out: Vec<String>,
    pub unserved_webhooks: Vec<UnservedWebhook>,
}

/// An admission webhook that is left out. The operator may count on what it does.
pub struct UnservedWebhook {
    pub is_mutating: bool,
    /// Its `rules`, which say what it is asked about.
    pub rules: Value,
}

/// A service account.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Account {
    pub namespace: String,
    pub name: String,
}

impl<'a> Target<'a> {
    pub fn of_project(build: &'a Build, arguments: &[String]) -> Result<Self> {
        let samples = build.samples()?;
        if samples.is_empty() {
            return Err(Error::new(
                "there is no sample to test with",
                "put an object that is not a fixture in config/samples",
            ));
        }
        let fixtures = build.fixtures()?;
        let own = manifests::generated_crds(&build.config, &build.description)?;
        let others = fixtures.iter().filter(|fixture| fixture.is_crd());
        let others = others.map(|crd| crd.object().clone());
        Ok(Self {
            origin: Origin::Project(build),
            arguments: arguments.to_vec(),
            crds: own
                .into_iter()
                .map(|crd| crd.definition)
                .chain(others)
                .collect(),
            samples,
            fixtures,
            settings: build.config.verify.clone(),
        })
    }

    pub fn build(&self) -> Option<&'a Build> {
        match self.origin {
            Origin::Project(build) => Some(build),
            Origin::Program(_) => None,
        }
    }

    pub fn account(&self) -> Account {
        match &self.origin {
            Origin::Project(build) => Account {
                namespace: "default".to_owned(),
                name: build.account(),
            },
            Origin::Program(program) => program.account.clone(),
        }
    }

    pub fn crd_of(&self, group: &str, kind: &str) -> Option<CrdView<'_>> {
        let mut crds = self.crds.iter().map(CrdView::new);
        crds.find(|crd| crd.group() == group && crd.kind() == kind)
    }

    /// Whether a controller of the operator may be for that kind. A project says so. For another operator it
    /// is any kind of its CRDs or, if no sample is of one of those, any kind of its samples.
    pub fn may_reconcile(&self, group: &str, kind: &str) -> bool {
        let mut samples = self.samples.iter();
        match self.origin {
            Origin::Project(build) => {
                let mut controllers = build.description.controllers.iter();
                controllers.any(|controller| controller.group == group && controller.kind == kind)
            }
            _ if samples
                .clone()
                .any(|sample| self.crd_of(sample.group(), sample.kind()).is_some()) =>
            {
                self.crd_of(group, kind).is_some()
            }
            _ => samples.any(|sample| sample.group() == group && sample.kind() == kind),
        }
    }

    /// Returns the webhooks that would be asked about that kind, if they were not left out.
    pub fn unserved_webhooks_for(&self, resource: &Resource) -> Vec<&UnservedWebhook> {
        let Origin::Program(program) = &self.origin else {
            return Vec::new();
        };
        let names = |rule: &Value, field: &str, name: &str| {
            list(&rule[field])
                .iter()
                .any(|listed| listed == name || listed == "*")
        };
        let is_asked = |webhook: &&UnservedWebhook| {
            let mut rules = list(&webhook.rules).iter();
            rules.any(|rule| {
                names(rule, "apiGroups", &resource.group)
                    && names(rule, "resources", &resource.plural)
            })
        };
        program.unserved_webhooks.iter().filter(is_asked).collect()
    }

    /// Whether our runtime gives each reconciled object of that kind a `Ready` condition.
    pub fn promises_ready(&self, group: &str, kind: &str) -> bool {
        let mut crds = self
            .build()
            .into_iter()
            .flat_map(|build| &build.description.crds);
        crds.any(|crd| {
            let status = crd.entry().schema().property("status");
            crd.group() == group && crd.kind() == kind && status.property("conditions").exists()
        })
    }
}

impl Account {
    /// Its name as the API server knows it.
    pub fn user(&self) -> String {
        format!("system:serviceaccount:{}:{}", self.namespace, self.name)
    }
}

impl std::fmt::Display for Account {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{}/{}", self.namespace, self.name)
    }
}

/// Returns the namespace that the manifest is applied in. A cluster-scoped kind ignores it.
pub fn namespace_of(manifest: &Manifest) -> &str {
    match manifest.namespace() {
        "" => "default",
        named => named,
    }
}
