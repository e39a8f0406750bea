//! The chart and the kustomize base, as far as they can be judged without pods.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::{
    CLUSTER,
    support::{
        local::Program::{Helm3, Helm4},
        operators::*,
        *,
    },
};

fn rendered(project: &Project, arguments: &str) -> Vec<Value> {
    yaml_documents(
        &project
            .helm(Helm4, &format!("template {arguments}"))
            .ok()
            .stdout,
    )
}

fn of_kind<'a>(objects: &'a [Value], kind: &str) -> Vec<&'a Value> {
    objects.iter().filter(|it| it["kind"] == kind).collect()
}

fn identity(object: &Value) -> String {
    let metadata = &object["metadata"];
    format!(
        "{} {} {}",
        object["kind"], metadata["namespace"], metadata["name"]
    )
}

#[test]
fn both_helms_lint_and_render_with_and_without_an_api() {
    for project in [&MYAPP.project, &Project::init("no-api", "")] {
        for helm in [Helm3, Helm4] {
            project.helm(helm, "lint --strict CHART").ok();
            project.helm(helm, "template CHART").ok();
            project
                .helm(helm, "template CHART --set singleNamespce=true")
                .failed(&["singleNamespce"]);
        }
    }
    Project::init("no-api", "")
        .make("install uninstall build-installer")
        .ok();
}

#[test]
fn chart_and_kustomize_give_the_same_objects() {
    /// Removes what tells one release from another, and how the two name the pod's namespace.
    fn comparable(objects: Vec<Value>) -> BTreeMap<String, Value> {
        let objects = objects.into_iter().filter(|it| it["kind"] != "Namespace");
        let cleaned = objects.map(|mut object| {
            object["metadata"]
                .as_object_mut()
                .unwrap()
                .retain(|key, _| key.starts_with("name"));
            // kustomize does not know that these are cluster-scoped, and the server ignores their namespace.
            if object["kind"]
                .to_string()
                .contains("ValidatingAdmissionPolicy")
            {
                object["metadata"]
                    .as_object_mut()
                    .unwrap()
                    .remove("namespace");
            }
            let text = object
                .to_string()
                .replace("\"app.kubernetes.io/instance\":\"same\",", "");
            // kustomize gets each name as an argument of its own, and that of the Secret too.
            let text = text.replace(r#","--webhook-secret","same-webhook-cert""#, "");
            let text = text.replace(r#"","same-webhook""#, r#"=same-webhook""#);
            let own = r#""valueFrom":{"fieldRef":{"fieldPath":"metadata.namespace"}}"#;
            (
                identity(&object),
                text.replace(own, r#""value":"same-system""#)
                    .parse()
                    .unwrap(),
            )
        });
        cleaned.collect()
    }
    for flags in ["", "--namespaced"] {
        let project = Project::init("same", &format!("--kind MyApp {flags}"));
        project
            .opgen("create api --kind Zone --namespaced=false --template blank")
            .ok();
        for command in [
            "api --version v2",
            "webhook --defaulting --programmatic-validation --conversion --spoke v1",
        ] {
            project
                .opgen(&format!("create {command} --kind MyApp"))
                .ok();
        }
        project.opgen("create webhook --kind Pod --defaulting").ok();
        let tracked = project.files();
        project
            .make("build-installer OPGEN=not-installed IMG=localhost:5000/same:7")
            .ok();
        assert!(project.files() == tracked);
        let plain = comparable(yaml_documents(&project.read("dist/install.yaml")));
        let chart =
            "same CHART -n same-system --set image.repository=localhost:5000/same,image.tag=7";
        let chart = comparable(rendered(&project, chart));
        assert_eq!(Vec::from_iter(plain.keys()), Vec::from_iter(chart.keys()));
        plain
            .iter()
            .for_each(|(name, object)| assert_eq!(object, &chart[name]));
    }
}

#[test]
fn one_setting_scopes_the_watches_and_the_roles() {
    let project = Project::init("scoped", "--kind MyApp");
    project
        .opgen("create api --kind Zone --namespaced=false --template blank")
        .ok();
    for (setting, watched) in [
        ("singleNamespace=true", "home"),
        ("watchNamespaces={b,a,b}", "a,b"),
    ] {
        let objects = rendered(&project, &format!("r CHART -n home --set {setting}"));
        let container =
            &of_kind(&objects, "Deployment")[0]["spec"]["template"]["spec"]["containers"][0];
        assert_eq!(
            container["env"],
            json!([{"name": "WATCH_NAMESPACE", "value": watched}])
        );
        let managers = |kind| {
            let mut roles = of_kind(&objects, kind);
            roles.retain(|it| identity(it).contains("-manager-role"));
            roles
        };
        for kind in ["Role", "RoleBinding"] {
            let namespaces: Vec<_> = managers(kind)
                .iter()
                .flat_map(|it| it["metadata"]["namespace"].as_str())
                .collect();
            assert_eq!(namespaces.join(","), watched);
        }
        let cluster_wide = items(&managers("ClusterRole")[0]["rules"]).iter();
        let resources: Vec<_> = cluster_wide.map(|it| &it["resources"][0]).collect();
        assert_eq!(resources, ["zones", "zones/status", "events"]);
    }
}

#[test]
fn every_value_has_an_effect_that_the_server_accepts() {
    fn leaves(path: String, value: &Value, found: &mut Vec<String>) {
        match value.as_object().filter(|it| !it.is_empty()) {
            Some(fields)
                if path.matches('/').count() < 3
                    && !path.ends_with("Context")
                    && path != "/resources" =>
            {
                fields
                    .iter()
                    .for_each(|(name, it)| leaves(format!("{path}/{name}"), it, found));
            }
            _ => found.push(path),
        }
    }
    let space = CLUSTER.new_space();
    let project = Project::init("valued", "--group valued --kind MyApp").on(&space.kubectl);
    project
        .opgen("create webhook --kind MyApp --defaulting")
        .ok();
    let defaults = yaml_documents(&project.read("charts/valued/values.yaml")).remove(0);
    let changed =
        std::fs::read_to_string(repository().join("tests/fixtures/changed-values.yaml")).unwrap();
    let changed = yaml_documents(&changed).remove(0);
    for kind in ["service-monitors", "prometheus-rules"] {
        let crd = fixture(&format!("stand-ins/{kind}.yaml"));
        space.kubectl.install_crds(&crd).unwrap();
    }

    let render = |values: &Value| {
        project.write("values.json", &values.to_string());
        rendered(
            &project,
            &format!("r CHART -n {} -f values.json", space.name),
        )
    };
    let mut base = defaults.clone();
    base["serviceAccount"]["name"] = "base".into();
    base["extraVolumes"] = json!([{"name": "scratch", "secret": {"secretName": "base"}}]);
    let mut paths = Vec::new();
    leaves(String::new(), &defaults, &mut paths);
    for path in paths {
        let mut values = base.clone();
        let parent = path.rsplit_once('/').unwrap().0;
        if let Some(enabled) = values
            .pointer_mut(&format!("{parent}/enabled"))
            .filter(|_| !path.ends_with("/enabled"))
        {
            *enabled = true.into();
        }
        if path == "/webhooks/issuerRef" {
            values["webhooks"]["certificates"] = "certManager".into();
        }
        let before = render(&values);
        *values.pointer_mut(&path).unwrap() = changed.pointer(&path).expect(&path).clone();
        let mut objects = render(&values);
        assert!(objects != before, "{path} has no effect");

        objects.retain(|it| !before.contains(it));
        // The webhook tests check these against their CRDs.
        objects.retain(|it| it["apiVersion"] != "cert-manager.io/v1");
        installed::keep_served(&space, &mut objects);
        if !objects.is_empty() {
            let list = json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string();
            let dry_run = ["create", "--dry-run=server", "--validate=strict", "-f", "-"];
            space.kubectl.pipe(&dry_run, &list).expect(&path);
        }
    }
}

#[test]
fn names_stay_valid_and_distinct() {
    let name = "p".repeat(53);
    let project = Project::init(&name, "--group long --kind MyApp");
    project
        .opgen("create webhook --kind MyApp --defaulting")
        .ok();
    let namespaces = ["m", "n"].map(|it| it.repeat(63));
    let releases = [
        "r".repeat(53),
        format!("{}s", "r".repeat(52)),
        name,
        "9.a".into(),
        "9-a".into(),
    ];
    let mut seen = BTreeSet::new();
    for namespace in &namespaces {
        let space = CLUSTER.space(namespace);
        space.run(&format!("create namespace {namespace}"));
        for release in &releases {
            let optional =
                "crds.enabled=false,metrics.dashboard.enabled=true,networkPolicy.enabled=true";
            let mut objects = rendered(
                &project,
                &format!("{release} CHART -n {namespace} --set {optional}"),
            );
            objects
                .iter()
                .for_each(|it| assert!(seen.insert(identity(it)), "{}", identity(it)));
            installed::keep_served(&space, &mut objects);
            let list = json!({"apiVersion": "v1", "kind": "List", "items": objects});
            space.pipe("create --dry-run=server -f -", &list.to_string());
        }
    }
}

#[test]
fn the_authors_values_and_templates_survive_and_old_values_still_render() {
    let project = Project::init("owned", "--kind MyApp");
    let current = rendered(&project, "r CHART");
    let kept = yaml_documents(&project.read("charts/owned/values.yaml")).remove(0);
    let old = json!({"resources": kept["resources"]});
    project.write("charts/owned/values.yaml", &old.to_string());
    assert_eq!(rendered(&project, "r CHART"), current);

    let own = [
        ("charts/owned/values.yaml", "greeting: hello\n"),
        (
            "charts/owned/values.extra.schema.json",
            r#"{"properties": {"greeting": {"type": "string"}}}"#,
        ),
        (
            "charts/owned/templates/own.yaml",
            "kind: ConfigMap\ndata: {say: {{ .Values.greeting }}}\n",
        ),
    ];
    own.iter()
        .for_each(|(path, text)| project.write(path, text));
    project.opgen("gen").ok();
    project.opgen("create api --kind Other").ok();
    own.iter()
        .for_each(|(path, text)| assert_eq!(project.read(path), *text));
    let objects = rendered(&project, "r CHART");
    assert_eq!(of_kind(&objects, "ConfigMap")[0]["data"]["say"], "hello");
    assert_has(
        of_kind(&objects, "Deployment")[0].to_string(),
        &["readOnlyRootFilesystem"],
    );
}

#[test]
fn awkward_text_reaches_the_server_as_written() {
    let project =
        Project::init("awkward", "--group awkward --kind Note --template blank").on(&CLUSTER.admin);
    let words = [
        "on",
        "off",
        "yes",
        "no",
        "y",
        "1e3",
        "1_000",
        "0o7",
        "null",
        "~",
        "2020-01-01",
        "1:30",
        "=",
        "<<",
    ];
    let text = "{{ .Shard }} <no value>\n---\nspec:\n  é: \"x\" \\ # a very long line, which goes on and on, far past the column at which lines are folded  twice";
    let variants: String = words
        .iter()
        .enumerate()
        .map(|(n, it)| format!("#[serde(rename = {it:?})] V{n},"))
        .collect();
    let types = "src/api/awkward/v1/note.rs";
    project.replace(types, "pub message: Option<String>,", &format!(
        "pub y: Word, #[schemars(description = {text:?})] #[serde(default = \"text\")] pub text: String,"
    ));
    let added = format!(
        "#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)] pub enum Word {{ {variants} }} fn text() -> String {{ {text:?}.into() }}"
    );
    project.write(types, &(project.read(types) + &added));
    project.replace(
        "config/samples/awkward_v1_note.yaml",
        "message: Hello",
        "\"y\": \"on\"",
    );
    project.opgen("gen").ok();

    let space = CLUSTER.new_space();
    let check = || {
        let crd = space.get("crd/notes.awkward.example.com");
        let spec = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"];
        assert_eq!(spec["y"]["enum"], json!(words));
        assert_eq!(
            [&spec["text"]["description"], &spec["text"]["default"]],
            [text, text]
        );
    };
    project.make("install").ok();
    check();
    until(|| space.attempt("get notes", "").err(), Option::is_none);
    project.make("uninstall").ok();
    project
        .helm(Helm4, &format!("install awkward CHART -n {}", space.name))
        .ok();
    check();
}

#[test]
fn crds_upgrade_with_their_owner_and_outlive_it() {
    for (helm, name) in [(Helm3, "three"), (Helm4, "four")] {
        let project =
            Project::init(name, &format!("--group {name} --kind MyApp")).on(&CLUSTER.admin);
        let [first, second] = [(); 2].map(|()| CLUSTER.new_space());
        let install = |space: &Space, more: &str| {
            let command = format!(
                "upgrade --install op CHART -n {} --set singleNamespace=true {more}",
                space.name
            );
            project.helm(helm, &command).ok().stdout
        };
        let crd = format!("crd/myapps.{name}.example.com");
        let file = format!("charts/{name}/files/crds/{name}.example.com_myapps.yaml");
        let stored = || first.get(&crd).to_string();
        install(&first, "");
        install(&second, "");
        first.run(&format!("wait --for=condition=Established {crd}"));
        first.apply(&custom(name, "MyApp", "kept", json!({})));

        project.replace(&file, "The desired state", "Second edition");
        let notes = install(&second, "");
        assert_lacks(stored(), &["Second edition"]);
        install(&first, "");
        assert_has(stored(), &["Second edition"]);

        project
            .helm(helm, &format!("uninstall op -n {}", first.name))
            .ok();
        let commands = notes
            .lines()
            .filter_map(|it| it.trim().strip_prefix("kubectl "));
        commands
            .filter(|it| it.contains("--overwrite"))
            .for_each(|it| drop(second.run(it)));
        project.replace(&file, "Second edition", "Third edition");
        install(&second, "");
        assert_has(stored(), &["Third edition"]);
        assert_eq!(first.names(&format!("myapps.{name}.example.com")), ["kept"]);

        install(&second, "--set crds.keep=false");
        project
            .helm(helm, &format!("uninstall op -n {}", second.name))
            .ok();
        first.wait_gone(&crd);
    }
}

#[test]
fn an_installer_with_the_documented_role_can_install() {
    let space = CLUSTER.new_space();
    let installer = Account::powerless(&MYAPP, &space);
    let blocks = doc_blocks("docs/installing.md", "yaml");
    let role = blocks
        .iter()
        .find(|it| it.contains("name: operator-installer"))
        .unwrap();
    space.pipe("apply -f -", role);
    space.run(&format!(
        "create rolebinding installer --role=operator-installer --serviceaccount=default:{}",
        installer.name
    ));

    let project = Project::init("confined", "--kind MyApp").on(&installer.kubectl);
    let optional = "podDisruptionBudget.enabled=true,networkPolicy.enabled=true,metrics.dashboard.enabled=true";
    for helm in [Helm3, Helm4] {
        let install = format!(
            "upgrade --install op CHART -n {} --set {optional}",
            space.name
        );
        project
            .helm(helm, &format!("{install} --dry-run=server"))
            .failed(&["forbidden"]);
        for replicas in [1, 2] {
            project
                .helm(
                    helm,
                    &format!("{install},clusterResources.enabled=false,replicaCount={replicas}"),
                )
                .ok();
        }
        assert_has(
            space
                .get("deployment/op-confined-controller-manager")
                .to_string(),
            &["--metrics-secure=false", "WATCH_NAMESPACE"],
        );
        project
            .helm(helm, &format!("uninstall op -n {}", space.name))
            .ok();
    }
}

#[test]
fn a_very_large_crd_installs() {
    // Seeded prose, which compresses as real descriptions do: Helm's limit is on the compressed size.
    let mut random = fastrand::Rng::with_seed(1);
    let mut word = || String::from_iter((0..random.usize(2..9)).map(|_| random.lowercase()));
    let words = Vec::from_iter((0..300).map(|_| word()));
    let mut field = || {
        let prose = Vec::from_iter((0..20).map(|_| &*words[random.usize(..words.len())]));
        json!({"type": "string", "description": prose.join(" ")})
    };
    let object = |count, field: &mut dyn FnMut() -> Value| {
        let fields = Value::from_iter((0..count).map(|n| (format!("field{n}"), field())));
        json!({"type": "object", "properties": fields})
    };
    let spec = object(16, &mut || object(15, &mut || object(20, &mut field)));
    let crd = json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "hulks.huge.example.org"},
        "spec": {
            "group": "huge.example.org",
            "scope": "Namespaced",
            "names": {"kind": "Hulk", "plural": "hulks"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": {
                "openAPIV3Schema": {"type": "object", "properties": {"spec": spec}},
            }}],
        },
    });
    charts::assert_a_large_crd_installs(&CLUSTER.new_space(), &crd);
}

#[test]
fn undeploy_stops_and_lists_objects_that_finalizers_hold() {
    let project = Project::init("held", "--group held --kind MyApp").on(&CLUSTER.admin);
    project.make("deploy").ok();
    let space = CLUSTER.new_space();
    space.run("wait --for=condition=Established crd/myapps.held.example.com");
    let mut held = custom("held", "MyApp", "stubborn", json!({}));
    held["metadata"]["finalizers"] = json!(["example.com/never"]);
    space.apply(&held);
    project
        .make("undeploy DELETE_TIMEOUT=2s")
        .failed(&["stubborn", "example.com/never"]);
    CLUSTER
        .space("held-system")
        .wait_for("deployment/held-controller-manager");

    space.patch(
        "myapps.held.example.com/stubborn",
        json!({"metadata": {"finalizers": null}}),
    );
    project.make("undeploy").ok();
    project.make("undeploy").ok();
    assert!(space.get("namespace/held-system").is_null());
}
