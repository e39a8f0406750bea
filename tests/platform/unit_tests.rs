//! The example's unit tests pass, and fail when its logic is broken.

use crate::support::platform::create;

/// A file under `src/`, some of its text, and a mistake in its place.
#[rustfmt::skip]
const MISTAKES: [(&str, &str, &str); 19] = [
    ("controllers/database.rs", "== DeletionPolicy::Retain", "!= DeletionPolicy::Retain"),
    ("controllers/database.rs", "secrets.get(&name)?.as_ref()", "None"),
    ("controllers/database.rs", "secret(&server)).await?;", "secret(&server)).await.ok();"),
    ("controllers/database.rs", "ensure(&login, &database).await?;", "ensure(&login, &database).await.ok();"),
    ("controllers/database.rs", ".requeue_after(POLL)", ""),
    ("controllers/database.rs", ".paused_when(is_paused)", ""),
    ("controllers/database/credentials.rs", "filter(|_| !is_rotated)", "filter(|_| true)"),
    ("controllers/database/credentials.rs", "Some([request].into())", "None"),
    ("controllers/postgres_server.rs", "server_ref == server", "server_ref != server"),
    ("controllers/postgres_server.rs", "if !databases.is_empty()", "if false"),
    ("controllers/postgres_server.rs", ".requeue_after(POLL)", ""),
    ("controllers/web_cluster.rs", "check).await? {", "check).await? && false {"),
    ("controllers/web_cluster.rs", "\"VersionChecked\", version", "\"VersionChecked\", \"any\""),
    ("controllers/web_cluster.rs", "&[&config, tls]", "&[&config]"),
    ("controllers/web_cluster.rs", "if web.spec.autoscaled", "if !web.spec.autoscaled"),
    ("controllers/web_cluster.rs", "apply_growing(set, &claims, ", "apply_with(set, "),
    ("controllers/web_cluster.rs", "budgets.apply(children::disruption_budget(&web)).await?;", ""),
    ("controllers/web_cluster/status.rs", "it.status == \"True\"", "it.status != \"True\""),
    ("webhooks/database/validation.rs", "deletion_timestamp.is_some()", "uid.is_none()"),
];

#[test]
fn each_mistake_fails_one_of_them() {
    let project = create();
    // Its own name, as other tests build the original meanwhile.
    project.write(
        "Cargo.toml",
        &project
            .read("Cargo.toml")
            .replace("platform-operator", "platform-mistakes"),
    );
    project.run("cargo", "test --lib").ok();
    for (file, right, wrong) in MISTAKES {
        let path = format!("src/{file}");
        let original = project.read(&path);
        project.replace(&path, right, wrong);
        eprintln!("{file}: {wrong} in place of {right}");
        project
            .run("cargo", "test --lib")
            .failed(&["test result: FAILED"]);
        project.write(&path, &original);
    }
}
