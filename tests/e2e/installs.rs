use serde_json::{Value, json};

use crate::{
    CLUSTER, EXAMPLE, IMAGE, is_ready, proxied, remove_crds,
    support::{
        local::Program::{self, Helm3, Helm4},
        operators::myapp,
        *,
    },
};

fn install(helm: Program, space: &Space, more: &str) {
    let command = format!(
        "upgrade --install op CHART --namespace {} --create-namespace",
        space.name
    );
    EXAMPLE
        .helm(
            helm,
            &format!("{command} --set singleNamespace=true --set image.tag=v1.0.0 {more}"),
        )
        .ok();
}

fn uninstall(helm: Program, space: &Space) {
    EXAMPLE
        .helm(
            helm,
            &format!("uninstall op --namespace {} --wait", space.name),
        )
        .ok();
    until(|| operator_pods(space), Vec::is_empty);
}

pub fn operator_pods(space: &Space) -> Vec<Value> {
    space.list("pods -l control-plane=controller-manager")
}

fn serves(space: &Space, name: &str) {
    space.apply(&myapp(name, json!({"replicas": 0})));
    space.wait_ready(&format!("myapp/{name}"));
}

#[test]
fn two_releases_of_one_name_serve_their_own_namespaces() {
    let [first, second] = ["first", "second"].map(|it| CLUSTER.space(it));
    install(Helm3, &first, "--wait");
    install(Helm4, &second, "--wait");
    let unwatched = CLUSTER.new_space();
    unwatched.apply(&myapp("ignored", json!({"replicas": 0})));
    serves(&first, "a");
    serves(&second, "a");

    install(Helm4, &second, "--set log.format=json --wait");
    install(Helm3, &first, "--set log.level=debug --wait");
    serves(&first, "b");
    uninstall(Helm3, &first);
    first.apply(&myapp("late", json!({"replicas": 0})));
    serves(&second, "b");
    assert_eq!(first.names("myapps"), ["a", "b", "late"]);
    assert_eq!(first.names("deployments"), ["a-deployment", "b-deployment"]);
    assert!(unwatched.names("deployments").is_empty());
    uninstall(Helm4, &second);
    remove_crds();
}

#[test]
fn the_operator_runs_where_pods_are_restricted_and_says_why_nginx_does_not() {
    let space = CLUSTER.new_space();
    space.run(&format!(
        "label namespace {} pod-security.kubernetes.io/enforce=restricted",
        space.name
    ));
    install(Helm4, &space, "--wait");
    space.apply(&myapp("web", json!({})));
    space.wait_reason(
        "myapp/web",
        "ChildNotReady",
        "violates PodSecurity \"restricted:latest\"",
    );
    uninstall(Helm4, &space);
    remove_crds();
}

#[test]
fn a_role_with_a_cluster_wide_watch_is_explained_within_five_seconds() {
    let space = CLUSTER.new_space();
    install(Helm4, &space, "--set extraArgs={--watch-namespace=}");
    let started = |pods: &Vec<Value>| pods.iter().any(|it| it["status"]["phase"] == "Running");
    let pod = until(|| operator_pods(&space), started).remove(0);
    let pod = pod["metadata"]["name"].as_str().unwrap();
    let cause = "watch myapps.apps.example.com cluster-wide";
    within(
        seconds(5),
        || space.run(&format!("logs {pod}")),
        |log| log.contains(cause),
    );
    let refusal = proxied(&space, &format!("pods/{pod}:8081"), "/readyz?v").unwrap_err();
    assert_has(refusal, &["ServiceUnavailable"]);
    assert!(!is_ready(&operator_pods(&space)[0]));
    uninstall(Helm4, &space);
    remove_crds();
}

#[test]
fn a_rolling_upgrade_of_two_replicas_misses_no_change() {
    let space = CLUSTER.new_space();
    install(Helm4, &space, "--set replicaCount=2 --wait");
    let before = space.names("pods");
    let mut count = 0;
    std::thread::scope(|scope| {
        let upgrade = scope.spawn(|| {
            install(
                Helm4,
                &space,
                "--set replicaCount=2,podLabels.edition=second --wait",
            )
        });
        while count < 300
            && (!upgrade.is_finished() || space.names("pods").iter().any(|it| before.contains(it)))
        {
            space.apply(&myapp(&format!("app{count}"), json!({"replicas": 0})));
            count += 1;
            let earlier = format!("myapp/app{}", (count - 1) / 2);
            space.patch(&earlier, json!({"spec": {"port": 8000 + count}}));
        }
    });
    assert!(count > 3 && !space.names("pods").iter().any(|it| before.contains(it)));
    let ports = |kind: &str, pointer: &str| -> Vec<Value> {
        let objects = space.list(&format!("{kind} -l !app.kubernetes.io/instance"));
        objects
            .iter()
            .map(|it| it.pointer(pointer).unwrap().clone())
            .collect()
    };
    let wanted = ports("myapps", "/spec/port");
    until(
        || ports("services", "/spec/ports/0/port"),
        |it| *it == wanted,
    );
    uninstall(Helm4, &space);
    remove_crds();
}

#[test]
fn the_image_is_small_has_no_shell_and_rebuilds_no_dependency() {
    let tool = std::env::var("CONTAINER_TOOL").unwrap_or("docker".to_owned());
    let unpack = match tool.as_str() {
        "buildah" => format!(
            "c=$(buildah from {IMAGE}); tar -C $(buildah mount $c) -cf image.tar .; buildah rm $c"
        ),
        _ => format!("c=$({tool} create {IMAGE}); {tool} export $c >image.tar; {tool} rm $c"),
    };
    std::sync::LazyLock::force(&EXAMPLE);
    let folder = Project::empty("image");
    Outcome::of(folder.command("sh").args(["-ec", &unpack])).ok();
    let size = folder.root.join("image.tar").metadata().unwrap().len();
    println!("the image unpacks to {size} bytes");
    assert!(size <= 40_000_000, "{size}");
    let files = folder.run("tar", "-tf image.tar").ok().stdout;
    assert_has(&files, &["manager\n"]);
    assert_lacks(&files, &["/sh\n", "/bash\n", "/busybox\n"]);

    let original = EXAMPLE.read("src/main.rs");
    EXAMPLE.write(
        "src/main.rs",
        &format!("// {}\n{original}", local::unique_name("edit").unwrap()),
    );
    let rebuilt = EXAMPLE.make("docker-build IMG=myapp-operator:edited");
    EXAMPLE.write("src/main.rs", &original);
    let log = rebuilt.ok().stderr;
    assert_has(&log, &["Compiling myapp-operator"]);
    assert_lacks(
        &log,
        &[
            "Compiling kube",
            "Compiling k8s-openapi",
            "Compiling tokio",
            "Compiling opgen-runtime",
        ],
    );
}
