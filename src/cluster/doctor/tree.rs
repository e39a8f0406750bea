//! An object with all that it owns, as `doctor` draws and judges it.

use serde::Serialize;

use super::problem::{Diagnosis, Problem};
use crate::{
    cluster::{Outcome, Row},
    diagnostic::counted,
};

#[derive(Serialize)]
pub struct Node {
    pub(super) kind: String,
    pub(super) name: String,
    pub(super) state: State,
    /// Why it is not ready.
    pub(super) reason: Option<String>,
    /// Whether it is not ready although all below it is.
    pub(super) blocks: bool,
    pub(super) events: Vec<String>,
    pub(super) children: Vec<Node>,
    #[serde(skip)]
    pub(super) unused: Option<Problem>,
    #[serde(skip)]
    pub(super) cure: String,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum State {
    Ready,
    NotReady,
    /// Its kind has no way to say whether it works, and no Event speaks against it.
    Exists,
}

pub struct Tree {
    pub root: Node,
    /// The kinds that could not be listed, so that any children among them are left out.
    pub(super) unlisted: Vec<String>,
}

impl Tree {
    pub fn diagnosis(&self) -> Diagnosis {
        let root = &self.root;
        let title = format!("{} {}", root.kind, root.name);
        let own = Vec::from_iter(root.reason.iter().map(|why| format!("{title}: {why}")));
        let is_ready = Vec::from_iter((root.state == State::Ready).then(|| title.clone()));
        let why_unknown =
            format!("{title} has no Ready condition, so nothing says whether it works");

        let blockers = root.children.iter().flat_map(Node::blockers);
        let blockers = Vec::from_iter(blockers.map(|problem| problem.cause));
        let children = if self.unlisted.is_empty() {
            let seen = (root.count() > 1)
                .then(|| format!("none of {} is unready", counted(root.count() - 1, "object")));
            Outcome::of(blockers, Vec::from_iter(seen), "it has none")
        } else {
            let why = format!(
                "these could not be listed, so any children among them are left out: {}",
                self.unlisted.join(", ")
            );
            Outcome::not_run(why).and_failing(blockers)
        };
        Diagnosis {
            checks: vec![
                Row::of(
                    "object",
                    "it says that it is ready",
                    Outcome::of(own, is_ready, why_unknown),
                ),
                Row::of("children", "nothing that it owns is unready", children),
            ],
            problems: root.blockers(),
        }
    }

    /// Whether the object itself could be judged. Ready children do not show that its last reconcile succeeded.
    pub fn is_judged(&self) -> bool {
        self.root.state != State::Exists
    }
}

impl Node {
    pub(super) fn has_unready(&self) -> bool {
        self.reason.is_some() || self.children.iter().any(Self::has_unready)
    }

    fn count(&self) -> usize {
        1 + self.children.iter().map(Self::count).sum::<usize>()
    }

    fn blockers(&self) -> Vec<Problem> {
        let own = self.reason.iter().filter(|_| self.blocks);
        let own = own.map(|why| {
            Problem::new(
                "blocked",
                format!("{} {}: {why}", self.kind, self.name),
                &self.cure,
            )
        });
        own.chain(self.unused.clone())
            .chain(self.children.iter().flat_map(Self::blockers))
            .collect()
    }

    pub fn drawn(&self) -> String {
        let mark = if self.blocks { "  <- blocks" } else { "" };
        let state = match (&self.reason, self.state) {
            (Some(why), _) => format!("not ready: {why}"),
            (None, State::Exists) => "exists".to_owned(),
            (None, _) => "ready".to_owned(),
        };
        let mut drawing = format!("{} {}  {state}{mark}\n", self.kind, self.name);
        let rail = if self.children.is_empty() {
            "  "
        } else {
            "│ "
        };
        self.events
            .iter()
            .for_each(|event| drawing += &format!("{rail}  {}\n", event.replace('\n', " ")));
        for (index, child) in self.children.iter().enumerate() {
            let rails = if index + 1 == self.children.len() {
                ["└─ ", "   "]
            } else {
                ["├─ ", "│  "]
            };
            for (line, text) in child.drawn().lines().enumerate() {
                drawing += &format!("{}{text}\n", rails[line.min(1)]);
            }
        }
        drawing
    }
}
