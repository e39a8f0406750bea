//! A case: the objects that one name goes through, and what goes wrong at each step.

use std::fmt;

use serde_json::{Value, json};

use crate::{
    diagnostic::{Error, Result},
    formats::{json::text, yaml},
};

/// These two annotations mark steps in a finding's YAML. They never reach a cluster.
const FAULT: &str = "opgen/fault";
const RECREATED: &str = "opgen/recreated";

/// The first step creates the object.
pub type Walk = Vec<Step>;

#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub object: Value,
    /// Whether the object is deleted first, and not edited.
    pub is_recreated: bool,
    pub fault: Option<Fault>,
}

/// Requests are counted from 1, at each step.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// The operator is down during the edit.
    Down,
    /// It is down, starts, and is killed after that write.
    KilledAtWrite(usize),
    /// That read or write gets a 500.
    FailedRequest(usize),
    /// That write is stored, and gets no reply.
    LostReply(usize),
    /// Its watches lag.
    LateWatches,
    /// The next step follows before this one has settled.
    Interrupted,
}

impl Step {
    pub fn to(object: &Value) -> Self {
        Self {
            object: object.clone(),
            is_recreated: false,
            fault: None,
        }
    }

    pub fn recreating(object: &Value) -> Self {
        Self {
            is_recreated: true,
            ..Self::to(object)
        }
    }

    pub fn with(self, fault: Fault) -> Self {
        let fault = Some(fault);
        Self { fault, ..self }
    }
}

impl Fault {
    /// Whether the operator gets an error, after which it has to try again.
    pub fn is_error(self) -> bool {
        matches!(self, Self::FailedRequest(_) | Self::LostReply(_))
    }

    pub fn needs_proxy(self) -> bool {
        matches!(
            self,
            Self::KilledAtWrite(_)
                | Self::FailedRequest(_)
                | Self::LostReply(_)
                | Self::LateWatches
        )
    }

    /// Returns the same fault at a neighbouring request, or `None` if it is not tied to a request.
    pub fn shifted(self, by: isize) -> Option<Self> {
        let shift = |number: usize| number.checked_add_signed(by).filter(|shifted| *shifted > 0);
        match self {
            Self::KilledAtWrite(number) => shift(number).map(Self::KilledAtWrite),
            Self::FailedRequest(number) => shift(number).map(Self::FailedRequest),
            Self::LostReply(number) => shift(number).map(Self::LostReply),
            _ => None,
        }
    }

    fn parse(text: &str) -> Option<Self> {
        let number = text
            .split_once('=')
            .and_then(|(_, number)| number.parse().ok());
        let numbered = [Self::KilledAtWrite, Self::FailedRequest, Self::LostReply];
        let numbered = numbered.into_iter().filter_map(|make| number.map(make));
        let mut all = numbered.chain([Self::Down, Self::LateWatches, Self::Interrupted]);
        all.find(|fault| fault.to_string() == text)
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Down => write!(formatter, "operator-down"),
            Self::KilledAtWrite(number) => write!(formatter, "killed-at-write={number}"),
            Self::FailedRequest(number) => write!(formatter, "failed-request={number}"),
            Self::LostReply(number) => write!(formatter, "lost-reply={number}"),
            Self::LateWatches => write!(formatter, "late-watches"),
            Self::Interrupted => write!(formatter, "interrupted"),
        }
    }
}

pub fn to_yaml(walk: &[Step]) -> Result<String> {
    let objects = walk.iter().map(|step| {
        let mut object = step.object.clone();
        if let Some(fault) = step.fault {
            object["metadata"]["annotations"][FAULT] = fault.to_string().into();
        }
        if step.is_recreated {
            object["metadata"]["annotations"][RECREATED] = "true".into();
        }
        object
    });
    yaml::documents(&Vec::from_iter(objects))
}

pub fn from_yaml(file: &str, content: &str) -> Result<Walk> {
    let unusable = |why: String| {
        let cure = "give the YAML of a finding of `opgen verify --explore`";
        Error::new(format!("cannot replay {file}: {why}"), cure)
    };
    let objects = yaml::objects(content).map_err(unusable)?;
    let identity = |object: &Value| {
        json!([
            object["apiVersion"],
            object["kind"],
            object["metadata"]["name"]
        ])
    };
    let is_whole = |object: &Value| (0..3).all(|index| identity(object)[index].is_string());
    let Some(first) = objects
        .first()
        .filter(|object| is_whole(object))
        .map(identity)
    else {
        let why = "it does not begin with an object that has an apiVersion, a kind and a name";
        return Err(unusable(why.to_owned()));
    };
    let steps = objects.into_iter().zip(1..).map(|(mut object, number)| {
        if identity(&object) != first {
            return Err(unusable(format!("step {number} is of another object")));
        }
        let labels = &object["metadata"]["labels"];
        if !labels.is_null() && !labels.is_object() {
            return Err(unusable(format!(
                "the labels of step {number} are not a map"
            )));
        }
        let fault = take(&mut object, FAULT);
        let recreated = take(&mut object, RECREATED);
        let parse = |annotation: Value| {
            let unknown = || unusable(format!("step {number} has the unknown fault {annotation}"));
            Fault::parse(text(&annotation)).ok_or_else(unknown)
        };
        Ok(Step {
            object,
            is_recreated: recreated.is_some_and(|value| value == "true" || value == true),
            fault: fault.map(parse).transpose()?,
        })
    });
    steps.collect()
}

fn take(object: &mut Value, annotation: &str) -> Option<Value> {
    let metadata = object.get_mut("metadata")?.as_object_mut()?;
    let annotations = metadata.get_mut("annotations")?.as_object_mut()?;
    let value = annotations.remove(annotation)?;
    if annotations.is_empty() {
        metadata.remove("annotations");
    }
    Some(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn app(text: &str) -> Value {
        json!({"apiVersion": "a/v1", "kind": "App", "metadata": {"name": "a"}, "spec": {"text": text}})
    }

    #[test]
    fn a_walk_comes_back_from_its_yaml_however_that_was_saved() {
        let walk = vec![
            Step::to(&app("no")).with(Fault::Interrupted),
            Step::recreating(&app("a\n---\nb")).with(Fault::KilledAtWrite(12)),
            Step::to(&app("")).with(Fault::LostReply(1)),
            Step::to(&app("é: #")),
        ];
        let clean = to_yaml(&walk).unwrap();
        let saved = format!("\u{feff}# Why.\n---\n{clean}---\n").replace('\n', "\r\n");
        for text in [clean, saved] {
            assert_eq!(from_yaml("f", &text).unwrap(), walk, "{text}");
        }
    }

    #[test]
    fn a_file_that_is_no_walk_is_refused_with_the_cause() {
        let one = to_yaml(&[Step::to(&app("a")).with(Fault::Down)]).unwrap();
        for (text, cause) in [
            (String::new(), "does not begin with an object"),
            ("- 1".to_owned(), "does not begin with an object"),
            (
                one.replace("  name: a", "  name: a\n  labels: b"),
                "not a map",
            ),
            ("a: [".to_owned(), "line 1"),
            (one.replace("operator-down", "x=1"), "unknown fault \"x=1\""),
            (format!("{one}---\nkind: B"), "step 2 is of another object"),
        ] {
            let error = from_yaml("f", &text).unwrap_err().cause;
            assert!(error.contains(cause), "{error}");
        }
    }
}
