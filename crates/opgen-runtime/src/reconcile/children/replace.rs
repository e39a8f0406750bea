//! Deletes a child whose immutable fields are to change. A later reconcile creates it again.

use std::sync::Arc;

use serde_json::Value;

use super::{carried_over, delete::delete_found, lookup::Children, loss::forbidden_loss};
use crate::{
    cluster::seam::Dependents,
    decisions::{
        events::{Event, EventType},
        hand_over::HandedOver,
        quota::fits_in_place_of,
        replacement::{adopts_pods, without_held_allocations},
    },
    model::{
        error::{Error, Result},
        object::Object,
    },
    reconcile::events,
};

/// Returns the wait for the new child, or why there will be none.
pub(super) async fn replace(
    children: &Children,
    live: Arc<Object>,
    body: &Value,
    handed_over: &HandedOver,
    dependents: Dependents,
) -> Error {
    let what = format!("{} {}", children.kind().name(), live.key.name);
    let deleting = async {
        let kept = handed_over.as_in(&live.value());
        require_replaceable(children, &live, &kept.put_into(body.clone()), dependents).await?;
        carried_over::store(children, &live.key, &kept).await?;
        delete_found(children, live.clone(), dependents).await
    };
    if let Err(error) = deleting.await {
        return error;
    }
    let note = format!("deleted {what} to create it again, as an immutable field has changed");
    events::send(
        children.session(),
        Event::new(EventType::Normal, "Replacing", note),
    )
    .await;
    Error::waiting_for(format!("{what} to be replaced"))
}

pub(super) async fn require_replaceable(
    children: &Children,
    live: &Object,
    body: &Value,
    dependents: Dependents,
) -> Result<()> {
    let session = children.session();
    let kind = children.kind();
    require_dry_run(children)?;
    // An earlier release did not note how a Secret was made, but this one is being applied.
    let is_applied_secret = kind.is("", "Secret") && !live.is_created_once;
    if let Some(loss) =
        forbidden_loss(session, kind, live, dependents).filter(|_| !is_applied_secret)
    {
        return Err(Error::terminal(format!(
            "an immutable field has changed, and replacing it would {}; \
             undo the change, or call Controller::always_prune::<{}>",
            loss.consequence(),
            kind.name()
        )));
    }
    if dependents == Dependents::Orphaned && !adopts_pods(body, &live.value()) {
        return Err(Error::terminal(
            "it cannot be replaced and keep its pods, as the new selector does not match them; \
             undo the change, or use ApplyOptions::replace",
        ));
    }
    require_acceptable(children, live, body).await
}

/// A dry run, which overlooks what the server refuses only because `live` is still there.
async fn require_acceptable(children: &Children, live: &Object, body: &Value) -> Result<()> {
    let cluster = &children.session().cluster;
    let kind = children.kind();
    let old = live.value();
    let body = without_held_allocations(kind, body.clone(), &old);
    match cluster.check_create(kind, &live.key, &body).await {
        Err(kube::Error::Api(refusal)) if fits_in_place_of(&refusal, kind, &old) => Ok(()),
        Err(error) => Err(Error::from(error).while_doing("its replacement would be refused")),
        Ok(()) => Ok(()),
    }
}

/// A dry run of a create has no name in its URL, so no rule with `resourceNames` allows it.
fn require_dry_run(children: &Children) -> Result<()> {
    if children.scope.is_limited_to_names() {
        Err(Error::terminal(
            "it would have to be replaced, which a role that is limited to names does not allow; \
             undo the change, or limit the parameter to a namespace instead",
        ))
    } else {
        Ok(())
    }
}
