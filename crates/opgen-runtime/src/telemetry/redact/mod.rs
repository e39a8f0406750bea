//! Keeps the values of Secrets out of statuses, Events, the log and previews.
//!
//! Say that a reconcile reads a Secret that holds `postgres://app:sesame@db`. Its [`Redactor`] only
//! stores those bytes. When a message is about to leave, `parts` splits the value, and finds `sesame`.
//! `search` then looks for each part in the message, and in what `encodings` can decode of the message. So it
//! finds the base64 of `app:sesame` too, which no list of encoded values would have held.

mod encodings;
mod parts;
pub(crate) mod password;
mod redactor;
mod scope;
mod search;

pub(crate) use redactor::{MASK, Redactor};
pub(crate) use scope::RedactorHandle;

#[cfg(test)]
mod tests;
