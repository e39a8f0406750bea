//! From manifests to all that the code of their operator must say.

use super::{
    child::Child,
    cleaning,
    components::Components,
    fields, grants, input,
    kinds::Kinds,
    labels::Labels,
    mentions::Mentions,
    names::{self, Names},
    options::Options,
    references::{self, Referenced},
    report::{Report, Topic},
    secret_copies, secrets, selection,
    spec::Spec,
};
use crate::{
    diagnostic::{Error, Result, listed},
    model::{description::Description, rule::Rule},
    project::Project,
};

pub struct Operator {
    pub children: Vec<Child>,
    pub spec: Spec,
    pub grants: Vec<Rule>,
    pub kinds: Kinds,
    pub names: Names,
    pub labels: Labels,
    pub components: Components,
    /// Those that its pods run as, and that are not its children.
    pub foreign_accounts: Vec<String>,
}

impl Operator {
    /// `group` is the new kind's. CRDs that the children need are imported into `project`.
    pub fn design(
        project: &mut Project,
        description: &mut Description,
        group: &str,
        options: &Options,
        report: &mut Report,
    ) -> Result<Self> {
        let manifests = options.input.manifests(report)?;
        let home = selection::home_of(&manifests);
        let release = names::release_of(&manifests);
        input::refuse_duplicates(&manifests, &home)?;
        let all_values = secrets::values_in(&manifests);
        let is_home_named = manifests
            .iter()
            .any(|manifest| manifest.namespace.as_ref() == Some(&home));
        if home != "default" {
            report.add(Topic::Namespace, home.escape_debug());
        }
        let (crds, manifests) = selection::candidates(manifests, report);
        Kinds::import(project, description, &crds, &manifests)?;
        let mut kinds = Kinds::new(project)?;
        let mut children = Vec::new();
        for mut child in kinds.typed(project, description, manifests, report)? {
            if selection::admit(&mut child, &home, options.cluster_access, report) {
                cleaning::clean(&mut child.manifest);
                children.push(child);
            }
        }
        kinds.fit(&mut children, report)?;
        selection::mark_scaled(&mut children, report);

        let mut names = Names::new(&children, &home, release, options.keep_names);
        let components = Components::new(&children, &names);
        let mut spec = Spec::new(options.fields.iter().map(|field| field.name.as_str()));
        let mut values =
            secrets::take_values(&mut children, &mut names, &components, &mut spec, report)?;
        values.extend(all_values);
        secret_copies::remove(&mut children, &values, report)?;
        if children.is_empty() {
            let topics = [
                Topic::Prerequisites,
                Topic::LeftOut,
                Topic::NeedsClusterAccess,
                Topic::Secrets,
            ];
            let reasons = listed(topics.into_iter().flat_map(|topic| report.lines(topic)));
            let cure = "give the application's workloads too; for a CRD alone use --from-crd, and for ClusterRoles --cluster-access";
            return Err(Error::new(
                format!("no object of the input can be a child:{reasons}"),
                cure,
            ));
        }

        let labels = Labels::new(&children, group, &names);
        let mentions = Mentions {
            names: &names,
            labels: &labels.all,
            is_home_named,
        };
        let mut referenced = Referenced::default();
        for child in &mut children {
            references::complete_subjects(child, &home);
            references::follow(child, &names, &mut referenced, report);
            mentions.follow(child, &mut referenced, report);
            labels.mark(child);
        }
        referenced.report(&children, &names, report);

        fields::lift_asked_for(
            &options.fields,
            &mut children,
            &kinds.catalog,
            &mut spec,
            report,
        )?;
        for child in &mut children {
            fields::lift_usual(child, &components, &mut spec);
            selection::report_unique_values(child, report);
        }
        fields::report(&spec, report);
        let accounts = referenced
            .missing
            .into_iter()
            .filter(|(kind, _)| kind == "ServiceAccount");
        Ok(Self {
            grants: grants::needed(&children, &names, report),
            foreign_accounts: accounts.map(|(_, name)| name).collect(),
            children,
            spec,
            kinds,
            names,
            labels,
            components,
        })
    }
}
