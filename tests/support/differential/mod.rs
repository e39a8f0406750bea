//! Compares what `plan` and `render` say with what the real operator then does.

mod children;
mod edits;

use std::ops::Range;

pub use edits::{DATABASE_EDITS, MYAPP_EDITS, Subject, WEB_CLUSTER_EDITS};
use fastrand::Rng;
use serde_json::{Value, json};

use self::children::Children;
use super::{
    Account, Cluster, Running, Space, condition, items,
    local::{Fixtures, Kubelet},
    operators::Built,
    planning::{Plan, Planner},
    until, yaml_documents,
};

/// A control plane whose pods run, and an operator on it.
pub struct Trial {
    space: Space,
    subject: &'static Subject,
    built: &'static Built,
    operator: Option<Running>,
    account: Account,
    planner: Planner,
    _kubelet: Kubelet,
    _cluster: Cluster,
}

impl Trial {
    pub fn start(built: &'static Built, subject: &'static Subject) -> Self {
        let cluster = Cluster::start(&[&built.project]);
        let space = cluster.space("default");
        for fixture in Fixtures::read(&built.project.root).unwrap().iter() {
            space.apply(fixture.object());
        }
        cluster.admin.await_crds(&["crd", "--all"]).unwrap();
        space.apply(&json!({
            "apiVersion": "storage.k8s.io/v1",
            "kind": "StorageClass",
            "metadata": {"name": "standard", "annotations": {"storageclass.kubernetes.io/is-default-class": "true"}},
            "provisioner": "kubernetes.io/no-provisioner",
            "allowVolumeExpansion": true,
        }));
        let [account, planning] = [(); 2].map(|()| {
            let account = Account::powerless(built, &space);
            account.grant(None, &["role"], |_| true);
            account
        });
        let planner = Planner::new(built, planning);
        planner.allow_edits(subject.group, subject.plural);
        let mut trial = Self {
            _kubelet: Kubelet::start(&cluster.admin).unwrap(),
            _cluster: cluster,
            operator: None,
            space,
            subject,
            built,
            account,
            planner,
        };
        trial.launch();
        trial
    }

    /// Applies the subject's sample. Its children must be what `opgen render` prints, field for field.
    pub fn compare_render(&self) {
        let (project, sample) = (&self.built.project, self.subject.sample);
        let rendered = project.opgen(&format!("render {sample}")).ok().stdout;
        self.space.pipe("apply -f -", &project.read(sample));
        let real = self.settled();

        // Under the operator's own name, an apply also drops every field that only the operator has set.
        let name = &project.name;
        let apply = format!(
            "apply --server-side --force-conflicts --field-manager={name} --dry-run=server -o json -f -"
        );
        let documents = yaml_documents(&rendered).into_iter();
        let applied = documents.map(|it| self.space.pipe(&apply, &it.to_string()).parse().unwrap());
        let applied = Children::of(applied.collect(), &[]).without_owners();
        assert_eq!(
            applied.objects,
            real.without_owners().without_claims().objects
        );
    }

    /// One edit of the sample for each seed, each on top of the last. Returns all that was planned.
    pub fn compare_plans(&mut self, seeds: Range<u64>) -> Vec<String> {
        let mut object = yaml_documents(&self.built.project.read(self.subject.sample)).remove(0);
        let mut seen = Vec::new();
        for seed in seeds {
            let (mut random, mut edited) = (Rng::with_seed(seed), object.clone());
            while edited == object {
                (self.subject.edit)(&mut random, &mut edited["spec"]);
            }
            eprintln!("seed {seed}: {}", edited["spec"]);
            let plan = self.compare_plan(&edited, &mut random);
            eprintln!("  {:?} {}", plan.lines(), plan.0["problems"]);
            seen.extend(plan.lines());
            seen.extend(
                items(&plan.0["problems"])
                    .iter()
                    .map(|it| it["type"].to_string()),
            );
            match plan.problems("failed").is_empty() {
                true => object = edited,
                false => self.apply(&object),
            }
            self.settled();
            let settled = self.planner.plan(&self.title(&object), None).0;
            assert_eq!([&settled["changes"], &settled["problems"]], [&json!([]); 2]);
        }
        seen
    }

    /// The edit is planned from a file, or else while the operator is down, as for an upgrade.
    fn compare_plan(&mut self, edited: &Value, random: &mut Rng) -> Plan {
        let is_from_file = random.bool();
        if !is_from_file {
            self.operator = None;
            self.apply(edited);
            let services = self.space.names("services -l app.kubernetes.io/managed-by");
            if let Some(service) = random.choice(services).filter(|_| random.u8(..3) == 0) {
                self.space.run(&format!("delete service {service}"));
            }
        }
        let before = self.children();
        let plan = match is_from_file {
            true => self.planner.plan("", Some(edited)),
            false => self.planner.plan(&self.title(edited), None),
        };
        assert_eq!(self.children(), before, "the plan has changed something");
        match is_from_file {
            true => self.apply(edited),
            false => self.launch(),
        }
        children::assert_foretold(&plan, &before, &self.settled());

        for (object, message) in plan.problems("failed") {
            let object = self.space.get(&object.replace(" default/", "/"));
            let [reason, text] =
                ["reason", "message"].map(|it| condition(&object, "Ready")[it].as_str().unwrap());
            assert_eq!(message, format!("{reason}: {text}"));
        }
        plan
    }

    fn launch(&mut self) {
        let operator = self
            .account
            .launch_with("", "", &[("ENABLE_WEBHOOKS", "false")]);
        operator.wait_until_ready();
        self.operator = Some(operator);
    }

    fn apply(&self, object: &Value) {
        self.space.pipe("apply -f -", &object.to_string());
    }

    fn title(&self, object: &Value) -> String {
        format!(
            "{}/{}",
            self.subject.plural,
            object["metadata"]["name"].as_str().unwrap()
        )
    }

    fn children(&self) -> Children {
        let kinds = self.subject.children;
        let mut objects = self
            .space
            .list(&format!("{kinds} -l app.kubernetes.io/managed-by"));
        objects.extend(
            self.space
                .list("persistentvolumeclaims")
                .into_iter()
                .filter(|it| it["metadata"]["labels"]["app.kubernetes.io/managed-by"].is_null()),
        );
        Children::of(objects, &self.space.list("pods"))
    }

    /// Once every owner is ready or stalled, and the operator and the pods have come to rest.
    fn settled(&self) -> Children {
        let is_at_rest = |it: &Value| {
            let ready = condition(it, "Ready");
            it["metadata"]["deletionTimestamp"].is_null()
                && ready["observedGeneration"] == it["metadata"]["generation"]
                && (ready["status"] == "True" || condition(it, "Stalled")["status"] == "True")
        };
        let rest = || {
            until(
                || self.space.list(self.subject.owners),
                |all| all.iter().all(is_at_rest),
            );
            // The stand-in kubelet runs a pod before that, and only a bound claim can grow.
            let is_bound = |claim: &Value| claim["status"]["phase"] == "Bound";
            until(
                || self.space.list("persistentvolumeclaims"),
                |all| all.iter().all(is_bound),
            );
            let before = self.children();
            self.account.settled_writes();
            (
                self.space.list(self.subject.owners).iter().all(is_at_rest),
                before,
                self.children(),
            )
        };
        until(rest, |it| it.0 && it.1 == it.2).2
    }
}
