//! Whether a child may be deleted as a side effect: by a prune, or to be replaced.

use opgen_common::irreplaceable::Loss;

use super::receipt::is_recorded_as_completed;
use crate::{
    cluster::seam::Dependents,
    model::{kind::Kind, object::Object},
    reconcile::session::Session,
};

/// How many generations of dependents are looked at, as owner references can form a circle.
const DEEPEST: u32 = 8;

/// What deleting `child` would lose for good, unless the author has allowed that.
pub(super) fn forbidden_loss(
    session: &Session,
    kind: &Kind,
    child: &Object,
    dependents: Dependents,
) -> Option<Loss> {
    match dependents {
        Dependents::Orphaned => {
            own_loss(session, kind, child).filter(|loss| *loss != Loss::ItsClaims)
        }
        _ => loss_within(session, kind, child, DEEPEST),
    }
}

/// A child of one of the operator's own kinds may take a claim or a password with it.
fn loss_within(session: &Session, kind: &Kind, object: &Object, depth: u32) -> Option<Loss> {
    own_loss(session, kind, object).or_else(|| {
        // The claims that a pod owns are its ephemeral volumes.
        if depth == 0 || session.controller.always_prunes(kind) || kind.is("", "Pod") {
            return None;
        }
        let mut dependents = session.cluster.cached_dependents(object).into_iter();
        dependents.find_map(|(kind, dependent)| {
            // Another controller's Secret, such as a certificate, is that controller's to make again.
            let is_others_secret = kind.is("", "Secret") && !dependent.labelled;
            match loss_within(session, &kind, &dependent, depth - 1)? {
                Loss::Claim => Some(Loss::ItsClaims),
                Loss::Run => None,
                Loss::Generated if is_others_secret => None,
                loss => Some(loss),
            }
        })
    })
}

fn own_loss(session: &Session, kind: &Kind, object: &Object) -> Option<Loss> {
    let controller = &session.controller;
    let value = object.value();
    Loss::of(kind.group(), kind.name(), &value).filter(|loss| match loss {
        _ if controller.always_prunes(kind) => false,
        Loss::Claim | Loss::ItsClaims => !controller.prunes_claims,
        Loss::Run => !is_recorded_as_completed(session, &object.key, &value),
        Loss::Contents | Loss::Generated => true,
    })
}
