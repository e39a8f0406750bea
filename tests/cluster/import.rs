use serde_json::json;

use crate::{
    CLUSTER,
    support::{imports::round_trips, operators::*, *},
};

#[test]
fn awkward_and_representative_crds_come_back_the_same_and_follow_edits() {
    let mut files = yaml_files(&fixture("crds"));
    files.push(fixture("awkward-crd.yaml"));
    let project = round_trips("imports", files);
    let ferry = project.read("src/api/harbour_example_org/v1/ferry.rs");
    assert_has(ferry, &["mod routes_types;", "mod vessel_types;"]);

    let (types, crd) = (
        "src/api/odd_example_org/v1/oddity.rs",
        "config/crd/bases/odd.example.org_oddities.yaml",
    );
    assert_has(
        project.read(types),
        &[
            "Vec<k8s_openapi::api::core::v1::VolumeDevice>",
            "pub string: Option<SpecOption>",
        ],
    );
    let shipped = yaml_documents(&project.read(crd)).remove(0);
    let fields = shipped
        .pointer("/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties")
        .unwrap();
    assert_eq!(
        fields["_"]["description"],
        "*/ {{ .X }} \"#\n```\nfn broken(\n```\n- a list\nlazily continued"
    );
    project.replace(types, "pub hosts:", "pub servers:");
    project.opgen("gen").ok();
    assert_has(project.read(crd), &["servers:"]);
    assert_lacks(project.read(crd), &["hosts:"]);
}

#[test]
fn a_reconciler_owns_somebody_elses_kind_and_an_object_may_lack_its_spec() {
    let crd = |kind: &str| {
        json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("{}s.theirs.example.com", kind.to_lowercase())},
            "spec": {"group": "theirs.example.com", "scope": "Namespaced",
                "names": {"kind": kind, "plural": format!("{}s", kind.to_lowercase())},
                "versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {
                    "type": "object", "properties": {"spec": {"type": "object", "properties": {"host": {"type": "string"}}}},
                }}}],
            },
        })
    };
    let project = Project::init("borrower", "").on(&CLUSTER.admin);
    project.write(
        "crds.json",
        &json!({"apiVersion": "v1", "kind": "List", "items": [crd("Permit"), crd("Site")]})
            .to_string(),
    );
    project
        .opgen("create api --from-crd crds.json --kind Permit --external")
        .ok();
    project
        .opgen("create api --from-crd crds.json --kind Site")
        .ok();
    let permit = "crate::api::theirs::v1::permit::Permit";
    project.replace(
        "src/controllers/site.rs",
        "Arc<Site>)",
        &format!("Arc<Site>, permits: opgen_runtime::Owns<{permit}>)"),
    );
    project.replace(
        "src/controllers/site.rs",
        "Ok(())",
        &format!("permits.apply({permit}::new(\"p\", Default::default())).await.map(drop)"),
    );
    let built = Box::leak(Box::new(Built::new(project)));
    assert_has(built.project.read("config/rbac/role.yaml"), &["- permits"]);
    let fixture = "config/fixtures/theirs.example.com_permits.yaml";
    let files = built.project.files().into_keys();
    assert_eq!(
        Vec::from_iter(files.filter(|it| it.contains("permits"))),
        [fixture]
    );

    let space = CLUSTER.new_space();
    space.apply(&yaml_documents(&built.project.read(fixture))[0]);
    built.project.make("install").ok();
    let _operator = Account::new(built, &space).run("");
    let site =
        json!({"apiVersion": "theirs.example.com/v1", "kind": "Site", "metadata": {"name": "s"}});
    until(
        || space.attempt("create -f -", &site.to_string()).err(),
        Option::is_none,
    );
    assert_eq!(
        space.wait_for("permit/p")["metadata"]["ownerReferences"][0]["kind"],
        "Site"
    );
}
