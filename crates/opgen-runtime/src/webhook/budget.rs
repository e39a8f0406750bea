//! Bounds the memory of all reviews together. Each webhook has a budget of its own for small ones, so that one
//! whose function hangs holds no other up. Large ones share a pool.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

const MIB: usize = 1 << 20;
/// The pool, and so what one review may need. With the rest, that stays within the chart's 256Mi.
pub(super) const LARGEST: usize = 144 * MIB;
const LARGE_BODIES: usize = 16 * MIB;
const SMALL_BODY: usize = MIB / 4;
/// These two are divided among the webhooks.
const SMALL_BODIES: usize = 8 * MIB;
const SMALL_WORK: usize = 32 * MIB;
/// For one object of a conversion. It leaves some of the pool to a validator that is reading that object.
const CONVERTED_OBJECT: usize = 96 * MIB;

pub(super) struct Budget {
    bodies: Arc<Semaphore>,
    work: Arc<Semaphore>,
    most_work: usize,
    large_bodies: Arc<Semaphore>,
    pool: Arc<Semaphore>,
}

/// What a review holds until its answer has been sent.
#[derive(Default)]
pub(super) struct Share {
    permits: Vec<OwnedSemaphorePermit>,
    covers_work: bool,
}

impl Budget {
    pub fn for_each_of(webhooks: usize) -> Vec<Self> {
        let semaphore = |bytes| Arc::new(Semaphore::new(bytes));
        let large_bodies = semaphore(LARGE_BODIES);
        let pool = semaphore(LARGEST);
        let budget = |_| Self {
            bodies: semaphore(SMALL_BODY.max(SMALL_BODIES / webhooks)),
            work: semaphore(SMALL_WORK / webhooks),
            most_work: SMALL_WORK / webhooks,
            large_bodies: large_bodies.clone(),
            pool: pool.clone(),
        };
        (0..webhooks).map(budget).collect()
    }

    /// Before a body of at most `length` bytes is read.
    pub async fn for_body(&self, length: usize, is_conversion: bool) -> Share {
        let mut share = Share::default();
        if length <= SMALL_BODY {
            share.take(&self.bodies, length).await;
        } else if is_conversion {
            share.take(&self.pool, conversion_limit(length)).await;
            share.covers_work = true;
        } else {
            share.take(&self.large_bodies, length).await;
        }
        share
    }

    /// Before it is decoded.
    pub async fn for_work(&self, share: &mut Share, bytes: usize) {
        match share.covers_work {
            true => {}
            false if bytes <= self.most_work => share.take(&self.work, bytes).await,
            false => share.take(&self.pool, bytes.min(LARGEST)).await,
        }
    }
}

impl Share {
    async fn take(&mut self, from: &Arc<Semaphore>, bytes: usize) {
        // No semaphore here is ever closed.
        let permit = from.clone().acquire_many_owned(bytes as u32).await;
        self.permits.extend(permit.ok());
    }
}

/// For a list of `length` bytes, its answer, and one object at a time.
pub(super) fn conversion_limit(length: usize) -> usize {
    LARGEST.min(2 * length + CONVERTED_OBJECT)
}

/// About what one decoded copy of some JSON takes. Its length says little: `{"a":0}` takes 100 times that.
pub(super) struct DecodedSize {
    pub as_value: usize,
    /// An item of a list has room for every field of its type, and a pod's `Volume` has 3 KiB of them.
    pub as_type: usize,
}

impl DecodedSize {
    pub fn of(json: &[u8]) -> Self {
        let mut objects = 0usize;
        let mut items = 0usize;
        let mut fields = 0usize;
        let mut is_in_string = false;
        let mut is_escaped = false;
        let mut previous = b':';
        for byte in json {
            match (is_in_string, byte) {
                _ if std::mem::take(&mut is_escaped) => {}
                (true, b'\\') => is_escaped = true,
                (_, b'"') => is_in_string = !is_in_string,
                (false, b'{') if previous == b':' => objects += 1,
                (false, b'{') => (objects, items) = (objects + 1, items + 1),
                (false, b'[' | b',' | b':') => (fields, previous) = (fields + 1, *byte),
                _ => {}
            }
        }
        let as_value = json.len() + 640 * objects + 80 * fields;
        Self {
            as_value,
            as_type: as_value + 3584 * items,
        }
    }
}

/// Why something that would take `bytes` is refused, if it is.
pub(super) fn refusal(bytes: usize, limit: usize) -> Option<String> {
    (bytes > limit).then(|| {
let needed = bytes / MIB;
let most = limit / MIB;
        format!("it has so many fields that it would take {needed} MiB, and may take {most}; make it smaller")
    })
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    fn admit(budget: &Budget, length: usize, work: usize, is_conversion: bool) -> Option<Share> {
        let mut share = budget.for_body(length, is_conversion).now_or_never()?;
        budget.for_work(&mut share, work).now_or_never()?;
        Some(share)
    }

    #[test]
    fn only_what_is_outside_strings_costs_more_than_its_length() {
        assert_eq!(DecodedSize::of(br#""{[,:\"{\\""#).as_type, 11);
        let size = DecodedSize::of(br#"{"a":["\\",{}]}"#);
        assert_eq!(size.as_value, 15 + 2 * 640 + 3 * 80);
        assert_eq!(size.as_type, size.as_value + 3584);
    }

    #[test]
    fn a_webhook_that_hangs_holds_up_no_small_review_of_another() {
        let budgets = Budget::for_each_of(4);
        let hanging = [(1000, MIB), (MIB, 36 * MIB)].map(|(length, work)| {
            let admitted = std::iter::from_fn(|| admit(&budgets[0], length, work, false));
            Vec::from_iter(admitted.take(100))
        });
        assert_eq!(hanging.each_ref().map(Vec::len), [8, 4]);
        assert!(admit(&budgets[1], 1000, MIB, false).is_some());
        assert!(admit(&budgets[1], MIB, 0, true).is_none());
        drop(hanging);
        assert!(admit(&budgets[1], 64 * MIB, 0, true).is_some());
    }

    #[test]
    fn a_large_review_can_read_a_large_object_that_needs_converting() {
        let budgets = Budget::for_each_of(2);
        let _review = admit(&budgets[0], MIB, 40 * MIB, false).unwrap();
        assert!(admit(&budgets[1], MIB, 40 * MIB, true).is_some());
    }
}
