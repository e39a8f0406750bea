//! `--from-manifests`, as far as it needs no compiler. tests/cluster builds and runs what it writes.

use std::collections::BTreeMap;

use crate::support::{applications::*, *};

const CREATE: &str = "create api --kind App --from-manifests";

fn shop() -> String {
    std::fs::read_to_string(repository().join("examples/shop/shop.yaml")).unwrap()
}

fn ledger() -> String {
    std::fs::read_to_string(fixture("applications/ledger.yaml")).unwrap()
}

/// The project's files, but for the input and the runtime.
fn written(project: &Project) -> BTreeMap<String, String> {
    let mut files = project.files();
    files.retain(|path, _| {
        !path.starts_with("in")
            && !path.starts_with("opgen-runtime")
            && !path.ends_with("fingerprint")
    });
    files
}

fn made_from(input: &str, flags: &str) -> (BTreeMap<String, String>, String) {
    let project = Project::init("made", "");
    let report = create(&project, input, flags).ok().stderr;
    (written(&project), report)
}

fn all_text(files: &BTreeMap<String, String>) -> String {
    files.values().map(String::as_str).collect()
}

#[test]
fn a_file_a_folder_a_pipe_and_init_give_one_project() {
    let (expected, _) = made_from(&shop(), "");
    let saved = format!("\u{feff}---\n# Nothing.\n---\n{}---\n", shop()).replace('\n', "\r\n");
    assert_same_files(&made_from(&saved, "").0, &expected, "CRLF");

    let project = Project::init("made", "");
    for (index, document) in shop().split("---\n").enumerate() {
        project.write(&format!("in/{}/{index}.yml", index / 2), document);
    }
    project.write("in/README.md", "Not a manifest.");
    project.write("in/.github/ci.yaml", "on: push");
    project.opgen(&format!("{CREATE} in")).ok();
    assert_same_files(&written(&project), &expected, "a folder");

    let project = Project::empty("made");
    let mut init = project.command(env!("CARGO_BIN_EXE_opgen"));
    local::output_of(
        init.args(["init", "--kind=App", "--from-manifests=-"]),
        &shop(),
    )
    .unwrap();
    assert_same_files(&written(&project), &expected, "a pipe");
}

#[test]
fn what_kubectl_get_prints_gives_the_same_as_what_was_applied() {
    let mut items = yaml_documents(&shop());
    for item in &mut items {
        let stored = serde_json::json!({
            "metadata": {
                "namespace": "default", "uid": "1", "resourceVersion": "2", "generation": 3,
                "creationTimestamp": "2026-01-01T00:00:00Z", "managedFields": [{"manager": "kubectl", "fieldsV1": {}}],
                "annotations": {"kubectl.kubernetes.io/last-applied-configuration": "{}", "deployment.kubernetes.io/revision": "1"},
            },
            "status": {"replicas": 1},
        });
        json_patch::merge(item, &stored);
        if item["kind"] == "Service" {
            item["spec"]["clusterIP"] = "10.0.0.1".into();
            item["spec"]["ports"][0]["nodePort"] = 30000.into();
        }
    }
    let owners = [serde_json::json!({"kind": "Deployment", "name": "web", "controller": true})];
    items.push(serde_json::json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "metadata": {"name": "web-1", "ownerReferences": owners}}));
    let list = serde_json::json!({"apiVersion": "v1", "kind": "List", "items": items});
    let (files, report) = made_from(&list.to_string(), "");
    assert_same_files(&files, &made_from(&shop(), "").0, "a List");
    assert_has(report, &["ReplicaSet/web-1: Deployment/web makes it"]);
}

#[test]
fn the_report_says_what_became_of_each_object() {
    let input = ledger().replace("maxReplicas: 4", "maxReplicas: 4\n  mostReplicas: 5");
    let (files, report) = made_from(&input, "");
    assert_has(
        &report,
        &[
            "ledgerImage ",
            "Secret/demo-ledger-db: each instance gets a random password, unless spec.dbSecretName",
            "Secret/demo-ledger-licence: the user creates a Secret with token, user, and names it in spec.licenceSecretName",
            "Job/demo-ledger-migrate: this hook runs once, and the workloads wait for it",
            "Pod/demo-ledger-test: it is a hook for test",
            "Namespace/books: deleting it",
            "CustomResourceDefinition/scrapes.watch.example.org: deleting it",
            "get, list: pods, pods/log",
            "get: endpoints (registry)",
            "--cluster-access makes them children:\n  ClusterRole/demo-ledger\n  ClusterRoleBinding/demo-ledger\n  RoleBinding/demo-ledger-reader in the namespace kube-system\n",
            "HorizontalPodAutoscaler/demo-ledger:spec.mostReplicas",
            "Ingress/demo-ledger:spec.rules[0].host",
        ],
    );
    assert_lacks(
        &files["config/rbac/role.yaml"],
        &["clusterrole", "nodes", "escalate", "bind\n"],
    );
    assert_lacks(&files["src/controllers/app.rs"], &["ClusterRole"]);
    let (_, report) = made_from(&input, "--cluster-access");
    assert_has(
        report,
        &[
            "warning: these children reach beyond",
            "get in the whole cluster: /metrics, nodes",
        ],
    );
}

#[test]
fn no_value_of_a_secret_is_written_or_printed() {
    let copies = "            - {name: COPY, value: canary-DB-7411}\n            - {name: URL, value: 'db://u:canary-DB-7411@x'}\n";
    let input = ledger()
        .replace("          env:\n", &format!("          env:\n{copies}"))
        .replace("level: info", "level: token=canary-Licence-9273")
        .replace(
            "example.com/team: books",
            "example.com/team: Y2FuYXJ5LURCLTc0MTE=",
        );
    let (files, report) = made_from(&input, "");
    assert_lacks(all_text(&files) + &report, &["canary", "Y2FuYXJ5"]);
    assert_has(
        all_text(&files),
        &[
            "db://u:$(SECRET_DEMO_LEDGER_DB_PASSWORD)@x",
            "token=REDACTED",
        ],
    );
    assert_has(
        report,
        &[
            "env[COPY].value: it now comes from the Secret",
            "data.level: it now reads REDACTED",
        ],
    );
}

fn secret(name: &str, entries: &str) -> String {
    format!(
        "---\n{{apiVersion: v1, kind: Secret, metadata: {{name: {name}}}, stringData: {{{entries}}}}}\n"
    )
}

/// With more of the container, and then of the pod.
fn pod(name: &str, container: &str, spec: &str) -> String {
    format!(
        "---\n{{apiVersion: v1, kind: Pod, metadata: {{name: {name}, labels: {{app: a}}}}, spec: {{containers: [{{name: c, image: i, {container}}}], {spec}}}}}\n"
    )
}

#[test]
fn copies_of_words_of_parts_and_of_secrets_that_are_left_out_are_found_too() {
    let input = [
        secret("a", "password: canaryword, token: Canary-1, mongodb: 'db://u:Canary-2@h'"),
        secret("b, annotations: {helm.sh/hook: pre-upgrade}", "token: Canary-3"),
        secret("c, annotations: {original: '{\"pass\":\"canarytwo\"}'}", "pass: canarytwo"),
        pod(
            "app",
            "args: [--password=canaryword, 'x://u:canaryword@h'], \
             env: [{name: A, value: 'db://u:Canary-2@h'}, {name: B, value: Canary-2}, {name: C, value: Canary-3}], \
             readinessProbe: {httpGet: {port: 80, path: '/?t=Canary-1'}}",
            "",
        ),
        "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: m}, binaryData: {t: YUNhbmFyeS0x}}\n".to_owned(),
    ];
    let (files, report) = made_from(&input.concat(), "");
    assert_lacks(
        all_text(&files) + &report,
        &["canary", "Canary", "YUNhbmFyeS0x"],
    );
    assert_has(
        report,
        &[
            "binaryData.t: it now reads",
            "env[A].value: it now comes",
            "env[C].value: it now reads",
        ],
    );

    let by_chance = secret("a", "password: postgres") + &pod("app", "args: [--user=postgres]", "");
    assert_has(all_text(&made_from(&by_chance, "").0), &["--user=postgres"]);
}

#[test]
fn a_password_that_something_else_has_too_is_not_generated() {
    let input = secret("db", "password: Canary-1")
        + &secret("app", "url: 'db://u:Canary-1@h'")
        + &secret("external-db", "password: other")
        + &pod("app", "", "");
    let (files, report) = made_from(&input, "");
    assert_has(report, &["; password must agree with url of Secret/app"]);
    assert_lacks(&files["src/controllers/app.rs"], &["create_once"]);
}

#[test]
fn an_object_that_is_pinned_elsewhere_does_not_choose_the_namespace() {
    let pinned = |kind: &str, rest: &str| {
        let object = format!(
            "---\n{{apiVersion: v1, kind: {kind}, metadata: {{name: b, namespace: far}}, {rest}}}\n"
        );
        made_from(&(pod("app", "", "") + &object), "").1
    };
    assert_has(
        pinned("ConfigMap", ""),
        &["ConfigMap/b in the namespace far"],
    );
    assert_has(
        pinned("Service", "spec: {selector: {app: a}}"),
        &["takes the place of this one:\n  far"],
    );
}

#[test]
fn what_cannot_follow_the_instance_is_listed() {
    let input = pod("app", "", "")
        + "---\n{apiVersion: v1, kind: ServiceAccount, metadata: {name: default}, imagePullSecrets: [{name: a}]}\n\
           ---\n{apiVersion: v1, kind: ResourceQuota, metadata: {name: q}}\n\
           ---\n{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: p}, value: 1, globalDefault: true}\n\
           ---\n{apiVersion: batch/v1, kind: Job, metadata: {name: j}, spec: {template: {spec: {containers: [{name: c}]}}}}\n\
           ---\n{apiVersion: v1, kind: Service, metadata: {name: s}, spec: {selector: {job-name: j}}}\n";
    assert_has(
        made_from(&input, "").1,
        &[
            "ServiceAccount/default: all of a namespace shares it",
            "ResourceQuota/q: it binds",
            "PriorityClass/p, which is the cluster's default",
            "Service/s:spec.selector.job-name: j",
        ],
    );
}

#[test]
fn claims_groups_and_selectors_of_absent_pods_follow_the_instance() {
    let labels = "{app.kubernetes.io/instance: demo, role: main}";
    let input = pod(
        "app",
        "",
        "volumes: [{name: v, persistentVolumeClaim: {claimName: data-db-0}}]",
    ) + &format!(
        "---\n{{apiVersion: apps/v1, kind: StatefulSet, metadata: {{name: db}}, spec: {{selector: {{matchLabels: {labels}}}, template: {{metadata: {{labels: {labels}}}, spec: {{containers: [{{name: c}}]}}}}}}}}\n"
    ) + "---\n{apiVersion: v1, kind: Service, metadata: {name: s}, spec: {selector: {app.kubernetes.io/instance: demo, role: spare}}}\n\
           ---\n{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: b}, roleRef: {kind: Role, name: r}, subjects: [{kind: Group, name: 'system:serviceaccounts:default'}]}\n";
    let children = &made_from(&input, "").0["src/controllers/app/children.rs"];
    assert_lacks(
        children,
        &["data-db-0", "\"demo\"", "serviceaccounts:default"],
    );
    assert_has(
        children,
        &["\"data-{}-0\"", "\"system:serviceaccounts:{}\""],
    );
}

#[test]
fn a_name_that_may_be_a_host_is_listed_with_the_way_out() {
    let input = shop().replace("http://api:8080", "$backend; set $backend api");
    let (_, report) = made_from(&input, "");
    assert_has(
        report,
        &[
            "--keep-names",
            "ConfigMap/web:data[\"nginx.conf\"]: api, first on line 5",
            "  Service/api\n",
        ],
    );
    assert_lacks(
        made_from(&input, "--keep-names").1,
        &["warning", "--keep-names"],
    );
}

#[test]
fn bad_input_is_refused_with_its_file_and_line() {
    let project = Project::init("refusing", "");
    let map = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\n";
    let other = |version: &str, kind: &str| {
        format!("{map}---\napiVersion: {version}\nkind: {kind}\nmetadata: {{name: b}}\n")
    };
    for (input, expected) in [
        (
            map.replace(": a", ": {{ .Release.Name }}"),
            ["in.yaml:4: this is a template", "helm template"],
        ),
        (
            map.replace(": a", ": \"{{ .name }}\""),
            ["in.yaml:4: this is a template", "helm template"],
        ),
        (
            format!("# One.\n{{{{- if .Values.on }}}}\n{map}{{{{- end }}}}\n"),
            ["in.yaml:2: this is a template", "helm template"],
        ),
        (
            map.replace(": a", ": ${NAME}"),
            ["in.yaml:4: this is a template", "envsubst"],
        ),
        (
            format!("{map}---\n{map}  namespace: default\n"),
            ["in.yaml:6: ConfigMap/a is also at in.yaml:1", "keep one"],
        ),
        (
            format!("{map}---\nreplicas: 1\n"),
            ["in.yaml:6: this is no Kubernetes manifest", "`apiVersion`"],
        ),
        (
            map.replace(": a", ": Bad Name"),
            ["in.yaml:1: Kubernetes would refuse the name", "lower-case"],
        ),
        (
            "Some words.\n".to_owned(),
            ["in.yaml:1: this is no Kubernetes manifest", "take it out"],
        ),
        (
            "kind: List\nitems:\n- {apiVersion: v1, kind: Pod}\n".to_owned(),
            ["in.yaml:3: this is no", "`metadata.name`"],
        ),
        (
            format!("{map}data: [\n"),
            ["in.yaml:", "cannot read this as YAML"],
        ),
        (
            format!("{map}data: {{port: 80}}\n"),
            [
                "in.yaml:1: ConfigMap/a:data.port must be a string",
                "quotes",
            ],
        ),
        (
            other("extensions/v1beta1", "Deployment"),
            [
                "in.yaml:6: Deployment/b of extensions/v1beta1 is now in apps/v1",
                "update",
            ],
        ),
        (
            other("example.org/v1", "Thing"),
            [
                "in.yaml:6: Thing/b of example.org/v1 has no CRD",
                "--from-crd FILE --external",
            ],
        ),
        (
            other("kustomize.config.k8s.io/v1beta1", "Kustomization"),
            ["in.yaml:6", "kubectl kustomize"],
        ),
        (
            map.replace("ConfigMap", "Namespace"),
            ["no object of the input can be a child", "Namespace/a"],
        ),
        (
            "# Nothing.\n".to_owned(),
            ["the input has no manifests", "pipe"],
        ),
        (
            format!("{map}data: {}1{}\n", "[".repeat(200), "]".repeat(200)),
            ["in.yaml:", "nests more than 100 deep"],
        ),
        (
            format!("{map}---\n").repeat(2001),
            ["more than 2000 objects", "a kind for each part"],
        ),
    ] {
        project.write("in.yaml", &input);
        project.refuses(&format!("{CREATE} in.yaml"), &expected);
    }
    project.write("chart/Chart.yaml", "name: a\n");
    project.refuses(
        &format!("{CREATE} chart"),
        &["chart/Chart.yaml:1", "helm template"],
    );
    project.refuses(
        &format!("{CREATE} none"),
        &["there is no file or folder none"],
    );
    project.refuses(
        &format!("{CREATE} in.yaml --namespaced=false"),
        &["drop --namespaced=false"],
    );
    for misuse in [
        "--template blank",
        "--field a",
        "--field A=Pod/a:b",
        "--from-crd in.yaml",
    ] {
        assert_eq!(
            project.opgen(&format!("{CREATE} in.yaml {misuse}")).code,
            Some(2),
            "{misuse}"
        );
    }
    assert_eq!(
        project.opgen("create api --kind App --keep-names").code,
        Some(2)
    );
}

#[test]
fn a_field_that_cannot_be_lifted_says_why() {
    let project = Project::init("lifting", "");
    project.write("in.yaml", &ledger());
    for (fields, expected) in [
        (
            "a=Service/ledger:spec.type",
            "name one of these:\n  Service/demo-ledger\n",
        ),
        (
            "a=Service/demo-ledger:spec.prots[0]",
            "did you mean \"ports\"?",
        ),
        (
            "a=Service/demo-ledger:spec.ports[3].port",
            "one of its 1 items",
        ),
        ("a=Service/demo-ledger:spec.selector", "finds its pods"),
        (
            "a=Deployment/demo-ledger:spec.template.metadata.labels.app.kubernetes.io/name",
            "finds its pods",
        ),
        (
            "a=Service/demo-ledger:metadata.name",
            "names follow the instance",
        ),
        (
            "a=Secret/demo-ledger-db:stringData.password",
            "a secret into the spec",
        ),
        ("a=Role/demo-ledger:rules[0].verbs", "permissions.rs"),
        (
            "a=Service/demo-ledger:spec.ports --field b=Service/demo-ledger:spec.ports[0]",
            "overlaps with the place of a",
        ),
        (
            "a=Service/demo-ledger:spec.ports --field a=Service/demo-ledger:spec.type",
            "its other place is a Vec<ServicePort>",
        ),
    ] {
        project.refuses(&format!("{CREATE} in.yaml --field {fields}"), &[expected]);
    }
}

#[test]
fn it_is_undone_by_delete_and_left_alone_by_upgrade() {
    let project = Project::init("undone", "");
    let empty = written(&project);
    create(&project, &fleet_of_manifests(12), "").ok();
    assert!(
        project
            .files()
            .contains_key("src/controllers/app/files/part2/settings")
    );
    project.refuses(&format!("{CREATE} in.yaml"), &["already exists", "--force"]);

    create(&project, &shop(), "--force").ok();
    let made = written(&project);
    assert!(
        !made.keys().any(|it| it.contains("part")),
        "{:?}",
        made.keys()
    );
    project.opgen("upgrade --allow-dirty").ok();
    assert_same_files(&written(&project), &made, "an upgrade");
    project.opgen("delete api --kind App").ok();
    assert_same_files(&written(&project), &empty, "a delete");
}

#[test]
fn a_kind_may_have_a_name_that_the_code_uses() {
    let project = Project::init("clashing", "");
    project.write("in.yaml", &shop());
    project
        .opgen("create api --kind Labels --from-manifests in.yaml")
        .ok();
    assert_has(
        project.read("src/controllers/labels.rs"),
        &["{Labels, LabelsStatus}"],
    );
}
