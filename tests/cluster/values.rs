//! The chart in clusters that are not the usual ones.

use serde_json::{Value, json};

use crate::{
    CLUSTER,
    support::{
        installed::Installed,
        local::Program::{Helm3, Helm4},
        operators::*,
        *,
    },
};

#[test]
fn on_the_hosts_network_every_port_can_be_chosen() {
    let ports = "health.port=19001,metrics.port=19002,webhooks.port=19003";
    let template =
        format!("template r CHART --set hostNetwork=true,networkPolicy.enabled=true,{ports}");
    let objects = yaml_documents(&HOOKS.project.helm(Helm4, &template).ok().stdout);
    let text = |kind: &str| {
        objects
            .iter()
            .find(|it| it["kind"] == kind)
            .unwrap()
            .to_string()
    };
    for kind in ["Deployment", "NetworkPolicy"] {
        assert_has(text(kind), &["19001", "19002", "19003"]);
        assert_lacks(text(kind), &["8081", "8443", "9443"]);
    }
    let expected = [
        "\"hostNetwork\":true",
        "--health-probe-bind-address=:19001",
        "\"maxSurge\":0",
    ];
    assert_has(text("Deployment"), &expected);
}

#[test]
fn extra_arguments_and_variables_win_and_the_monitors_token_reads_metrics() {
    let space = CLUSTER.new_space();
    let values = "crds.enabled=false,singleNamespace=true,metrics.serviceMonitor.enabled=true,\
                  extraArgs={--log-format=json},extraEnv[0].name=WATCH_NAMESPACE,extraEnv[0].value=";
    let template = format!("template r CHART -n {0} --set {values}{0}", space.name);
    let mut objects = yaml_documents(&MYAPP.project.helm(Helm4, &template).ok().stdout);
    let monitor = objects
        .extract_if(.., |it| it["kind"] == "ServiceMonitor")
        .next()
        .unwrap();
    let manifests = Vec::from_iter(objects.iter().map(Value::to_string)).join("\n---\n");
    let operator = Installed::apply(&CLUSTER, &manifests).run(&MYAPP, "--metrics-secure=true");
    assert!(operator.log().starts_with('{'), "{}", operator.log());

    assert_lacks(monitor.to_string(), &["File"]);
    let [name, key] = ["name", "key"].map(|it| {
        monitor["spec"]["endpoints"][0]["authorization"]["credentials"][it]
            .as_str()
            .unwrap()
    });
    let secret = space.wait(&format!("secret/{name}"), |it| it["data"][key].is_string());
    let token: k8s_openapi::ByteString =
        serde_json::from_value(secret["data"][key].clone()).unwrap();
    let header = format!(
        "Authorization: Bearer {}",
        String::from_utf8(token.0).unwrap()
    );
    let (status, scraped) = http(
        &format!("https://127.0.0.1:{}/metrics", operator.metrics),
        &["--header", &header],
    );
    assert_eq!(status, 200, "{scraped}");
    assert_has(
        scraped,
        &[
            "\nworkqueue_unfinished_work_seconds{",
            "\nopgen_longest_unready_seconds{",
        ],
    );
}

#[test]
fn an_upgrade_keeps_the_terms_that_another_manager_added_to_a_selector() {
    for (helm, name) in [(Helm3, "selected3"), (Helm4, "selected4")] {
        let space = CLUSTER.new_space();
        let project =
            Project::init(name, &format!("--group {name} --kind Selected")).on(&space.kubectl);
        project
            .opgen("create webhook --kind Selected --defaulting")
            .ok();
        let upgrade = |more: &str| {
            let values = format!("--set crds.enabled=false,singleNamespace=true{more}");
            project
                .helm(
                    helm,
                    &format!("upgrade --install r CHART -n {} {values}", space.name),
                )
                .ok();
        };
        let selector = "/webhooks/0/namespaceSelector/matchExpressions";
        let live = || {
            space
                .list(&format!(
                    "mutatingwebhookconfigurations -l opgen/operator={name}"
                ))
                .remove(0)
        };
        upgrade("");
        let theirs = json!({"key": "control-plane", "operator": "NotIn", "values": ["true"]});
        space.patch(
            &format!(
                "mutatingwebhookconfiguration/{} --field-manager=enforcer",
                live()["metadata"]["name"].as_str().unwrap()
            ),
            json!([{"op": "add", "path": format!("{selector}/0"), "value": theirs}]),
        );
        let edited = live();
        upgrade(",replicaCount=0");
        assert_eq!(live().pointer(selector), edited.pointer(selector));

        upgrade(if helm == Helm4 {
            ",watchNamespaces={default} --force-conflicts"
        } else {
            ",watchNamespaces={default}"
        });
        let ours =
            json!({"key": "kubernetes.io/metadata.name", "operator": "In", "values": ["default"]});
        assert_eq!(live().pointer(selector), Some(&json!([theirs, ours])));
    }
}

#[test]
fn the_notes_warn_of_finalizers_and_their_command_frees_an_object() {
    let space = CLUSTER.new_space();
    let notes = |built: &Built| {
        let mut helm = built.project.command(Helm4.path().unwrap());
        helm.env("KUBECONFIG", space.kubectl.kubeconfig());
        helm.args([
            "install",
            "r",
            &format!("charts/{}", built.project.name),
            "--dry-run=client",
        ]);
        let printed = Outcome::of(helm.args(["--set", "crds.enabled=false"]))
            .ok()
            .stdout;
        printed.split_once("\nNOTES:").unwrap().1.to_owned()
    };
    assert_lacks(notes(&MYAPP), &["finalizer"]);
    let notes = notes(&LAB);
    assert_has(
        &notes,
        &["WARNING", "helm uninstall", "gadgets.lab.example.com"],
    );

    let operator = Account::new(&LAB, &space).run("");
    space.apply(&custom("lab", "Gadget", "held", json!({})));
    space.wait("gadget/held", |it| it["metadata"]["finalizers"].is_array());
    drop(operator);
    space.run("delete gadget/held --wait=false");
    let command = notes
        .lines()
        .find_map(|it| it.trim().strip_prefix("kubectl patch "))
        .unwrap();
    let flags = command.split_once(" NAME ").unwrap().1.replace('\'', "");
    space.run(&format!("patch gadget/held {flags}"));
    space.wait_gone("gadget/held");
}

#[test]
fn gen_says_when_helm_cannot_store_the_crds_and_both_cures_work() {
    let space = CLUSTER.new_space();
    let project = Project::init("weighty", "").on(&space.kubectl);
    let add = |kind: &str| {
        let flags = "--group weighty --template blank --controller=false";
        project
            .opgen(&format!("create api --kind {kind} {flags}"))
            .ok();
        let field =
            "pub template: Option<k8s_openapi::api::core::v1::PodTemplateSpec>, pub message:";
        project.replace(
            &format!("src/api/weighty/v1/{}.rs", kind.to_lowercase()),
            "pub message:",
            field,
        );
    };
    let is_warned = |flags: &str| {
        project
            .opgen(&format!("gen {flags}"))
            .ok()
            .stderr
            .contains("warning[helm-size]")
    };
    let install = || {
        project.helm(
            Helm4,
            &format!("upgrade --install r CHART -n {}", space.name),
        )
    };

    ["Ton", "Stone"].into_iter().for_each(add);
    assert!(!is_warned(""));
    install().ok();
    ["Pound", "Ounce"].into_iter().for_each(add);
    assert!(is_warned(""));
    install().failed(&["Too long"]);

    assert!(!is_warned("--max-description-length 100"));
    install().ok();
    project.write("charts/weighty/.helmignore", "files/crds/\n");
    assert!(!is_warned(""));
    project.make("install").ok();
    install().ok();
    let uninstall = format!("uninstall r -n {}", space.name);
    project.helm(Helm4, &uninstall).ok();
    project.make("uninstall").ok();
}
