use serde_json::{from_value, json};

use super::*;

fn merged(wishes: Value) -> Result<Value> {
    let app = json!({"name": "app", "image": "a", "env": [{"name": "A", "value": "1"}]});
    let template = json!({"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [app]}});
    let mut template = from_value(template)?;
    from_value::<PodTemplateOverride>(wishes)?.merge_into(&mut template)?;
    Ok(json!(template))
}

#[test]
fn lists_merge_by_name_and_the_selectors_labels_stay() {
    let limits = |cpu| json!({"limits": {"cpu": cpu}});
    let b = json!({"name": "B", "value": "2"});
    let sidecar = json!({"name": "sidecar", "image": "s"});
    let found = merged(json!({
        "metadata": {"labels": {"app": "other", "team": "a"}},
        "spec": {"containers": [sidecar, {"name": "app", "env": [b], "resources": limits(json!(1))}]},
    }));
    let env = json!([{"name": "A", "value": "1"}, b]);
    let app = json!({"name": "app", "image": "a", "env": env, "resources": limits(json!("1"))});
    let labels = json!({"app": "web", "team": "a"});
    assert_eq!(
        found.unwrap(),
        json!({"metadata": {"labels": labels}, "spec": {"containers": [app, sidecar]}})
    );
}

#[test]
fn a_required_field_that_is_left_out_keeps_our_value() {
    let pod = |probe: Value, mounts: Value| {
        let app =
            json!({"name": "app", "readinessProbe": {"httpGet": probe}, "volumeMounts": mounts});
        json!({"spec": {"containers": [app]}})
    };
    let logs = json!({"name": "logs", "mountPath": "/logs"});
    let ours = pod(
        json!({"port": "web"}),
        json!([logs, {"name": "data", "mountPath": "/data"}]),
    );
    let wishes = pod(
        json!({"path": "/x"}),
        json!([{"mountPath": "/data", "readOnly": true}]),
    );
    let mut template = from_value(ours).unwrap();
    from_value::<PodTemplateOverride>(wishes)
        .unwrap()
        .merge_into(&mut template)
        .unwrap();
    let data = json!({"name": "data", "mountPath": "/data", "readOnly": true});
    assert_eq!(
        json!(template),
        pod(json!({"port": "web", "path": "/x"}), json!([logs, data]))
    );
}

#[test]
fn a_mistake_is_named() {
    for (spec, expected) in [
        (json!({"nodeSelectr": {}}), "no field spec.nodeSelectr;"),
        (
            json!({"containers": [{"name": "app", "imag": "b"}]}),
            "spec.containers[0].imag;",
        ),
        (
            json!({"nodeSelector": "ssd"}),
            "invalid type: string \"ssd\", expected a map",
        ),
    ] {
        let error = merged(json!({"spec": spec})).unwrap_err();
        assert!(
            error.reason == "InvalidOverride" && error.message.contains(expected),
            "{error}"
        );
    }
}

/// A template whose author has both granted something and taken much away.
fn hardened() -> PodTemplateSpec {
    let context = json!({
        "allowPrivilegeEscalation": false,
        "readOnlyRootFilesystem": true,
        "capabilities": {"drop": ["ALL"], "add": ["CHOWN"]},
    });
    let app = json!({
        "name": "app",
        "securityContext": context,
        "ports": [{"containerPort": 80, "hostPort": 80}],
        "volumeMounts": [{"name": "logs", "mountPath": "/logs", "readOnly": true}],
    });
    let pod = json!({
        "serviceAccountName": "app",
        "automountServiceAccountToken": false,
        "hostIPC": true,
        "hostUsers": false,
        "runtimeClassName": "sandbox",
        "securityContext": {"runAsNonRoot": true, "runAsUser": 1000, "seccompProfile": {"type": "RuntimeDefault"}},
        "containers": [app, {"name": "agent", "securityContext": {"privileged": true}}],
        "volumes": [{"name": "logs", "hostPath": {"path": "/var/log"}}],
    });
    from_value(json!({"spec": pod})).unwrap()
}

/// Overrides, each with the field that its refusal names and the privilege that allows it.
#[rustfmt::skip]
fn escalations() -> Vec<(Value, &'static str, &'static str)> {
    let pod = |spec: Value| json!({"spec": spec});
    let app = |mut fields: Value| {
        fields["name"] = "app".into();
        pod(json!({"containers": [fields]}))
    };
    let context = |context: Value| app(json!({"securityContext": context}));
    let sidecar = |context: Value| pod(json!({"initContainers": [{"name": "new", "securityContext": context}]}));
    let token = json!({"name": "token", "projected": {"sources": [{"serviceAccountToken": {"path": "t"}}]}});
    let app_armor = json!({"container.apparmor.security.beta.kubernetes.io/app": "unconfined"});
    vec![
        (pod(json!({"serviceAccountName": "admin"})), "serviceAccountName", "ServiceAccount"),
        (pod(json!({"serviceAccountName": null})), "serviceAccountName", "ServiceAccount"),
        (pod(json!({"serviceAccount": "admin"})), "serviceAccount", "ServiceAccount"),
        (pod(json!({"automountServiceAccountToken": null})), "automountServiceAccountToken", "ServiceAccount"),
        (pod(json!({"volumes": [token]})), "volumes[token].projected", "ServiceAccount"),
        (context(json!({"privileged": true})), "containers[app].securityContext.privileged", "Privileged"),
        (sidecar(json!({"privileged": true})), "initContainers[new].securityContext.privileged", "Privileged"),
        (pod(json!({"securityContext": {"windowsOptions": {"hostProcess": true}}})), "hostProcess", "Privileged"),
        (pod(json!({"volumes": [{"name": "root", "hostPath": {"path": "/"}}]})), "volumes[root].hostPath", "HostPath"),
        (pod(json!({"volumes": [{"name": "logs", "hostPath": {"path": "/"}}]})), "volumes[logs].hostPath", "HostPath"),
        (app(json!({"volumeMounts": [{"mountPath": "/logs", "readOnly": false}]})), "volumeMounts", "HostPath"),
        (pod(json!({"containers": [{"name": "new", "volumeMounts": [{"name": "logs", "mountPath": "/l"}]}]})), "containers[new].volumeMounts", "HostPath"),
        (pod(json!({"hostNetwork": true})), "hostNetwork", "HostNamespace"),
        (pod(json!({"hostPID": true})), "hostPID", "HostNamespace"),
        (pod(json!({"hostUsers": null})), "hostUsers", "HostNamespace"),
        (app(json!({"livenessProbe": {"httpGet": {"host": "node", "port": 1}}})), "livenessProbe.httpGet.host", "HostNamespace"),
        (app(json!({"ports": [{"containerPort": 80, "hostPort": 22}]})), "ports", "HostPort"),
        (context(json!({"capabilities": {"add": ["SYS_ADMIN"]}})), "capabilities.add", "Capabilities"),
        (context(json!({"capabilities": {"drop": []}})), "capabilities.drop", "Capabilities"),
        (context(json!({"allowPrivilegeEscalation": null})), "allowPrivilegeEscalation", "PrivilegeEscalation"),
        (sidecar(json!({"allowPrivilegeEscalation": true})), "allowPrivilegeEscalation", "PrivilegeEscalation"),
        (context(json!({"runAsUser": 0})), "runAsUser", "Root"),
        (pod(json!({"securityContext": {"runAsUser": null}})), "runAsUser", "Root"),
        (sidecar(json!({"runAsNonRoot": false})), "runAsNonRoot", "Root"),
        (context(json!({"seccompProfile": {"type": "Unconfined"}})), "seccompProfile", "Unconfined"),
        (pod(json!({"securityContext": {"seccompProfile": null}})), "seccompProfile", "Unconfined"),
        (context(json!({"appArmorProfile": {"type": "Unconfined"}})), "appArmorProfile", "Unconfined"),
        (json!({"metadata": {"annotations": app_armor}}), "apparmor", "Unconfined"),
        (context(json!({"seLinuxOptions": {"type": "spc_t"}})), "seLinuxOptions", "Unconfined"),
        (context(json!({"procMount": "Unmasked"})), "procMount", "Unconfined"),
        (context(json!({"readOnlyRootFilesystem": false})), "readOnlyRootFilesystem", "Unconfined"),
        (pod(json!({"securityContext": {"sysctls": [{"name": "kernel.msgmax", "value": "1"}]}})), "sysctls", "Unconfined"),
        (pod(json!({"runtimeClassName": "runc"})), "runtimeClassName", "Unconfined"),
    ]
}

#[test]
fn an_override_that_gives_the_pod_more_power_is_refused() {
    let mut missed = Vec::new();
    for (patch, field, privilege) in escalations() {
        let mut template = hardened();
        let patch: PodTemplateOverride = from_value(patch).unwrap();
        let refusal = patch.merge_into(&mut template).err();
        let message = refusal.map(|error| error.message).unwrap_or_default();
        let privilege = format!("PodPrivilege::{privilege}");
        if !message.contains(field) || !message.contains(&privilege) || template != hardened() {
            missed.push((field, message));
        }
    }
    assert_eq!(missed, []);
}

#[test]
fn the_author_can_allow_each_privilege_by_itself() {
    use PodPrivilege::*;
    let all = [
        ServiceAccount,
        Privileged,
        HostPath,
        HostNamespace,
        HostPort,
        Capabilities,
        PrivilegeEscalation,
        Root,
        Unconfined,
    ];
    for (patch, field, needed) in escalations() {
        let patch: PodTemplateOverride = from_value(patch).unwrap();
        for privilege in all {
            let merged = patch.merge_into_allowing(&mut hardened(), &[privilege]);
            let is_needed = format!("{privilege:?}") == needed;
            assert_eq!(merged.is_ok(), is_needed, "{field} {privilege:?}");
        }
    }
}

#[test]
fn what_the_author_grants_stays_and_may_be_repeated_or_tightened() {
    let context = json!({"runAsUser": 2000, "capabilities": {"add": ["NET_BIND_SERVICE"]}});
    let app = json!({"name": "app", "securityContext": context, "env": [{"name": "A"}]});
    let sidecar = json!({"name": "new", "ports": [{"containerPort": 81}]});
    let spec = json!({"serviceAccountName": "app", "hostPID": false, "containers": [app, sidecar]});
    let mut template = hardened();
    let patch: PodTemplateOverride = from_value(json!({"spec": spec})).unwrap();
    patch.merge_into(&mut template).unwrap();

    let merged = json!(template.spec);
    let ours = json!(hardened().spec);
    for granted in [
        "/serviceAccountName",
        "/hostIPC",
        "/volumes",
        "/containers/0/ports",
        "/containers/1",
    ] {
        assert_eq!(merged.pointer(granted), ours.pointer(granted));
    }
}

#[test]
fn the_selectors_labels_cannot_be_removed() {
    for metadata in [json!(null), json!({"labels": {"app": null}})] {
        let found = merged(json!({"metadata": metadata})).unwrap();
        assert_eq!(found["metadata"]["labels"], json!({"app": "web"}));
    }
}

#[test]
fn a_node_selector_replaces_the_authors_as_in_earlier_releases() {
    let mut template =
        from_value(json!({"spec": {"containers": [], "nodeSelector": {"pool": "a"}}})).unwrap();
    let wishes = json!({"spec": {"nodeSelector": {"disk": "ssd"}}});
    from_value::<PodTemplateOverride>(wishes)
        .unwrap()
        .merge_into(&mut template)
        .unwrap();
    assert_eq!(
        json!(template)["spec"]["nodeSelector"],
        json!({"disk": "ssd"})
    );
}

#[test]
fn removing_a_hardened_container_gains_no_privilege() {
    let containers = json!([{"name": "app", "$patch": "delete"}]);
    let patch: PodTemplateOverride =
        from_value(json!({"spec": {"containers": containers}})).unwrap();
    let mut template = hardened();
    patch.merge_into(&mut template).unwrap();
    let containers = template.spec.unwrap().containers;
    assert!(containers.iter().all(|container| container.name != "app"));
}

#[test]
fn a_container_under_a_new_name_is_held_to_the_one_that_it_replaces() {
    let containers =
        json!([{"name": "app", "$patch": "delete"}, {"name": "renamed", "image": "x"}]);
    let patch: PodTemplateOverride =
        from_value(json!({"spec": {"containers": containers}})).unwrap();
    let error = patch.merge_into(&mut hardened()).unwrap_err();
    assert!(
        error
            .message
            .contains("containers[renamed].securityContext"),
        "{error}"
    );
}
