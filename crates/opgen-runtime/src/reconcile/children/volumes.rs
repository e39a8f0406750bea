//! Grows a StatefulSet's volumes: first its claims, then its templates, which are immutable.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{
    apply::{Mode, apply, body_for},
    lookup::Children,
    options::ApplyOptions,
    replace::require_replaceable,
};
use crate::{
    cluster::seam::Dependents,
    decisions::{
        dropped_fields::immutable,
        events::{Event, EventType},
        quantity::is_larger,
        replacement::{has_grown, other_immutable_change, size_of, volumes},
    },
    model::{
        error::{Class, Result},
        object::{Key, Object},
    },
    reconcile::{
        edit::{Editing, Part},
        events,
        handle_scope::HandleScope,
        target::Pinned,
    },
};

pub(crate) async fn apply_growing(
    sets: &Children,
    claims: &HandleScope,
    desired: Value,
    mut options: ApplyOptions,
) -> Result<Arc<Object>> {
    let session = sets.session();
    let key = sets.key_of(&desired)?;
    session.record().children.keep(sets.kind(), &key);
    let live = match sets.current(&key)? {
        // The claims of that name may be those of somebody else's set, which no cache has.
        None => sets.scope.read(&key).await?,
        cached => cached,
    };
    match live {
        // The old set may have made a claim since they were grown.
        None => grow_claims(claims, &key, &desired, &Value::Null).await?,
        Some(live) if live.is_owned_by(&session.owner) && !live.deleting => {
            let must_grow = must_grow(sets, &live, &desired, &options).await;
            let action = format!("cannot apply StatefulSet {}", key.name);
            if must_grow.map_err(|error| error.while_doing(action))? {
                grow_claims(claims, &key, &desired, &live.value()).await?;
                options = options.replace_keeping_pods();
            }
        }
        Some(_) => {}
    }
    apply(sets, desired, Mode::Apply(options)).await
}

/// Whether a volume has grown. A claim cannot shrink again, so this fails if the set could not follow.
async fn must_grow(
    sets: &Children,
    live: &Object,
    desired: &Value,
    options: &ApplyOptions,
) -> Result<bool> {
    let stored = live.value();
    if !has_grown(desired, &stored)? {
        return Ok(false);
    }
    if options.replacement.is_none()
        && let Some(field) = other_immutable_change(desired, &stored)
    {
        return Err(immutable(&format!("{field} is immutable")));
    }
    let body = body_for(sets, &live.key, desired.clone())?;
    require_replaceable(sets, live, &body, Dependents::Orphaned).await?;
    Ok(true)
}

/// Grows the claims of every pod, and those that a scale-down has left behind them.
async fn grow_claims(claims: &HandleScope, set: &Key, desired: &Value, live: &Value) -> Result<()> {
    let first_of = |set: &Value| set["spec"]["ordinals"]["start"].as_u64().unwrap_or(0);
    let end_of = |set: &Value| first_of(set) + set["spec"]["replicas"].as_u64().unwrap_or(0);
    for (volume, size) in volumes(desired) {
        let change = &|claim: &Value| {
            let mut grown = claim.clone();
            if is_larger(size, size_of(claim)) {
                let request = json!({"spec": {"resources": {"requests": {"storage": size}}}});
                json_patch::merge(&mut grown, &request);
            }
            Ok([claim.clone(), grown])
        };
        for ordinal in first_of(desired).. {
            let name = format!("{volume}-{}-{ordinal}", set.name);
            let editing = Editing {
                scope: claims,
                target: Pinned::by_name(claims.key_in(&set.namespace, &name)?),
                part: Part::Object,
                change,
            };
            match editing.run(None).await {
                Ok(None) if ordinal >= end_of(live) => break,
                // Without a set there is nothing to protect by stopping, and an unbound claim, which cannot
                // grow, may be waiting for the set to make its pod.
                Err(error)
                    if live.is_null()
                        && error.class == Class::Blocked
                        && is_readable(claims, set, &name).await =>
                {
                    let event = Event::new(EventType::Warning, "VolumeNotGrown", &error.message);
                    if let Some(session) = claims.caller.session() {
                        events::send(session, event).await;
                    }
                }
                other => drop(other?),
            }
        }
    }
    Ok(())
}

/// The loop over ordinals goes on only past a claim that can be read, as a refusal to read would be the
/// same for every ordinal, without end.
async fn is_readable(claims: &HandleScope, set: &Key, name: &str) -> bool {
    let found = claims.read(&Key::new(&set.namespace, name)).await;
    found.is_ok_and(|claim| claim.is_some())
}
