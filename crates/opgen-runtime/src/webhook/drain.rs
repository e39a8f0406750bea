//! Keeps answering after SIGTERM, as a Service goes on sending requests to a pod that is being deleted.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

use crate::system::debug_switches::scaled;

/// For every node to have heard of the deletion, whether or not requests are arriving.
const SHORTEST: Duration = Duration::from_secs(5);
const QUIET: Duration = Duration::from_secs(3);
/// Within a pod's 30 s of grace.
const LONGEST: Duration = Duration::from_secs(25);
const LOOK_EVERY: Duration = Duration::from_millis(100);

#[derive(Default)]
pub(crate) struct Traffic(Mutex<Seen>);

#[derive(Default)]
struct Seen {
    under_way: usize,
    last_answer: Option<Instant>,
    is_draining: bool,
}

/// A request, until this is dropped.
pub(super) struct UnderWay(Arc<Traffic>);

impl Traffic {
    pub(super) fn begin(self: &Arc<Self>) -> UnderWay {
        self.0.lock().under_way += 1;
        UnderWay(self.clone())
    }

    /// The API server keeps its connections to a pod that a Service has dropped, so answers then end them.
    pub(super) fn is_draining(&self) -> bool {
        self.0.lock().is_draining
    }

    /// Returns when requests have stopped coming.
    pub async fn drain(&self) {
        let started = Instant::now();
        self.0.lock().is_draining = true;
        sleep(scaled(SHORTEST)).await;
        while !self.is_quiet() && started.elapsed() < scaled(LONGEST) {
            sleep(LOOK_EVERY).await;
        }
    }

    fn is_quiet(&self) -> bool {
        let seen = self.0.lock();
        seen.under_way == 0
            && seen
                .last_answer
                .is_none_or(|time| time.elapsed() >= scaled(QUIET))
    }
}

impl Drop for UnderWay {
    fn drop(&mut self) {
        let mut seen = self.0.0.lock();
        seen.under_way -= 1;
        seen.last_answer = Some(Instant::now());
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tests::seconds;

    #[tokio::test(start_paused = true)]
    async fn it_lasts_while_requests_come_but_not_past_the_pods_grace() {
        for (busy_for, expected) in [(0, 5), (10, 13), (60, 25)] {
            let traffic = Arc::<Traffic>::default();
            let started = Instant::now();
            let request = traffic.begin();
            tokio::spawn(async move {
                sleep(seconds(busy_for)).await;
                drop(request);
            });
            traffic.drain().await;
            assert_eq!(started.elapsed().as_secs(), expected);
        }
    }
}
