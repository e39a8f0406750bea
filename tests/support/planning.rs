//! The operator's own `plan`, under an account of its own.

use std::process::Command;

use serde_json::{Value, json};

use super::{Account, Outcome, Space, items, operators::Built};

pub struct Planner {
    account: Account,
    built: &'static Built,
    variables: Vec<(&'static str, String)>,
}

impl Planner {
    /// `account` has the operator's role.
    pub fn new(built: &'static Built, account: Account) -> Self {
        let variables = vec![("WATCH_NAMESPACE", account.space.name.clone())];
        Self {
            account,
            built,
            variables,
        }
    }

    /// With the generated role, in `space` only.
    pub fn in_space(built: &'static Built, space: &Space) -> Self {
        Self::new(built, Account::new(built, space))
    }

    pub fn with(mut self, name: &'static str, value: &str) -> Self {
        self.variables.push((name, value.to_owned()));
        self
    }

    /// What whoever applies an edit may do anyway.
    pub fn allow_edits(&self, group: &str, plural: &str) {
        let (space, name) = (&self.account.space, format!("edits-{plural}"));
        let resource = format!("{plural}.{group}");
        let resource = resource.trim_end_matches('.');
        space.run(&format!(
            "create role {name} --verb=get,create,patch --resource={resource}"
        ));
        let account = &self.account.name;
        space.run(&format!(
            "create rolebinding {name} --role={name} --serviceaccount=default:{account}"
        ));
        let question =
            format!("auth can-i create {resource} --as=system:serviceaccount:default:{account}");
        super::until(|| space.attempt(&question, ""), Result::is_ok).unwrap();
    }

    /// `arguments` begin with any flags of the operator's, and have `plan`. `edit` goes to `--filename`.
    pub fn run(&self, arguments: &str, edit: Option<&Value>) -> Outcome {
        let mut command = Command::new(&self.built.executable);
        command
            .env("KUBECONFIG", self.account.kubectl.kubeconfig())
            .env_remove("RUST_LOG");
        command.envs(self.variables.iter().cloned());
        command.args(arguments.split_whitespace());
        command.args(["--namespace", &self.account.space.name]);
        let file = tempfile::NamedTempFile::new().unwrap();
        if let Some(edit) = edit {
            std::fs::write(&file, edit.to_string()).unwrap();
            command.arg("--filename").arg(file.path());
        }
        let outcome = Outcome::of(&mut command);
        self.assert_only_dry_runs();
        outcome
    }

    #[track_caller]
    pub fn plan(&self, arguments: &str, edit: Option<&Value>) -> Plan {
        let outcome = self.run(&format!("plan --output=json {arguments}"), edit);
        let plan = Plan(outcome.stdout.parse().expect(&outcome.stderr));
        let is_empty = plan.changes().is_empty()
            && plan.problems("stopped").len() == items(&plan.0["problems"]).len();
        assert_eq!(outcome.code, Some(i32::from(!is_empty)), "{outcome:?}");
        plan
    }

    fn assert_only_dry_runs(&self) {
        for request in self.account.requests() {
            let (uri, target) = (
                request["requestURI"].as_str().unwrap(),
                &request["objectRef"],
            );
            let is_read = request["verb"] == "get" || request["verb"] == "list";
            assert!(is_read || uri.contains("?dryRun=All"), "{request}");
            let never = ["attach", "exec", "portforward", "proxy", "token"].map(|it| json!(it));
            assert!(!never.contains(&target["subresource"]), "{request}");
            assert!(
                target["resource"] != "leases" && target["resource"] != "events",
                "{request}"
            );
        }
    }
}

#[derive(Debug)]
pub struct Plan(pub Value);

impl Plan {
    pub fn changes(&self) -> &[Value] {
        items(&self.0["changes"])
    }

    /// Each as `action Kind name`, with `restarts` or `destroys` if it does.
    pub fn lines(&self) -> Vec<String> {
        let line = |change: &Value| {
            let words = ["action", "kind", "name"].map(|it| change[it].as_str().unwrap());
            let effects = [("restartsPods", "restarts"), ("destroysData", "destroys")];
            let effects = effects.into_iter().filter(|it| change[it.0] == true);
            Vec::from_iter(words.into_iter().chain(effects.map(|it| it.1))).join(" ")
        };
        self.changes().iter().map(line).collect()
    }

    /// The objects and messages of those of one type.
    pub fn problems(&self, type_: &str) -> Vec<(&str, &str)> {
        let problems = items(&self.0["problems"])
            .iter()
            .filter(|it| it["type"] == type_);
        problems
            .map(|it| {
                (
                    it["object"].as_str().unwrap(),
                    it["message"].as_str().unwrap(),
                )
            })
            .collect()
    }

    /// The paths that change in the object of that kind.
    pub fn paths(&self, kind: &str) -> Vec<&str> {
        let changes = self.changes().iter().filter(|it| it["kind"] == kind);
        let fields = changes.flat_map(|it| items(&it["fields"]));
        fields.map(|it| it["path"].as_str().unwrap()).collect()
    }
}
