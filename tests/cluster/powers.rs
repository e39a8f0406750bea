//! An install holds no power that it does not need, and removing one destroys nothing of another's.

use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::support::{
    installed::{Installed, overlaid},
    local::Program::{Helm3, Helm4},
    operators::*,
    *,
};

const CRD: &str = "crd/myapps.apps.example.com";
const CONVERSION: &str = "/spec/conversion/webhook/clientConfig";
const BY_POLICY: &str = "denied request: the operator may";
const LABELS: [&str; 2] = ["opgen/operator", "app.kubernetes.io/name"];
/// The first version that has admission policies.
const WITH_POLICIES: u32 = 30;

/// For installs that leave the others alone. It needs no operator to be built.
static CLUSTER: LazyLock<Cluster> = LazyLock::new(|| Cluster::start(&[]));

/// It is never built, so its webhooks are always down and refuse whatever they are asked about.
static PROJECT: LazyLock<Project> = LazyLock::new(|| {
    let project = Project::init("guard", "--kind MyApp");
    for command in [
        "api --kind MyApp --version v2",
        "webhook --kind MyApp --version v2 --conversion --spoke v1",
        "webhook --group core --kind Pod --defaulting",
        "webhook --group scheduling --kind PriorityClass --programmatic-validation",
    ] {
        project.opgen(&format!("create {command}")).ok();
    }
    project
});

/// One by the chart and one by kustomize, with names that are not the usual ones.
static INSTALLS: LazyLock<[Install; 2]> = LazyLock::new(|| {
    let chart = "template shop CHART -n home --set serviceAccount.name=keeper";
    let overlay = json!({"namePrefix": "prod-", "nameSuffix": "-eu", "namespace": "home"});
    [
        Install::of(&PROJECT.helm(Helm4, chart).ok().stdout),
        Install::of(&overlaid(&PROJECT, overlay)),
    ]
});

struct Install {
    cluster: Cluster,
    installed: Installed,
}

impl Install {
    fn of(manifests: &str) -> Self {
        let cluster = Cluster::start(&[]);
        let installed = Installed::apply(&cluster, manifests);
        // kubectl reads an object before it patches it. And this server, unlike most, lets only those who may
        // delete an object give it an owner, which would hide what the policy says to that.
        let kinds = "mutatingwebhookconfigurations,validatingwebhookconfigurations,crds";
        for command in [
            &format!("clusterrole tester --verb=get,delete --resource={kinds}"),
            "clusterrolebinding tester --clusterrole=tester --group=system:serviceaccounts:home",
        ] {
            installed.home.run(&format!("create {command}"));
        }
        Self { cluster, installed }
    }

    fn operator(&self) -> String {
        let pod = &self.installed.deployment["spec"]["template"]["spec"];
        let account = pod["serviceAccountName"].as_str().unwrap();
        format!("system:serviceaccount:home:{account}")
    }

    fn configuration(&self, sort: &str) -> String {
        let kind = format!("{sort}webhookconfiguration");
        format!("{kind}/{}", self.installed.home.names(&kind)[0])
    }

    /// A dry run of one step of a JSON patch.
    fn patch_as(&self, user: &str, object: &str, step: &Value) -> Result<String, String> {
        let flags = "--dry-run=server --type=json --patch-file=/dev/stdin";
        let arguments = format!("patch {object} --as={user} {flags}");
        (self.installed.home).attempt(&arguments, &json!([step]).to_string())
    }

    #[track_caller]
    fn assert_confined(&self, object: &str, refused: &[Value], allowed: &[Value]) {
        let operator = self.operator();
        // A new policy takes a moment to come into force.
        let attempt = || self.patch_as(&operator, object, &refused[0]).err();
        until(attempt, |refusal| {
            refusal.iter().any(|text| text.contains(BY_POLICY))
        });
        for step in refused {
            let refusal = self.patch_as(&operator, object, step);
            assert_has(refusal.expect_err(&step.to_string()), &[BY_POLICY]);
        }
        for step in allowed {
            self.patch_as(&operator, object, step).unwrap();
        }
    }
}

fn add(path: &str, value: Value) -> Value {
    json!({"op": "add", "path": path, "value": value})
}

fn changes_of_metadata() -> [Value; 4] {
    let owner = json!({"apiVersion": "v1", "kind": "Namespace", "name": "gone", "uid": "gone"});
    let injection = json!({"cert-manager.io/inject-ca-from": "other/certificate"});
    [
        add("/metadata/ownerReferences", json!([owner])),
        add("/metadata/finalizers", json!(["example.com/never"])),
        add("/metadata/labels", json!({"team": "other"})),
        add("/metadata/annotations", injection),
    ]
}

fn bundle() -> Value {
    let made = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    json!(k8s_openapi::ByteString(made.cert.pem().into()))
}

#[test]
fn the_operator_can_change_only_the_bundle_of_its_webhooks() {
    for install in &*INSTALLS {
        for sort in ["mutating", "validating"] {
            let object = install.configuration(sort);
            let mut further = install.installed.home.get(&object)["webhooks"][0].take();
            further["name"] = "further.example.com".into();
            let mut refused = vec![
                add("/webhooks/0/rules/0/resources", json!(["secrets"])),
                add("/webhooks/0/namespaceSelector", json!({})),
                add("/webhooks/0/objectSelector", json!({})),
                add("/webhooks/0/failurePolicy", json!("Ignore")),
                add("/webhooks/0/clientConfig/service/namespace", json!("other")),
                add(
                    "/webhooks/0/clientConfig",
                    json!({"url": "https://localhost/"}),
                ),
                add("/webhooks/-", further),
                json!({"op": "remove", "path": "/webhooks/0"}),
                json!({"op": "remove", "path": "/webhooks"}),
            ];
            refused.extend(changes_of_metadata());
            let allowed = [add("/webhooks/0/clientConfig/caBundle", bundle())];
            install.assert_confined(&object, &refused, &allowed);
        }
    }
}

#[test]
fn the_operator_can_change_only_where_its_crd_is_converted() {
    let service = |field: &str| format!("{CONVERSION}/service/{field}");
    let mut refused = vec![
        add("/spec/versions/0/served", json!(false)),
        add("/spec/names/shortNames", json!(["po"])),
        add("/spec/conversion", json!({"strategy": "None"})),
        add(CONVERSION, json!({"url": "https://localhost/"})),
        add(&service("namespace"), json!("other")),
        add(&service("path"), json!("/other")),
        json!({"op": "remove", "path": "/metadata/annotations"}),
    ];
    refused.extend(changes_of_metadata());
    let injection = "/metadata/annotations/cert-manager.io~1inject-ca-from";
    refused.push(add(injection, json!("other/certificate")));
    let allowed = [
        add(&format!("{CONVERSION}/caBundle"), bundle()),
        add(&service("name"), json!("second-release")),
        add(injection, json!("home/certificate")),
    ];
    for install in &*INSTALLS {
        install.assert_confined(CRD, &refused, &allowed);
    }
}

#[test]
fn the_policies_leave_an_installer_alone_even_if_it_has_the_operators_name() {
    let widening = add("/webhooks/0/rules/0/resources", json!(["secrets"]));
    for install in &*INSTALLS {
        let object = install.configuration("mutating");
        install.assert_confined(&object, std::slice::from_ref(&widening), &[]);
        let installer = install.operator().replace(":home:", ":delivery:");
        install.installed.home.run(&format!(
            "create clusterrolebinding installer --clusterrole=cluster-admin --user={installer}"
        ));
        until(
            || install.patch_as(&installer, &object, &widening),
            Result::is_ok,
        )
        .unwrap();
    }
}

#[test]
fn the_policy_lets_the_operator_take_over_a_conversion_whose_service_has_gone() {
    let template = "template second CHART -n home";
    let install = Install::of(&HOOKS.project.helm(Helm4, template).ok().stdout);
    let home = &install.installed.home;
    let annotation = "/metadata/annotations/cert-manager.io~1inject-ca-from";
    let namespace = format!("{CONVERSION}/service/namespace");
    let orphaned = [
        add(&namespace, json!("gone")),
        add(annotation, json!("gone/first")),
    ];
    home.patch(CRD, json!(orphaned));
    install.assert_confined(CRD, &[add(&namespace, json!("other"))], &[]);

    let _operator = install.installed.run(&HOOKS, "");
    let crd = home.wait(CRD, |crd| crd.pointer(&namespace) == Some(&json!("home")));
    assert_eq!(crd.pointer(annotation), None);
    let create = || {
        home.attempt(
            "create --dry-run=server -f -",
            &myapp("old", json!({})).to_string(),
        )
    };
    until(create, Result::is_ok).unwrap();
}

/// Whether the API server asked a webhook about a new `object`.
fn is_reviewed(space: &Space, object: &Value) -> bool {
    match space.attempt("create --dry-run=server -f -", &object.to_string()) {
        Ok(_) => false,
        Err(refusal) => {
            assert_has(refusal, &["failed calling webhook"]);
            true
        }
    }
}

fn pod(labels: Value) -> Value {
    let spec = json!({"containers": [{"name": "app", "image": "nginx"}]});
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "probe", "labels": labels}, "spec": spec})
}

#[track_caller]
fn assert_the_label_exempts_only_at_home(install: &Install) {
    let (home, tenant) = (&install.installed.home, install.cluster.new_space());
    let system = install.cluster.space("kube-system");
    for space in [home, &tenant, &system] {
        space.wait_for("serviceaccount/default");
    }
    until(
        || is_reviewed(&tenant, &pod(json!({}))),
        |reviewed| *reviewed,
    );
    for label in LABELS {
        assert!(
            is_reviewed(&tenant, &pod(json!({label: "guard"}))),
            "{label}"
        );
    }
    let labelled = pod(json!({"opgen/operator": "guard"}));
    assert!(is_reviewed(home, &pod(json!({}))));
    assert!(!is_reviewed(home, &labelled));
    assert!(!is_reviewed(&system, &labelled) && !is_reviewed(&system, &pod(json!({}))));
    until(|| home.names("pods"), |pods| pods.len() == 1);
}

#[test]
fn the_operators_label_skips_a_webhook_only_in_its_own_namespace() {
    INSTALLS
        .iter()
        .for_each(assert_the_label_exempts_only_at_home);
}

#[test]
fn an_overlay_can_leave_out_the_namespace_as_the_manual_says() {
    let blocks = doc_blocks("docs/installing.md", "yaml");
    let overlay = blocks.iter().find(|block| block.contains("local-config"));
    let manifests = overlaid(&PROJECT, yaml_documents(overlay.unwrap()).remove(0));
    let objects = yaml_documents(&manifests);
    assert!(objects.iter().all(|object| object["kind"] != "Namespace"));
    assert_the_label_exempts_only_at_home(&Install::of(&manifests));
}

#[test]
fn the_operators_label_does_not_exempt_a_cluster_scoped_object() {
    let class = json!({
        "apiVersion": "scheduling.k8s.io/v1",
        "kind": "PriorityClass",
        "metadata": {"name": "probe", "labels": {"opgen/operator": "guard"}},
        "value": 1,
    });
    for install in &*INSTALLS {
        until(
            || is_reviewed(&install.installed.home, &class),
            |reviewed| *reviewed,
        );
    }
}

#[test]
fn the_operators_name_skips_the_review_of_a_scale_only_in_its_own_namespace() {
    let project = Project::init("scaled", "");
    let create = "create webhook --group apps --kind Deployment --programmatic-validation";
    project.opgen(create).ok();
    let cluster = Cluster::start(&[]);
    let (tenant, workload) = (cluster.new_space(), "scaled-controller-manager");
    tenant.run(&format!(
        "create deployment {workload} --image=nginx --replicas=0"
    ));
    let manifests = overlaid(&project, json!({"namespace": "home"}));
    let home = Installed::apply(&cluster, &manifests).home;
    let scale = format!("scale deployment/{workload} --replicas=0");
    let refusal = until(|| tenant.attempt(&scale, ""), Result::is_err);
    assert_has(refusal.unwrap_err(), &["failed calling webhook"]);
    home.run(&scale);
}

#[test]
fn the_chart_has_the_policies_that_it_needs_or_says_that_the_server_has_none() {
    let policies = |text: &str| text.matches("\nkind: ValidatingAdmissionPolicy\n").count();
    let warning = "this server has no ValidatingAdmissionPolicy";
    let discovered =
        "--api-versions admissionregistration.k8s.io/v1/ValidatingWebhookConfiguration";
    for helm in [Helm3, Helm4] {
        let render = |flags: &str| {
            let template = format!("template r CHART {flags}");
            PROJECT.helm(helm, &template).ok().stdout
        };
        for (flags, count) in [
            ("", 2),
            ("--kube-version 1.30.0", 2),
            ("--set webhooks.certificates=certManager", 1),
            ("--set webhooks.enabled=false --kube-version 1.29.4", 0),
        ] {
            let rendered = render(flags);
            assert_eq!(policies(&rendered), count, "{flags}");
            assert_lacks(rendered, &[warning]);
        }
        for flags in ["--kube-version 1.29.4-eks-1", discovered] {
            let rendered = render(flags);
            assert_eq!(policies(&rendered), 0, "{flags}");
            assert_has(rendered, &[warning, "webhooks.certificates=certManager"]);
        }
    }
}

/// `make test-versions` runs this on a server that has no policies.
#[test]
fn helm_and_make_install_the_policies_or_warn_as_the_server_allows() {
    let space = CLUSTER.new_space();
    let project = Project::init("confining", "--group confining --kind MyApp").on(&space.kubectl);
    project
        .opgen("create webhook --kind MyApp --defaulting")
        .ok();
    let assert_is_confined_or_warned = |printed: String| {
        let has_policies = space.minor_version() >= WITH_POLICIES;
        assert_eq!(
            printed.contains("certificates=certManager"),
            !has_policies,
            "{printed}"
        );
        if has_policies {
            let ours = "validatingadmissionpolicybindings -l opgen/operator=confining";
            assert_eq!(space.names(ours).len(), 1);
        }
    };
    let deployed = project.make("-s deploy").ok();
    assert_is_confined_or_warned(deployed.stderr);
    project.make("undeploy").ok();
    assert!(space.get("namespace/confining-system").is_null());
    let install = format!("install r CHART -n {}", space.name);
    assert_is_confined_or_warned(project.helm(Helm4, &install).ok().stdout);
}

/// As `pruneObject` of Argo CD's gitops-engine decides, which does not look at Helm's resource policy.
fn argo_would_prune(object: &Value) -> bool {
    let options = object["metadata"]["annotations"]["argocd.argoproj.io/sync-options"].as_str();
    let mut options = options.unwrap_or_default().split(',');
    !options.any(|option| option.trim() == "Prune=false")
}

fn crd_in(manifests: &str) -> Value {
    let mut objects = yaml_documents(manifests).into_iter();
    let crd = objects.find(|object| object["kind"] == "CustomResourceDefinition");
    crd.unwrap()
}

#[test]
fn argo_cd_does_not_prune_a_crd_that_is_kept() {
    let project = Project::init("kept", "--kind MyApp");
    let render = |flags: &str| {
        let template = format!("template r CHART {flags}");
        crd_in(&project.helm(Helm4, &template).ok().stdout)
    };
    assert!(!argo_would_prune(&render("")));
    assert!(!argo_would_prune(&crd_in(&overlaid(&project, json!({})))));
    assert!(argo_would_prune(&render("--set crds.keep=false")));

    let theirs = json!({"argocd.argoproj.io/sync-options": "ServerSideApply=true, Prune=confirm"});
    project.write(
        "values.json",
        &json!({"commonAnnotations": theirs}).to_string(),
    );
    assert_has(
        render("-f values.json")["metadata"].to_string(),
        &["\"ServerSideApply=true,Prune=false\""],
    );
}

#[test]
fn undeploy_stops_while_another_install_uses_the_crds() {
    let space = CLUSTER.new_space();
    let project = Project::init("shared", "--group shared --kind MyApp").on(&space.kubectl);
    project.make("deploy").ok();
    let install = format!(
        "install other CHART -n {} --set singleNamespace=true",
        space.name
    );
    project.helm(Helm4, &install).ok();
    space.run("wait --for=condition=Established crd/myapps.shared.example.com");
    space.apply(&custom("shared", "MyApp", "theirs", json!({})));
    let is_deployed = || !space.get("namespace/shared-system").is_null();

    let other = format!("{}/other-shared-controller-manager", space.name);
    project.make("uninstall").failed(&[&other]);
    let refusal = project.make("undeploy").failed(&[&other]).stderr;
    assert!(is_deployed());
    let mut lines = refusal.lines();
    let way_out = lines.find_map(|line| line.trim().strip_prefix("kubectl "));
    let kubectl = local::Program::Kubectl.path().unwrap();
    project.run(kubectl, way_out.unwrap()).ok();
    assert!(!is_deployed());
    assert_eq!(space.names("myapps.shared.example.com"), ["theirs"]);

    let uninstall = format!("uninstall other -n {}", space.name);
    project.helm(Helm4, &uninstall).ok();
    project.make("undeploy").ok();
    space.wait_gone("crd/myapps.shared.example.com");
}
