//! Plants secrets and credentials, and searches every output for them.

use std::{path::PathBuf, process::Command, sync::Arc};

use k8s_openapi::api::core::v1::Pod;
use opgen_runtime::{Controller, Exec, Operator};
use opgen_testkit::UnitEnv;
use serde_json::{Value, json};
use tokio::runtime::Builder;

use crate::{
    CLUSTER, bench,
    support::{
        local::Kubectl,
        operators::MYAPP,
        planning::Planner,
        workshop::{Bench, WORKSHOP, pod, role_of, secret, task},
        *,
    },
};

const PIN: &str = "80417733";
const URL: &str = "postgres://app:open-sesame@db/shop";
const TOKEN: &str = "planted-t0ken";

/// The statuses, the Events and the log, once `name` has an Event with that reason.
fn outputs(bench: &Bench, name: &str, reason: &str) -> String {
    until(
        || bench.space.events(name).concat(),
        |events| events.contains(reason),
    );
    bench.space.get("tasks,events,pods").to_string() + &bench.operator.log()
}

#[test]
fn a_parse_error_repeats_no_password_however_the_secret_was_read() {
    let bench = bench("leaks");
    let empty = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login"}});
    bench.space.apply(&empty);
    bench.ask("watch", json!({"target": "watch", "action": "parse"}));
    bench.operator.wait_for_log("the Secret is still empty");
    let login = secret("login", &format!(r#"{{"password": {PIN}}}"#));
    bench.space.apply(&login);
    for way in ["watch", "handle", "get", "list"] {
        bench.ask(way, json!({"target": way, "action": "parse"}));
        let complaint = "invalid type: integer";
        let object = format!("task/{way}");
        bench
            .space
            .wait_reason(&object, "ReconcileError", complaint);
        assert_lacks(outputs(&bench, way, "ReconcileError"), &[PIN]);
    }
}

#[test]
fn a_urls_password_is_in_nothing_that_the_author_tells() {
    let bench = bench("leaks");
    bench.space.wait_for("serviceaccount/default");
    bench.space.create_all([secret("login", URL), pod("p")]);
    bench.ask("a", json!({"action": "tell"}));
    bench.space.wait_reason("task/a", "TerminalError", "tried");
    assert_lacks(outputs(&bench, "a", "TerminalError"), &["sesame"]);
    assert_has(bench.operator.log(), &["WARN", "tried [redacted]"]);
    let message = &bench.space.get("pod/p")["status"]["message"];
    assert_eq!(message, "tried [redacted]");
}

#[test]
fn a_plan_masks_a_urls_password_in_a_config_map() {
    let space = CLUSTER.new_space();
    let account = Account::powerless(&WORKSHOP, &space);
    let role = role_of("leaks");
    let granted = space.kubectl.grant(&account.name, Some(&space.name), &role);
    granted.unwrap();
    let planner = Planner::new(&WORKSHOP, account).with("CONTROLLER", "leaks");
    space.create_all([secret("login", URL), task("a", json!({"action": "copy"}))]);
    assert_eq!(
        planner.plan("", None).changes()[0]["after"]["data"],
        json!({"plain": "[redacted]", "hex": "[redacted]"})
    );
    let printed = planner.run("plan", None);
    assert_lacks(printed.stdout + &printed.stderr, &["sesame"]);
}

#[test]
fn what_a_failed_command_wrote_stays_out_of_the_status_and_the_events() {
    async fn reconcile(_: Arc<Pod>, exec: Exec) -> opgen_runtime::Result<()> {
        exec.run("db-0", "main", &["psql"]).await.map(drop)
    }
    let operator = Operator::new("shop").controller(Controller::new(reconcile));
    let runtime = Builder::new_current_thread().enable_all().build().unwrap();
    let run = runtime.block_on(async {
        let mut env = UnitEnv::new(operator).unwrap();
        env.set_command_result("db-0", 2, &format!("cannot log in with {TOKEN}"));
        let object: Pod = serde_json::from_value(pod("a")).unwrap();
        env.reconcile(&object).await.unwrap().to_string()
    });
    assert_has(&run, &["psql in Pod default/db-0 exited with 2"]);
    assert_lacks(&run, &[TOKEN]);
}

/// What opgen, the operator and its plan say when they fail with this kubeconfig.
fn complaints(kubeconfig: &str) -> Vec<String> {
    let folder = Project::empty("credentials");
    folder.write("config", kubeconfig);
    let opgen = env!("CARGO_BIN_EXE_opgen").into();
    let flags = "--health-probe-bind-address=0 --metrics-bind-address=0";
    let runs = [
        (&opgen, "doctor myapp/a"),
        (&MYAPP.executable, flags),
        (&MYAPP.executable, "plan"),
    ];
    let complaint = |(program, arguments): (&PathBuf, &str)| {
        let mut command = folder.command(program);
        command
            .args(arguments.split(' '))
            .env("KUBECONFIG", "config");
        let outcome = Outcome::of(&mut command).failed(&[]);
        outcome.stdout + &outcome.stderr
    };
    runs.into_iter().map(complaint).collect()
}

/// For the test's cluster, with these credentials.
fn kubeconfig_with(user: Value) -> Value {
    let text = std::fs::read_to_string(CLUSTER.admin.kubeconfig()).unwrap();
    let mut kubeconfig: Value = text.parse().unwrap();
    kubeconfig["users"][0]["user"] = user;
    kubeconfig
}

/// The same, with `user` on the third line.
fn yaml_kubeconfig_with(user: &str) -> String {
    let kubeconfig = kubeconfig_with(Value::Null);
    let rest = ["clusters", "contexts", "current-context"];
    let rest = rest.map(|field| format!("{field}: {}\n", kubeconfig[field]));
    format!("users:\n- name: test\n  user: {user}\n{}", rest.concat())
}

#[test]
fn of_a_kubeconfig_that_does_not_parse_only_the_file_and_line_are_told() {
    for user in ["{token: TOKEN]", "TOKEN", "{token: *TOKEN}"] {
        let broken = yaml_kubeconfig_with(&user.replace("TOKEN", TOKEN));
        for complaint in complaints(&broken) {
            assert_lacks(&complaint, &[TOKEN]);
            assert_has(&complaint, &["config does not parse at line 3"]);
        }
    }
}

#[test]
fn what_a_failing_credential_plugin_printed_is_not_told() {
    let printed = format!(r#"echo '{{"status": {{"token": "{TOKEN}"]'"#);
    for script in [printed.clone(), printed + "; exit 3"] {
        let version = "client.authentication.k8s.io/v1";
        let plugin = json!({"apiVersion": version, "command": "sh", "args": ["-c", script], "interactiveMode": "Never"});
        for complaint in complaints(&kubeconfig_with(json!({"exec": plugin})).to_string()) {
            assert_lacks(&complaint, &[TOKEN]);
            assert_has(&complaint, &["credential plugin"]);
        }
    }
}

#[test]
fn a_client_key_that_does_not_parse_is_not_told() {
    let key = format!("-----BEGIN PRIVATE KEY----- {TOKEN}\n");
    let key = k8s_openapi::ByteString(key.into());
    let user = json!({"client-key-data": key, "client-certificate-data": key});
    let as_numbers = format!("{:?}", TOKEN.as_bytes());
    for complaint in complaints(&kubeconfig_with(user).to_string()) {
        assert_lacks(&complaint, &[TOKEN, as_numbers.trim_matches(['[', ']'])]);
        assert_has(&complaint, &["PEM"]);
    }
}

/// The test kit reads `KUBECONFIG`, which a test can set only for another process: so this one runs itself.
#[test]
fn the_test_kit_does_not_repeat_what_kubectl_quotes_of_a_kubeconfig() {
    let folder = Project::empty("credentials");
    if std::env::var_os("IS_THE_INNER_RUN").is_some() {
        let error = Kubectl::of_context(&folder.root, None).err().unwrap();
        return println!("{error:#}");
    }
    folder.write(
        "config",
        &yaml_kubeconfig_with(&format!("{{token: *{TOKEN}}}")),
    );
    let mut inner = Command::new(std::env::current_exe().unwrap());
    inner.args(["--nocapture", "leaks::the_test_kit_does_not_repeat"]);
    inner.env("IS_THE_INNER_RUN", "1");
    inner.env("KUBECONFIG", folder.root.join("config"));
    let said = Outcome::of(&mut inner).ok().stdout;
    assert_lacks(&said, &[TOKEN]);
    assert_has(&said, &["config does not parse at line 3"]);
}
