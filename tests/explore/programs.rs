//! `--operator`, on operators that opgen has not built.

use std::sync::LazyLock;

use crate::support::{verifying::*, *};

static KUBE_RS: LazyLock<Project> = LazyLock::new(|| {
    let project = Project::init("plain-kube-rs", "");
    project.overlay("plain-kube-rs");
    let futures = "futures = { version = \"0.3\", default-features = false }";
    project.replace(
        "Cargo.toml",
        "[dependencies]",
        &format!("[dependencies]\n{futures}"),
    );
    project.run("cargo", "build").ok();
    let crd = std::fs::read_to_string(fixture("notice-crd.yaml")).unwrap();
    project.write(
        "deploy/crd.yaml",
        &format!("\u{feff}{}", crd.replace('\n', "\r\n")),
    );
    std::fs::remove_file(project.root.join("opgen.toml")).unwrap();
    project
});

fn verify_kube_rs(bug: &str, flags: &str) -> Verified {
    let program = repository().join("target/projects/debug/plain-kube-rs");
    let files = "--manifests deploy --samples sample.yaml";
    verify(
        &KUBE_RS,
        bug,
        &format!(
            "--operator {} {files} --timeout=5 {flags}",
            program.display()
        ),
    )
}

#[test]
fn a_sound_kube_rs_operator_passes_and_its_webhook_is_left_out() {
    let run = verify_kube_rs("none", "--explore --budget 60").passes();
    assert_eq!(run.named("notRun"), "status undo keeps-data", "{run}");
    assert_has(run.evidence("permitted"), &["as board-system/board"]);
    assert_has(
        run.evidence("left-out"),
        &[
            "the webhook notices.board.example.com",
            "Deployment board-system/board",
        ],
    );
}

#[test]
fn one_that_marks_its_work_as_done_before_it_does_it_neither_repairs_nor_recovers() {
    let run = verify_kube_rs("marks-before-it-acts", "").fails("repairs recovers");
    let killed = "after being killed at write 1 (patch notices lunch)";
    assert_has(
        run.evidence("recovers"),
        &[killed, "ConfigMap default/lunch is missing"],
    );

    let waiver = "[[verify.waive]]\ncheck = \"repairs\"\nreason = \"It posts once.\"\n";
    KUBE_RS.write("waivers.toml", waiver);
    let run = verify_kube_rs(
        "marks-before-it-acts",
        "--config waivers.toml --skip recovers",
    )
    .passes();
    assert_eq!(run.evidence("repairs"), "It posts once.\n");
}

#[test]
fn an_edit_that_is_carried_out_one_way_only_is_a_finding_that_replays() {
    let run = verify_kube_rs("merges", "--explore --fail-fast --only edits").fails("edits");
    let finding = run.findings()[0].1;
    assert_eq!(finding["field"], "Notice.urgent");
    let replay = finding["replay"]
        .as_str()
        .unwrap()
        .strip_prefix("opgen verify")
        .unwrap();
    verify(&KUBE_RS, "merges", replay).fails("edits");
    verify(&KUBE_RS, "none", replay).passes();
}

#[test]
fn a_child_that_is_never_updated_may_be_meant_so_and_is_only_noted() {
    let run = verify_kube_rs(
        "creates-only",
        "--explore --budget 40 --only repairs,edits,rests",
    )
    .passes();
    assert_eq!(run.named("notRun"), "edits", "{run}");
    assert_has(
        run.evidence("unrepaired"),
        &["an edit of /data/text stayed"],
    );
    assert_has(run.evidence("unapplied"), &["Notice.text"]);
}

#[test]
fn a_program_that_does_nothing_or_ends_does_not_pass() {
    let run = verify_kube_rs("idle", "").judges_nothing();
    assert_eq!(run.named("passed"), "");
    let run = verify_kube_rs("exits", "--only converges").fails("converges");
    assert_has(run.evidence("converges"), &["exit status: 3"]);
    let sleeper = "--operator sleep --manifests deploy --samples sample.yaml --timeout=2 -- 600";
    let run = verify(&KUBE_RS, "", sleeper).judges_nothing();
    assert_has(run.evidence("converges"), &["neither listed nor watched"]);
}

#[test]
fn a_finalizer_or_a_create_that_never_succeeds_is_no_convergence() {
    let run = verify_kube_rs("only-holds", "--only converges").judges_nothing();
    assert_has(
        run.evidence("converges"),
        &["has only put a finalizer on it"],
    );
    let run = verify_kube_rs("misplaces", "--only converges").fails("converges");
    assert_has(
        run.evidence("converges"),
        &["namespaces \"nowhere\" not found"],
    );
}

#[test]
fn a_lock_of_its_own_and_a_sample_that_it_does_not_watch_are_noted() {
    let crd = std::fs::read_to_string(fixture("notice-crd.yaml")).unwrap();
    KUBE_RS.write(
        "memo-crd.yaml",
        &crd.replace("Notice", "Memo").replace("notice", "memo"),
    );
    KUBE_RS.write(
        "memo.yaml",
        "{apiVersion: board.example.com/v1, kind: Memo, metadata: {name: a}, text: a}",
    );
    let flags = "--manifests memo-crd.yaml --samples memo.yaml --only converges,settles";
    let run = verify_kube_rs("keeps-a-lock", flags).passes();
    assert_has(run.evidence("needless"), &["patch configmaps lock"]);
    assert_has(
        run.evidence("untested"),
        &["Memo a", "neither listed nor watched"],
    );

    let without_crd =
        KUBE_RS.opgen("verify --operator true --manifests deploy --samples memo.yaml");
    without_crd.failed(&["no CRD for these samples", "Memo a"]);
}

#[test]
fn a_program_finds_only_the_test_cluster_wherever_it_looks() {
    let home = Project::empty("home");
    home.write(".kube/config", "the user's own");
    home.write(".profile", "kept");
    let script = r#"cmp "$KUBECONFIG" ~/.kube/config && echo "$(cat ~/.profile), in a pod: ${KUBERNETES_SERVICE_HOST:-no}""#;
    let mut command = KUBE_RS.command(env!("CARGO_BIN_EXE_opgen"));
    let cache = std::env::home_dir().unwrap().join(".cache");
    command.env(
        "XDG_CACHE_HOME",
        std::env::var_os("XDG_CACHE_HOME").unwrap_or(cache.into()),
    );
    command
        .env("HOME", &home.root)
        .env("KUBERNETES_SERVICE_HOST", "cluster.invalid");
    command.args("verify --operator sh --manifests deploy --samples sample.yaml -- -c".split(' '));
    Outcome::of(command.arg(script)).failed(&["the operator did not start", "kept, in a pod: no"]);
    assert_eq!(home.read(".kube/config"), "the user's own");
}

/// Returns kubebuilder's scaffold for the benchmark's types, built with that controller.
fn go_operator(controller: &str) -> Project {
    let project = Project::empty("myapp");
    for command in [
        "init --domain example.com --repo example.com/myapp",
        "create api --group apps --version v1 --kind MyApp --resource --controller",
    ] {
        project
            .run("go", &format!("run {KUBEBUILDER} {command}"))
            .ok();
    }
    for (from, to) in [
        ("benches/peer/go/myapp_types.go", "api/v1/myapp_types.go"),
        (controller, "internal/controller/myapp_controller.go"),
    ] {
        project.write(
            to,
            &std::fs::read_to_string(repository().join(from)).unwrap(),
        );
    }
    let sample = "{apiVersion: apps.example.com/v1, kind: MyApp, metadata: {name: shop}, spec: {replicas: 2}}";
    project.write("config/samples/apps_v1_myapp.yaml", sample);
    project.make("build").ok();
    project
}

const GO: &str = "--operator bin/manager --manifests config/default --samples config/samples \
    --timeout=8 -- --health-probe-bind-address=0";

#[test]
fn the_go_operator_of_the_benchmark_passes() {
    let run = verify(&go_operator("benches/peer/go/myapp_controller.go"), "", GO).passes();
    assert_eq!(run.named("notRun"), "", "{run}");
}

#[test]
fn a_go_operator_as_tutorials_write_it_fails_the_checks_of_its_three_mistakes() {
    let project = go_operator("tests/fixtures/tutorial-controller.go");
    let run = verify(&project, "", GO).fails("status settles repairs");
    assert_has(
        run.evidence("status"),
        &[".status.status is Running, while no pod"],
    );
    assert_has(
        run.evidence("settles"),
        &["it sent update deployments shop"],
    );
    assert_has(
        run.evidence("repairs"),
        &["did not come back after a delete until a restart"],
    );
}

#[test]
fn a_retry_that_comes_too_late_to_wait_for_neither_fails_nor_passes() {
    let notice = "{apiVersion: board.example.com/v1, kind: Notice, metadata: {name: a";
    let fault = "annotations: {opgen/fault: failed-request=1}";
    let steps = format!("{notice}}}, text: a}}\n---\n{notice}, {fault}}}, text: b}}\n");
    KUBE_RS.write("failed-request.yaml", &steps);
    let replay = "--replay failed-request.yaml";

    let late = verify_kube_rs("retries-late", replay);
    assert_has(late.named("notRun"), &["faults"]);
    assert_eq!(late.named("failed"), "", "{late}");
    assert_has(late.evidence("unretried"), &["ConfigMap", "/data/text"]);
    assert_has(
        verify_kube_rs("none", replay).passes().named("passed"),
        &["faults"],
    );
}
