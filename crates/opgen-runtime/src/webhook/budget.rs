//! Bounds the memory of all reviews together. Small ones share a budget, and large ones take turns.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

const MIB: usize = 1 << 20;
/// What one review may need. With the shared budgets, that stays within the chart's 256Mi.
pub(super) const LARGEST: usize = 144 * MIB;
const SMALL_BODY: usize = MIB / 4;
const SMALL_WORK: usize = 8 * MIB;

pub(super) struct Budget {
    bodies: Arc<Semaphore>,
    work: Arc<Semaphore>,
    turn: Arc<Semaphore>,
}

/// What a review holds until its answer has been sent.
pub(super) struct Share {
    permits: Vec<OwnedSemaphorePermit>,
    has_turn: bool,
}

impl Budget {
    /// For admission and for conversion. They are apart, as what a validator reads may need converting.
    pub fn pair() -> (Self, Self) {
        let turn = Arc::new(Semaphore::new(1));
        let budget = |bodies: usize, work: usize| Self {
            bodies: Arc::new(Semaphore::new(bodies * MIB)),
            work: Arc::new(Semaphore::new(work * MIB)),
            turn: turn.clone(),
        };
        (budget(6, 24), budget(2, 8))
    }

    /// Before a body of at most `length` bytes is read.
    pub async fn for_body(&self, length: usize) -> Share {
        let mut share = Share {
            permits: Vec::new(),
            has_turn: false,
        };
        self.take(&mut share, &self.bodies, length, SMALL_BODY)
            .await;
        share
    }

    /// Before it is decoded.
    pub async fn for_work(&self, share: &mut Share, bytes: usize) {
        self.take(share, &self.work, bytes, SMALL_WORK).await;
    }

    async fn take(&self, share: &mut Share, shared: &Arc<Semaphore>, bytes: usize, small: usize) {
        if share.has_turn {
            return;
        }
        share.has_turn = bytes > small;
        let permit = match share.has_turn {
            true => self.turn.clone().acquire_owned().await,
            false => shared.clone().acquire_many_owned(bytes as u32).await,
        };
        // No semaphore here is ever closed.
        share.permits.extend(permit.ok());
    }
}

/// About what one decoded copy of `json` takes. Its length says little: `{"a":0}` takes 100 times that.
pub(super) fn decoded_size(json: &[u8]) -> usize {
    let (mut size, mut is_in_string, mut is_escaped) = (json.len(), false, false);
    for byte in json {
        match (is_in_string, byte) {
            _ if std::mem::take(&mut is_escaped) => {}
            (true, b'\\') => is_escaped = true,
            (_, b'"') => is_in_string = !is_in_string,
            (false, b'{') => size = size.saturating_add(640),
            (false, b'[' | b',' | b':') => size = size.saturating_add(80),
            _ => {}
        }
    }
    size
}

/// Why something that would take `bytes` is refused, if it is.
pub(super) fn refusal(bytes: usize) -> Option<String> {
    (bytes > LARGEST).then(|| {
        let (needed, most) = (bytes / MIB, LARGEST / MIB);
        format!("it has so many fields that it would take {needed} MiB, and may take {most}; make it smaller")
    })
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[test]
    fn only_what_is_outside_strings_costs_more_than_its_length() {
        assert_eq!(decoded_size(br#""{[,:\"{\\""#), 11);
        assert_eq!(decoded_size(br#"{"a":["\\",1]}"#), 14 + 640 + 3 * 80);
    }

    #[test]
    fn large_reviews_take_turns_and_hold_no_small_one_up() {
        let (admission, conversion) = Budget::pair();
        let first = admission.for_body(7 * MIB).now_or_never().unwrap();
        assert!(conversion.for_body(30 * MIB).now_or_never().is_none());
        let mut small = admission.for_body(1000).now_or_never().unwrap();
        assert!(admission.for_work(&mut small, MIB).now_or_never().is_some());
        drop(first);
        assert!(conversion.for_body(30 * MIB).now_or_never().is_some());
    }

    #[test]
    fn small_reviews_wait_when_their_budget_is_spent() {
        let (admission, conversion) = Budget::pair();
        let admit = |budget: &Budget| budget.for_body(SMALL_BODY).now_or_never();
        let admitted = Vec::from_iter(std::iter::from_fn(|| admit(&admission)).take(100));
        assert_eq!(admitted.len(), 24);
        assert!(admit(&conversion).is_some());
    }
}
