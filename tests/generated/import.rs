use crate::support::*;

#[test]
fn a_kubebuilder_project_is_replayed_with_its_crds_and_samples() {
    let old = Project::empty("go");
    let (crd, sample) = awkward_crd()
        .split_once("---\n")
        .map(|(a, b)| (a.to_owned(), b.to_owned()))
        .unwrap();
    old.write("config/crd/bases/odd.yaml", &crd);
    old.write("config/samples/odd_v1_oddity.yaml", &sample);
    old.write("config/crd/bases/.gitkeep", "");
    old.write(
        "config/crd/bases/kustomization.yaml",
        "resources: [odd.yaml]",
    );
    let more_samples = [
        "config/samples/a/it.yaml",
        "config/samples/b/it.yaml",
        "config/samples/it.yml",
    ];
    more_samples.iter().for_each(|it| old.write(it, &sample));
    old.write(
        "config/samples/odd_v1_lost.yaml",
        "apiVersion: odd.example.org/v1\nkind: Lost\nspec:\n  # Add fields here\n",
    );
    old.write("internal/controller/oddity_controller.go", "");
    let resource = |more: &str| {
        format!("- {{domain: example.org, group: odd, api: {{namespaced: true}}, {more}}}\n")
    };
    let resources = [
        resource("kind: Oddity, version: v1, controller: true, webhooks: {validation: true, conversion: true, spoke: [v1alpha1]}"),
        resource("kind: Oddity, version: v1alpha1, webhooks: {conversion: true}"),
        resource("kind: Lost, version: v1, controller: true"),
        "- {core: true, group: core, domain: k8s.io, kind: Pod, version: v1, webhooks: {defaulting: true}}\n".to_owned(),
        "- {external: true, group: cert-manager, domain: io, kind: Certificate, version: v1, controller: true}\n".to_owned(),
    ];
    old.write(
        "PROJECT",
        &format!(
            "domain: example.org\nprojectName: go\nversion: \"3\"\nresources:\n{}",
            resources.concat()
        ),
    );

    let new = Project::empty("ported");
    new.refuses("init --from ../nothing", &["there is no file"]);
    let started = new
        .opgen(&format!("init --from {}/PROJECT", old.root.display()))
        .ok();
    assert_has(
        started.stderr,
        &[
            "oddity_controller.go",
            "the fields of Lost",
            "Certificate of cert-manager.io",
        ],
    );
    assert_eq!(new.read("config/samples/odd_v1_oddity.yaml"), sample);
    assert_has(
        new.read("config/samples/odd_v1_lost.yaml"),
        &["lost-sample"],
    );
    assert_eq!(more_samples.map(|it| new.read(it)), [&*sample; 3]);
    new.backdate_runtime();
    new.opgen("gen").ok();
    assert_has(
        new.read("config/manager/webhooks.yaml"),
        &["/validate-odd-example-org-v1-oddity", "/mutate--v1-pod"],
    );
    assert_has(
        new.read("config/crd/bases/odd.example.org_oddities.yaml"),
        &["strategy: Webhook"],
    );
}
