//! The cases for one kind, in the order that tries every field soonest.

use fastrand::Rng;
use serde_json::Value;

use super::{
    fields::{Field, Source},
    pointer,
    values::{COUNT_STEP, FieldEdit},
};
use crate::cluster::verify::explore::walk::{Fault, Step, Walk};

const LONGEST_NAME: usize = 253;
/// A sweep puts its fault at up to this many requests. It ends sooner if the operator makes fewer.
const MOST_REQUESTS: usize = 10;
/// This many pods do no harm, so a number up to this is always tried.
const FEW: f64 = 32.0;
const WALKS_PER_FIELD: usize = 3;
/// Fields of Kubernetes' own types come this many rounds later, as they are many and mostly passed on unread.
const BUILT_IN_DELAY: usize = 4;

pub struct Plan {
    pub fields: Vec<Field>,
    pub cases: Vec<Case>,
}

/// A recipe for a walk. A plan holds recipes, as the objects of all its walks would be large.
#[derive(Clone, Debug, PartialEq)]
pub enum Case {
    Named(String),
    /// Creates the object with one field changed, edits it to the sample's value, and changes it again.
    Edit {
        field: usize,
        change: usize,
    },
    /// Edits a field back and forth, with a fault at each request in turn.
    Sweep {
        field: usize,
        fault: Sweep,
    },
    /// Edits a field back and forth, with restarts, lagging watches, hasty edits and a recreated object.
    Unsteady {
        field: usize,
    },
    /// The sample is deleted and created again and again, with a fault at each request in turn.
    Creations,
    /// Changes several fields at a time, as drawn from this seed.
    Random(u64),
}

impl Case {
    pub fn is_about_faults(&self) -> bool {
        matches!(self, Self::Sweep { .. } | Self::Creations)
    }

    pub fn is_edit_of(&self, index: usize) -> bool {
        matches!(self, Self::Edit { field, .. } if *field == index)
    }
}

impl Plan {
    pub fn new(source: &Source, seed: u64) -> Self {
        let random = &mut Rng::with_seed(seed);
        let mut fields = source.fields(random);
        random.shuffle(&mut fields);
        // A large schema has far more fields than any budget reaches, and those near its root matter most.
        fields.sort_by_key(|field| field.path.matches('.').count());
        let mut rounds = Vec::new();
        let name = source.sample["metadata"]["name"]
            .as_str()
            .unwrap_or_default();
        let padded = |length: usize| format!("{name:a<length$}");
        let names = [padded(LONGEST_NAME), padded(63), format!("1.{name}")];
        rounds.extend(
            names
                .into_iter()
                .zip([0, 2, 3])
                .map(|(name, round)| (round, Case::Named(name))),
        );
        rounds.push((5, Case::Creations));
        for (field, drawn) in fields
            .iter()
            .enumerate()
            .filter(|(_, drawn)| !drawn.changes.is_empty())
        {
            let delay = if drawn.is_built_in { BUILT_IN_DELAY } else { 0 };
            let edits =
                (0..drawn.changes.len()).map(|change| (change, Case::Edit { field, change }));
            let sweep = |fault| Case::Sweep { field, fault };
            // These take as long as five edits each. One comes early, as many such bugs show with any field.
            let early = if field == 0 { 1 } else { 4 };
            let disturbed = [
                (early, sweep(Sweep::Failure)),
                (early + 1, Case::Unsteady { field }),
                (early + 3, sweep(Sweep::Kill)),
                (10, sweep(Sweep::LostReply)),
            ];
            let random =
                (0..WALKS_PER_FIELD).map(|index| (6 + 2 * index, Case::Random(random.u64(..))));
            let cases = edits.chain(disturbed).chain(random);
            rounds.extend(cases.map(|(round, case)| (round + delay, case)));
        }
        rounds.sort_by_key(|(round, case)| (*round, !matches!(case, Case::Edit { .. })));
        let cases = rounds.into_iter().map(|(_, case)| case).collect();
        Self { fields, cases }
    }

    /// The fields that coverage counts, each with its index. A leaf counts even if it has no value to try, so
    /// that the summary shows it as missed. An object that cannot be absent or empty is tried through its leaves.
    pub fn fields_to_cover(&self) -> impl Iterator<Item = (usize, &Field)> {
        let fields = self.fields.iter().enumerate();
        fields.filter(|(_, field)| field.is_leaf || !field.changes.is_empty())
    }

    pub fn field_of(&self, case: &Case) -> Option<&Field> {
        match case {
            Case::Edit { field, .. } | Case::Sweep { field, .. } | Case::Unsteady { field } => {
                self.fields.get(*field)
            }
            _ => None,
        }
    }

    /// The objects between which a case goes.
    pub fn ends_of(&self, case: &Case) -> Option<[Value; 2]> {
        let field = self.field_of(case)?;
        let change = match case {
            Case::Edit { change, .. } => *change,
            _ => 0,
        };
        field.objects(field.changes.get(change)?)
    }

    pub fn walk(&self, case: &Case, sample: &Value) -> Option<Walk> {
        let numbers = 1..=MOST_REQUESTS;
        let ends = self.ends_of(case);
        let [from, to] = ends.as_ref().map_or([sample; 2], |[from, to]| [from, to]);
        let steps = match case {
            Case::Named(name) => {
                let named = pointer::with(sample, "/metadata/name", Some(&name.as_str().into()))?;
                return Some(vec![Step::to(&named)]);
            }
            Case::Random(seed) => return Some(self.random_walk(*seed, sample)),
            Case::Edit { .. } => vec![Step::to(from), Step::to(to)],
            Case::Sweep { fault, .. } => Vec::from_iter(
                numbers
                    .flat_map(|number| [from, to].map(|end| Step::to(end).with(fault.at(number)))),
            ),
            Case::Creations => Vec::from_iter(
                (1..=2 * MOST_REQUESTS)
                    .map(|number| Step::recreating(from).with(Fault::FailedRequest(number))),
            ),
            Case::Unsteady { .. } => vec![
                Step::recreating(from),
                Step::to(to).with(Fault::Down),
                Step::to(from).with(Fault::Down),
                Step::to(to).with(Fault::LateWatches),
                Step::to(from).with(Fault::Interrupted),
                Step::to(to),
                Step::to(from).with(Fault::LateWatches),
            ],
        };
        Some([vec![Step::to(to)], steps].concat())
    }

    fn random_walk(&self, seed: u64, sample: &Value) -> Walk {
        let random = &mut Rng::with_seed(seed);
        let mut object = sample.clone();
        let mut walk = Walk::new();
        for _ in 0..3 {
            for _ in 0..random.usize(1..=3) {
                let field = random.choice(&self.fields);
                // The earlier changes are the ordinary ones, which leave an object working.
                let index =
                    |chosen: &Field| random.usize(..=chosen.changes.len()) / random.usize(1..=3);
                let change = field
                    .zip(field.map(index))
                    .and_then(|(chosen, index)| Some((chosen, chosen.changes.get(index)?)));
                if let Some((field, FieldEdit { from, to })) = change
                    && !is_leap(from.as_ref(), to.as_ref())
                {
                    object = field.put_into(&object, to.as_ref()).unwrap_or(object);
                }
            }
            let number = random.usize(1..=4);
            let faults = [
                Fault::Down,
                Fault::KilledAtWrite(number),
                Fault::FailedRequest(number),
                Fault::Interrupted,
            ];
            let fault = faults.get(random.usize(..faults.len() * 2)).copied();
            walk.push(Step {
                fault,
                ..Step::to(&object)
            });
        }
        walk.push(Step::to(sample));
        walk
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sweep {
    Kill,
    Failure,
    LostReply,
}

impl Sweep {
    fn at(self, number: usize) -> Fault {
        match self {
            Self::Kill => Fault::KilledAtWrite(number),
            Self::Failure => Fault::FailedRequest(number),
            Self::LostReply => Fault::LostReply(number),
        }
    }
}

/// Whether a number grows so much that, if it counts pods, they could swamp the control plane.
pub fn is_leap(from: Option<&Value>, to: Option<&Value>) -> bool {
    let from = from.and_then(Value::as_f64).unwrap_or(1.0).max(1.0);
    to.and_then(Value::as_f64)
        .is_some_and(|number| number > FEW.max(from + COUNT_STEP as f64))
}
