//! What can go wrong, and to which requests.

use std::time::Duration;

use http::{Method, Uri};

/// One way for the network or the API server to misbehave.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Fault {
    /// Requests, and the events of watches, are held back until the fault is lifted.
    Stall,
    /// Connections stay open and never carry another byte, even after the fault is lifted.
    HalfOpen,
    /// Connections are closed.
    Cut,
    /// Writes reach the server this late, and replies to reads and events reach the client so.
    Delay(Duration),
    /// Requests take effect, and their connections are closed in place of a reply.
    LoseReply,
    /// Requests get this HTTP status and do not reach the server. Open watches are closed.
    Status(u16),
    /// Watches are closed, and new ones are told in an event that their version is too old.
    Expire,
}

/// What a request asks for.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Verb {
    /// One object.
    Get,
    /// A collection.
    List,
    /// A collection's changes.
    Watch,
    /// Anything but a GET.
    Write,
}

/// Some requests. By default, all of them.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Traffic {
    verbs: Vec<Verb>,
    resource: Option<String>,
    excepted: &'static [&'static str],
}

impl Traffic {
    /// The requests with one of these verbs.
    pub fn of(verbs: &[Verb]) -> Self {
        Self {
            verbs: verbs.to_vec(),
            ..Self::default()
        }
    }

    /// Only those to `resource`, such as `pods` or `pods/status`. The first includes the second.
    #[must_use]
    pub fn to(mut self, resource: &str) -> Self {
        self.resource = Some(resource.to_owned());
        self
    }

    /// Not those to any of `resources`.
    #[must_use]
    pub fn except(mut self, resources: &'static [&'static str]) -> Self {
        self.excepted = resources;
        self
    }

    /// Whether some of these requests have `verb`.
    pub fn has(&self, verb: Verb) -> bool {
        self.verbs.is_empty() || self.verbs.contains(&verb)
    }

    pub(super) fn includes(&self, call: &Call) -> bool {
        let whole = call.resource.split('/').next();
        let is_named = |name: &String| *name == call.resource || Some(&**name) == whole;
        self.has(call.verb)
            && self.resource.as_ref().is_none_or(is_named)
            && !self.excepted.contains(&&*call.resource)
    }
}

impl Fault {
    /// A fault and its traffic, to one of `resources` or to all. The same seed gives the same.
    pub fn draw(seed: u64, resources: &[&str], longest_delay: Duration) -> (Self, Traffic) {
        use Verb::{Get, List, Watch, Write};
        let mut random = fastrand::Rng::with_seed(seed);
        let delay = Self::Delay(longest_delay.mul_f64(random.f64()));
        let anything: &[&[Verb]] = &[&[Watch], &[Watch, List], &[Get], &[Write], &[]];
        // Half of all faults are those that leave a cache behind without a word.
        let (fault, verbs): (Self, &[&[Verb]]) = match random.u8(..16) {
            0..4 => (Self::Stall, &anything[..2]),
            4..8 => (Self::HalfOpen, &anything[..2]),
            8 => (
                [Self::Stall, Self::HalfOpen][random.usize(..2)],
                &anything[2..],
            ),
            9 => (Self::Cut, anything),
            10 => (delay, anything),
            11 => (Self::LoseReply, &anything[2..]),
            12 => (Self::Status(410), &anything[..1]),
            13 => (Self::Expire, &anything[..1]),
            14 => (Self::Status(429), anything),
            _ => (Self::Status(500), anything),
        };
        let traffic = Traffic::of(verbs[random.usize(..verbs.len())]);
        match resources.get(random.usize(..=resources.len())) {
            Some(resource) => (fault, traffic.to(resource)),
            None => (fault, traffic),
        }
    }
}

/// One request, as far as a fault cares.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Call {
    pub verb: Verb,
    /// With its subresource. Empty for discovery.
    resource: String,
}

impl Call {
    pub fn of(method: &Method, uri: &Uri) -> Self {
        let segments: Vec<&str> = uri.path().split('/').skip(1).collect();
        let rest = match segments.as_slice() {
            ["api", _, rest @ ..] | ["apis", _, _, rest @ ..] => rest,
            _ => &[],
        };
        let rest = match rest {
            ["namespaces", _, "status" | "finalize"] | ["namespaces", _] => rest,
            ["namespaces", _, rest @ ..] => rest,
            _ => rest,
        };
        let mut query = uri.query().unwrap_or_default().split('&');
        let verb = match rest {
            _ if method != Method::GET => Verb::Write,
            [_] if query.any(|parameter| parameter == "watch=true" || parameter == "watch=1") => {
                Verb::Watch
            }
            [_] => Verb::List,
            _ => Verb::Get,
        };
        let resource = match rest {
            [resource, _, subresource, ..] => format!("{resource}/{subresource}"),
            [resource, ..] => (*resource).to_owned(),
            [] => String::new(),
        };
        Self { verb, resource }
    }
}

#[cfg(test)]
mod tests {
    use super::{Verb::*, *};

    fn call(line: &str) -> Call {
        let (method, uri) = line.split_once(' ').unwrap();
        Call::of(&method.parse().unwrap(), &uri.parse().unwrap())
    }

    #[test]
    fn a_request_is_known_by_its_verb_and_resource() {
        for (line, verb, resource) in [
            ("GET /api/v1/pods?limit=500", List, "pods"),
            ("GET /api/v1/namespaces/a/pods?&watch=true", Watch, "pods"),
            ("GET /api/v1/namespaces/a", Get, "namespaces"),
            ("GET /api/v1/namespaces?watch=1", Watch, "namespaces"),
            (
                "PUT /api/v1/namespaces/a/status",
                Write,
                "namespaces/status",
            ),
            ("GET /apis/batch/v1/namespaces/a/jobs/b", Get, "jobs"),
            (
                "PATCH /apis/x/v1/namespaces/a/jobs/b/status",
                Write,
                "jobs/status",
            ),
            ("GET /apis/batch/v1", Get, ""),
        ] {
            let call = call(line);
            assert_eq!((call.verb, &*call.resource), (verb, resource), "{line}");
        }
    }

    #[test]
    fn a_resource_includes_its_subresources() {
        let status = call("PATCH /api/v1/namespaces/a/pods/b/status");
        for (traffic, expected) in [
            (Traffic::default(), true),
            (Traffic::of(&[Write]).to("pods"), true),
            (Traffic::of(&[Write]).to("pods/status"), true),
            (Traffic::of(&[Write]).to("pods/exec"), false),
            (Traffic::of(&[Write]).except(&["pods/status"]), false),
            (Traffic::of(&[Write]).except(&["leases"]), true),
            (Traffic::of(&[Get, List]).to("pods"), false),
        ] {
            assert_eq!(traffic.includes(&status), expected, "{traffic:?}");
        }
    }

    #[test]
    fn a_seed_fixes_the_fault_and_seeds_reach_every_sort() {
        let draw = |seed| Fault::draw(seed, &["pods"], Duration::ZERO);
        assert_eq!(draw(7), draw(7));
        let sorts = (0..500).map(|seed| format!("{:?}", draw(seed).0));
        assert_eq!(std::collections::BTreeSet::from_iter(sorts).len(), 9);
    }
}
