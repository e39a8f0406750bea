//! `--against`: each edit of the working tree is held against one commit.

use crate::support::{verifying::*, *};

const AGAINST: &str = "--against HEAD --only upgrades,upgrade-pods,upgrade-data --timeout=8";
const CONTROLLER: &str = "src/controllers/shop.rs";
const CHILDREN: &str = "src/controllers/shop/children.rs";
const SECRETS: &str = "src/controllers/shop/secrets.rs";
const TYPES: &str = "src/api/apps/v1/shop.rs";

#[test]
fn an_upgrade_is_reported_if_it_restarts_pods_loses_data_or_does_not_converge() {
    let project = zoo("upgraded-zoo");
    project.refuses("verify --against HEAD", &["cannot find \"HEAD\""]);
    commit(&project);
    let finalizer = ".cleanup(cleanup).finalizer(\"example.com/other\")";
    for (edit, failing, evidence) in [
        (
            [CONTROLLER, "the licence covers", "the plan covers"],
            "",
            "",
        ),
        (
            [
                CHILDREN,
                "\"name\": \"web\", \"image\"",
                "\"name\": \"shop\", \"image\"",
            ],
            "upgrade-pods",
            "corner-web changes at /spec/template/spec/containers/0/name",
        ),
        (
            [CHILDREN, "json!({\"shop\":", "json!({\"store\":"],
            "upgrades",
            "field is immutable",
        ),
        (
            [SECRETS, "stored(\"password\")", "stored(\"secret\")"],
            "upgrade-data",
            "Secret default/corner-login has another password",
        ),
        (
            [
                TYPES,
                "    pub title:",
                "    #[serde(rename = \"name\")]\n    pub title:",
            ],
            "upgrade-data",
            "Shop default/corner has lost /spec/title",
        ),
        // The runtime releases the finalizer that it had under its former name.
        ([CONTROLLER, ".cleanup(cleanup)", finalizer], "", ""),
        (
            [
                CONTROLLER,
                "false => Outcome::done(())",
                "false => Outcome::waiting((), \"ever\")",
            ],
            "upgrades",
            "is held by [\"shops.apps.example.com/cleanup\"]",
        ),
    ] {
        project.replace(edit[0], edit[1], edit[2]);
        project.replace("config/samples/apps_v1_shop.yaml", "title:", "# title:");
        let run = verify(&project, "none", AGAINST).fails(failing);
        assert_has(run.evidence(failing), &[evidence]);
        assert_eq!(run.named("notRun"), "", "{run}");
        project.run("git", "checkout -- .").ok();
    }
}

#[test]
fn a_project_of_the_first_release_upgrades_with_no_restart() {
    let project = Project::empty("released-operator");
    let archive = fixture("released/0.1.0/project.tar.gz");
    let unpack = format!("-xzf {}", archive.display());
    project.run("tar", &unpack).ok();
    commit(&project);
    project.refuses("verify --explore", &["run `opgen upgrade`"]);
    project.opgen("upgrade").ok();
    let run = verify(&project, "", AGAINST).passes();
    assert_eq!(run.named("passed"), "upgrades upgrade-pods upgrade-data");
}
