//! What happens when. Times are those of an operator whose timers are not shortened.

use std::{fmt, time::Duration};

use fastrand::Rng;
use serde_json::{Value, json};

use super::cast::Cast;
use crate::{
    local::faults::{Fault, Traffic},
    seconds,
};

pub(super) struct Schedule {
    /// Each with the pause before it.
    pub(super) steps: Vec<(Duration, Step)>,
}

#[derive(Debug)]
pub(super) enum Step {
    /// Creates the Ledger if there is none.
    Apply(Spec),
    /// Also puts back what a Journal may have removed.
    Annotate,
    Delete,
    DeleteChild,
    /// The leader is started again at once.
    Kill,
    Terminate,
    /// Neither replica can list or watch one kind, as when its conversion webhook is broken.
    Outage {
        resource: &'static str,
        lasts: Duration,
    },
    /// The listed Entry has a value that the operator's type lacks.
    Undecodable {
        lasts: Duration,
    },
    /// While no replica runs, everything is deleted and restored from a backup, with new uids.
    Restore,
    Inject {
        on_leader: bool,
        fault: Fault,
        traffic: Traffic,
        lasts: Duration,
    },
}

#[derive(Clone, Debug, Default)]
pub(super) struct Spec {
    value: u8,
    password: bool,
    extra: bool,
    takes: Duration,
    ending: Ending,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Ending {
    #[default]
    Done,
    Fails,
    ReturnsEarly,
    IgnoresRefusal,
}

impl Schedule {
    pub(super) fn draw(seed: u64, cast: Cast) -> Self {
        let mut random = Rng::with_seed(seed);
        let mut spec = Spec::default();
        let mut steps = Vec::new();
        for index in 0..random.usize(8..=14) {
            let pause = pick(&mut random, &[0, 100, 1000, 2000, 3000, 8000]);
            // It starts with a fault as often as with an object.
            let step = match random.u8(..if index < 2 { 13 } else { 23 }) {
                0..6 => Step::draw_fault(&mut random, cast),
                6..13 => {
                    spec.edit(&mut random);
                    Step::Apply(spec.clone())
                }
                13 => Step::Annotate,
                14..16 => Step::Delete,
                16 => Step::DeleteChild,
                17 => Step::Kill,
                18..20 => Step::Terminate,
                20 => Step::draw_outage(&mut random, cast),
                21 => Step::Undecodable {
                    lasts: seconds(pick(&mut random, &[5, 20, 45])),
                },
                _ => Step::Restore,
            };
            steps.push((Duration::from_millis(pause), step));
        }
        Self { steps }
    }
}

impl Step {
    fn draw_outage(random: &mut Rng, cast: Cast) -> Self {
        let resources = [cast.resources()[0], "configmaps", "secrets", "entries"];
        Self::Outage {
            resource: resources[random.usize(..resources.len())],
            lasts: seconds(pick(random, &[45, 80])),
        }
    }

    fn draw_fault(random: &mut Rng, cast: Cast) -> Self {
        let (fault, traffic) = Fault::draw(random.u64(..), cast.resources(), seconds(6));
        Self::Inject {
            on_leader: random.u8(..3) > 0,
            fault,
            traffic,
            lasts: seconds(pick(random, &[1, 5, 20, 45, 80])),
        }
    }
}

impl Spec {
    /// Few values, so that a spec often returns to an earlier one.
    fn edit(&mut self, random: &mut Rng) {
        self.ending = match random.u8(..10) {
            0 => Ending::Fails,
            1 | 2 => Ending::ReturnsEarly,
            3 => Ending::IgnoresRefusal,
            _ => Ending::Done,
        };
        self.takes = seconds(pick(random, &[0, 0, 0, 3]));
        match random.u8(..4) {
            0 => self.password = !self.password,
            1 => self.extra = !self.extra,
            _ => self.value = (self.value + random.u8(1..3)) % 3,
        }
    }

    pub(super) fn at_speed(&self, speed: u32) -> Value {
        json!({
            "value": self.value.to_string(),
            "password": self.password,
            "extra": self.extra,
            "millis": (self.takes / speed).as_millis() as u64,
            "fails": self.ending == Ending::Fails,
            "early": self.ending == Ending::ReturnsEarly,
            "refused": self.ending == Ending::IgnoresRefusal,
        })
    }
}

fn pick(random: &mut Rng, options: &[u64]) -> u64 {
    options[random.usize(..options.len())]
}

impl fmt::Display for Schedule {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut at = Duration::ZERO;
        self.steps.iter().try_for_each(|(pause, step)| {
            at += *pause;
            writeln!(formatter, "{:>6.1} s  {step:?}", at.as_secs_f64())
        })
    }
}
