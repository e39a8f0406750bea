use super::*;
use crate::{
    rust::values::Type,
    scaffold::application::{child::ChildKind, input::Input},
};

fn names(objects: &str, release: Option<&str>) -> Names {
    let documents = objects.split(' ').map(|object| {
        let (kind, name) = object.split_once('/').unwrap();
        format!("{{apiVersion: v1, kind: {kind}, metadata: {{name: {name}}}, spec: {{ports: [{{port: 6379}}]}}}}\n---\n")
    });
    let input = Input::of("", &documents.collect::<String>());
    let children = input
        .manifests(&mut Report::default())
        .unwrap()
        .into_iter()
        .map(|manifest| {
            let kind = ChildKind {
                type_: Type::Json,
                plural: String::new(),
                is_namespaced: !manifest.kind.ends_with("Configuration"),
                awaits_controller: false,
                is_custom: false,
            };
            Child::new(manifest, kind)
        });
    Names::new(
        &Vec::from_iter(children),
        "shop",
        release.map(str::to_owned),
        false,
    )
}

/// What follows the instance is in angle brackets, and each uncertain name comes after a `?`.
fn check(names: &Names, rows: &[(&str, &str, &str)]) {
    let labels = &HashSet::from([("app".to_owned(), "demo-db".to_owned())]);
    for (setting, text, expected) in rows {
        let reading = Mentions {
            names,
            labels,
            is_home_named: false,
        }
        .read(setting, text);
        let pieces = reading.pieces.iter().map(|piece| match piece {
            Piece::Literal(text) => text.clone(),
            Piece::Name(super::super::child::NameForm::Cluster, suffix) => {
                format!("<cluster {suffix}>")
            }
            Piece::Name(_, suffix) => format!("<{suffix}>"),
            other => format!("<{other:?}>"),
        });
        let uncertain = reading
            .uncertain
            .iter()
            .map(|(name, _)| format!(" ?{}", *name));
        assert_eq!(
            pieces.chain(uncertain).collect::<String>(),
            *expected,
            "{setting}: {text}"
        );
    }
}

#[test]
fn a_plain_name_is_rewritten_only_where_it_must_be_a_host() {
    check(
        &names(
            "Service/redis Service/peers StatefulSet/db ConfigMap/settings ServiceAccount/web",
            None,
        ),
        &[
            ("CACHE", "redis:6379", "<redis>:6379"),
            ("CACHE", "redis://user@redis/0", "redis://user@<redis>/0"),
            (
                "",
                "x://redis:pw@redis:1/redis",
                "x://redis:pw@<redis>:1/redis",
            ),
            (
                "",
                "s3://redis/a docker://redis:7",
                "s3://redis/a docker://redis:7 ?redis",
            ),
            ("", "ops@redis", "ops@redis ?redis"),
            ("", "dns:///redis:6379", "dns:///<redis>:6379"),
            ("", "host=redis user=x", "host=<redis> user=x"),
            ("", "curl redis/health", "curl redis/health ?redis"),
            ("", "logs statefulset/db", "logs statefulset/db ?db"),
            ("", "redis.prod:6379", "redis.prod:6379 ?redis"),
            ("METRICS_NAMESPACE", "shop", "shop ?shop"),
            ("CACHE", "tcp://redis:1", "tcp://<redis>:1"),
            ("CACHE_HOST", "redis", "<redis>"),
            ("--hosts", "redis,peers", "<redis>,<peers>"),
            ("", "--cache-addr=redis", "--cache-addr=<redis>"),
            ("a.ini", "é\nhost = \"redis\"\n", "é\nhost = \"<redis>\"\n"),
            (
                "",
                "redis.shop.svc.cluster.local",
                "<redis>.<Namespace>.svc.cluster.local",
            ),
            ("", "http://redis.shop:80", "http://<redis>.<Namespace>:80"),
            ("", "redis.$(NAMESPACE).svc", "<redis>.$(NAMESPACE).svc"),
            ("", "db-0.peers,db-1.peers", "<db>-0.<peers>,<db>-1.<peers>"),
            ("", "db-${i}.peers", "<db>-${i}.<peers>"),
            ("", "$(HOSTNAME).peers:1", "$(HOSTNAME).<peers>:1"),
            (
                "",
                "--configmap=shop/settings",
                "--configmap=<Namespace>/<settings>",
            ),
            (
                "",
                "system:serviceaccount:shop:web",
                "system:serviceaccount:<Namespace>:<web>",
            ),
            ("WATCH_NAMESPACE", "shop", "<Namespace>"),
            ("BACKEND", "redis", "redis ?redis"),
            ("IMAGE", "redis:7", "redis:7 ?redis"),
            ("", "redis.other.svc", "redis.other.svc ?redis"),
            (
                "",
                "$REDIS_SERVICE_HOST",
                "$REDIS_SERVICE_HOST ?REDIS_SERVICE_HOST",
            ),
            (
                "",
                "upstream redis { server redis:6379; } proxy_pass http://redis;",
                "upstream redis { server <redis>:6379; } proxy_pass http://redis; ?redis ?redis",
            ),
            ("", "https://redis.io/redis", "https://redis.io/redis"),
            (
                "",
                "/etc/redis/redis.conf redis-cli",
                "/etc/redis/redis.conf redis-cli",
            ),
            ("TITLE", "shop", "shop"),
        ],
    );
}

#[test]
fn a_name_that_starts_with_the_release_is_rewritten_unless_it_is_a_file_or_a_label() {
    check(
        &names(
            "Service/demo-db ServiceAccount/demo-hook ValidatingWebhookConfiguration/demo-hook",
            Some("demo"),
        ),
        &[
            ("CLUSTER", "demo-db", "<db>"),
            (
                "",
                "--election-id=demo-db-leader",
                "--election-id=<db-leader>",
            ),
            (
                "",
                "--webhook-name=demo-hook --secret-name=demo-hook",
                "--webhook-name=<cluster hook> --secret-name=<hook>",
            ),
            (
                "",
                "-l app.kubernetes.io/instance=demo",
                "-l app.kubernetes.io/instance=<Instance>",
            ),
            ("", "-l app=demo-db", "-l app=demo-db ?demo-db"),
            ("", "/etc/demo-db/demo-db.conf", "/etc/demo-db/demo-db.conf"),
            ("", "demo-db.example.com", "demo-db.example.com ?demo-db"),
            ("", "a demo-mode demo", "a demo-mode demo"),
        ],
    );
}
