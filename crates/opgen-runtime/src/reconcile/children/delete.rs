//! Deletes children: one that the author names, or those that a reconcile never asked for.

use std::sync::Arc;

use super::lookup::Children;
use crate::{
    cluster::seam::{Scope, View},
    decisions::pruning::Seen,
    error::{Error, Result},
    object::Object,
    reconcile::session::Session,
};

pub(crate) async fn delete(children: &Children, name: &str) -> Result<()> {
    let Some(child) = children.get(name)? else {
        return Ok(());
    };
    if !child.deleting {
        send(&children.session, &children.view, &child).await?;
    }
    children.note(child.key.clone(), Seen::Deleted(child));
    Ok(())
}

pub(crate) async fn prune(session: &Session) -> Result<()> {
    let controller = &session.controller;
    for view in (controller.views.iter()).filter(|view| view.scope == Scope::Children) {
        let cached = session.cluster.cache(view)?.owned_by(&session.owner);
        let unwanted =
            (session.record().children).to_prune(&view.kind, cached, controller.prunes_claims);
        for child in &unwanted {
            send(session, view, child).await?;
        }
    }
    Ok(())
}

async fn send(session: &Session, view: &View, child: &Arc<Object>) -> Result<()> {
    let what = format!("{} {}", view.kind.name(), child.key.name);
    let deleted = session.cluster.delete(view, child).await;
    deleted.map_err(|error| Error::from(error).while_doing(format!("cannot delete {what}")))?;
    tracing::info!("deleted {what}");
    Ok(())
}
