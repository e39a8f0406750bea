//! Loses a Ledger and its children, and restores them as a backup tool would.

use kube::{
    Api,
    api::{DynamicObject, ObjectMeta, Patch, PatchParams},
};
use serde_json::json;

use super::{
    admin::{Admin, unless_absent},
    history::RESTORED_FROM,
};

/// No operator may be running. It does nothing if there is no Ledger, or that is being deleted.
pub(super) async fn lose_and_restore(admin: &Admin) {
    let ledger = admin.ledgers.get_opt("ledger").await.unwrap();
    let Some(ledger) = ledger.filter(|ledger| ledger.metadata.deletion_timestamp.is_none()) else {
        return;
    };
    let mut children = Vec::new();
    for (api, name) in [
        (&admin.maps, "main"),
        (&admin.maps, "listed"),
        (&admin.maps, "extra"),
        (&admin.secrets, "password"),
    ] {
        children.extend(
            api.get_opt(name)
                .await
                .unwrap()
                .map(|child| (api, name, child)),
        );
    }

    // A finalizer cannot be added once it is being deleted, not even by a write that comes late.
    unless_absent(admin.ledgers.delete("ledger", &Default::default()).await);
    let release = Patch::Merge(json!({"metadata": {"finalizers": null}}));
    let params = PatchParams::default();
    unless_absent(admin.ledgers.patch("ledger", &params, &release).await);
    for (api, name, mut child) in children {
        unless_absent(api.delete(name, &Default::default()).await);
        let owner = child
            .metadata
            .labels
            .iter()
            .find_map(|labels| labels.get("opgen/owner-uid"));
        let owner = owner.cloned().unwrap_or_default();
        let annotations = child.metadata.annotations.get_or_insert_default();
        annotations.insert(RESTORED_FROM.to_owned(), owner);
        restore(api, child).await;
    }
    restore(&admin.ledgers, ledger).await;
}

/// With a new uid, no owner references and no status.
async fn restore(api: &Api<DynamicObject>, mut object: DynamicObject) {
    object.metadata = ObjectMeta {
        name: object.metadata.name,
        labels: object.metadata.labels,
        annotations: object.metadata.annotations,
        finalizers: object.metadata.finalizers,
        ..ObjectMeta::default()
    };
    object.data.as_object_mut().unwrap().remove("status");
    match api.create(&Default::default(), &object).await {
        // A create that a proxy had held back took the name. Backup tools skip such an object too.
        Err(kube::Error::Api(status)) if status.code == 409 => {}
        created => drop(created.unwrap()),
    }
}
