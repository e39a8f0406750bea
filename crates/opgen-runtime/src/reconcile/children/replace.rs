//! Deletes a child whose immutable fields are to change. A later reconcile creates it again.

use std::sync::Arc;

use serde_json::Value;

use super::{delete::delete_found, lookup::Children, loss::forbidden_loss};
use crate::{
    cluster::seam::Dependents,
    decisions::{
        events::{Event, EventType},
        replacement::adopts_pods,
    },
    error::{Class, Error, Result},
    object::Object,
    reconcile::events,
};

/// Returns the wait for the new child, or why there will be none.
pub(super) async fn replace(
    children: &Children,
    live: Arc<Object>,
    body: &Value,
    dependents: Dependents,
) -> Error {
    let what = format!("{} {}", children.kind().name(), live.key.name);
    let deleting = async {
        require_replaceable(children, &live, body, dependents).await?;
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
    Error::new(
        Class::Waiting,
        "Waiting",
        format!("waiting for {what} to be replaced"),
    )
}

async fn require_replaceable(
    children: &Children,
    live: &Object,
    body: &Value,
    dependents: Dependents,
) -> Result<()> {
    let (session, kind) = (children.session(), children.kind());
    require_dry_run(children)?;
    if let Some(loss) = forbidden_loss(session, kind, live, dependents) {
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
    let checked = session.cluster.check_create(kind, &live.key, body).await;
    checked.map_err(|error| Error::from(error).while_doing("its replacement would be refused"))
}

/// A dry run of a create has no name in its URL, so no rule with `resourceNames` allows it.
pub(super) fn require_dry_run(children: &Children) -> Result<()> {
    match children.reach.is_limited_to_names() {
        true => Err(Error::terminal(
            "it would have to be replaced, which a role that is limited to names does not allow; \
             undo the change, or limit the parameter to a namespace instead",
        )),
        false => Ok(()),
    }
}
