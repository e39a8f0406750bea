//! What happens when. Times are those of an operator whose timers are not shortened.

use std::{fmt, time::Duration};

use fastrand::Rng;
use serde_json::{Value, json};

use super::cast::Cast;
use crate::support::{
    local::faults::{Fault, Traffic},
    seconds,
};

pub struct Schedule {
    /// Each with the pause before it.
    pub steps: Vec<(Duration, Step)>,
}

#[derive(Debug)]
pub enum Step {
    /// Creates the Ledger if there is none.
    Apply(Spec),
    /// Also puts back what a Journal may have removed.
    Annotate,
    Delete,
    DeleteChild,
    /// The leader is started again at once.
    Kill,
    Terminate,
    Inject {
        on_leader: bool,
        fault: Fault,
        traffic: Traffic,
        lasts: Duration,
    },
}

#[derive(Clone, Debug, Default)]
pub struct Spec {
    value: u8,
    password: bool,
    extra: bool,
    takes: Duration,
    fails: bool,
}

impl Schedule {
    pub fn draw(seed: u64, cast: Cast) -> Self {
        let mut random = Rng::with_seed(seed);
        let mut spec = Spec::default();
        let mut steps = Vec::new();
        for index in 0..random.usize(8..=14) {
            let pause = pick(&mut random, &[0, 100, 1000, 2000, 3000, 8000]);
            // It starts with a fault as often as with an object.
            let step = match random.u8(..if index < 2 { 13 } else { 20 }) {
                0..6 => Step::draw_fault(&mut random, cast),
                6..13 => {
                    spec.edit(&mut random);
                    Step::Apply(spec.clone())
                }
                13 => Step::Annotate,
                14..16 => Step::Delete,
                16 => Step::DeleteChild,
                17 => Step::Kill,
                _ => Step::Terminate,
            };
            steps.push((Duration::from_millis(pause), step));
        }
        Self { steps }
    }
}

impl Step {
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
        self.fails = random.u8(..10) == 0;
        self.takes = seconds(pick(random, &[0, 0, 0, 3]));
        match random.u8(..4) {
            0 => self.password = !self.password,
            1 => self.extra = !self.extra,
            _ => self.value = (self.value + random.u8(1..3)) % 3,
        }
    }

    pub fn at_speed(&self, speed: u32) -> Value {
        json!({
            "value": self.value.to_string(),
            "password": self.password,
            "extra": self.extra,
            "millis": (self.takes / speed).as_millis() as u64,
            "fails": self.fails,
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
