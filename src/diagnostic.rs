//! The one error type: a cause, and where there is one, a cure.

use std::fmt::Display;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug)]
pub struct Error {
    pub cause: String,
    pub cure: Option<String>,
}

impl Error {
    pub fn new(cause: impl Display, cure: impl Display) -> Self {
        Self {
            cause: cause.to_string(),
            cure: Some(cure.to_string()),
        }
    }

    /// Something that no input should be able to cause.
    pub fn bug(cause: impl Display) -> Self {
        Self::new(cause, "this is a fault in opgen; please report it")
    }
}

pub trait Context<T> {
    /// Says what failed, before the error's own text.
    fn context(self, what: impl Display) -> Result<T>;
    fn context_and_cure(self, what: impl Display, cure: impl Display) -> Result<T>;
    fn or_bug(self) -> Result<T>;
}

impl<T, E: Display> Context<T> for Result<T, E> {
    fn context(self, what: impl Display) -> Result<T> {
        self.map_err(|error| Error {
            cause: format!("{what}: {}", error.to_string().trim_end()),
            cure: None,
        })
    }

    fn context_and_cure(self, what: impl Display, cure: impl Display) -> Result<T> {
        self.context(what)
            .map_err(|error| Error::new(error.cause, cure))
    }

    fn or_bug(self) -> Result<T> {
        self.map_err(Error::bug)
    }
}

/// The number with its noun, as in "1 write" and "2 writes".
pub fn counted(number: usize, noun: &str) -> String {
    let ending = if number == 1 { "" } else { "s" };
    format!("{number} {noun}{ending}")
}

/// One item to a line, indented under a message.
pub fn listed(items: impl IntoIterator<Item = impl Display>) -> String {
    items
        .into_iter()
        .map(|item| format!("\n  {item}"))
        .collect()
}

/// What a mistyped word was probably meant to be.
pub fn most_like<'a>(given: &str, words: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let scored = words.map(|word| (strsim::jaro(given, word), word));
    let (likeness, word) = scored.max_by(|a, b| a.0.total_cmp(&b.0))?;
    (likeness > 0.7).then_some(word)
}
