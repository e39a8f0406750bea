//! What opgen writes, before the real programs and libraries that read it. `make test-ecosystem` installs them.

use opgen_test_support as support;

mod bundle;
mod gitops;
mod kstatus;
mod prometheus;
mod statuses;
mod workflows;

use std::{path::PathBuf, process::Command, sync::LazyLock};

use support::{operators::LAB, *};

static CLUSTER: LazyLock<Cluster> = LazyLock::new(|| {
    let cluster = Cluster::start(&[&LAB.project]);
    cluster
        .admin
        .install_crds(&ecosystem().join("crds"))
        .unwrap();
    cluster
});

static JUDGE: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = repository().join("target/judge");
    std::fs::create_dir_all(&folder).unwrap();
    for (name, text) in snapshot(&repository().join("tests/ecosystem/judge")) {
        std::fs::write(folder.join(name), text).unwrap();
    }
    let mut go = Command::new("go");
    go.current_dir(&folder).env("CGO_ENABLED", "0");
    Outcome::of(go.args(["build", "-mod=mod", "-trimpath", "."])).ok();
    folder.join("judge")
});

fn judge(arguments: &[&str], input: &str) -> String {
    local::output_of(Command::new(&*JUDGE).args(arguments), input).unwrap()
}
