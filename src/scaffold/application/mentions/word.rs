//! The words of a free text, and their places in URLs and commands.

use std::collections::HashSet;

/// What follows these in a URL is no host.
const HOSTLESS_SCHEMES: &str = "az docker file gs oci s3 s3a unix";

/// A word of a text, and what stands around it.
pub struct Word<'a> {
    pub text: &'a str,
    pub before: &'a str,
    pub after: &'a str,
    /// What it is the value of: an earlier word, or the name of the whole text.
    pub setting: &'a str,
    /// Whether it is all of that value, or one item of it.
    pub is_value: bool,
    /// Whether the word before it was the name of a pod of one of the StatefulSets.
    pub follows_pod: bool,
}

impl Word<'_> {
    pub fn is_user_of_url(&self) -> bool {
        let mut ends = self
            .after
            .chars()
            .filter(|character| "@/ \n,\"'".contains(*character));
        self.before.ends_with("://") && ends.next() == Some('@')
    }

    /// Also in `user:password@host`, but not in an address for mail.
    pub fn is_host_of_url(&self) -> bool {
        match self.before.strip_suffix("://") {
            Some(start) => {
                let scheme = start.rsplit(|character| !is_in_word(character)).next();
                !HOSTLESS_SCHEMES
                    .split(' ')
                    .any(|hostless| Some(hostless) == scheme)
            }
            None => self.before.ends_with('@') && self.token_before().contains(':'),
        }
    }

    /// As in kubectl's `deployment/web`, `deploy/web` and `svc/web`.
    pub fn follows_one_of(&self, kinds: &HashSet<&str>) -> bool {
        let kind = self
            .token_before()
            .strip_suffix('/')
            .filter(|token| token.len() > 1);
        kind.is_some_and(|given| {
            let is_short = ["cm", "ds", "pvc", "sts", "svc"].contains(&given);
            is_short
                || kinds
                    .iter()
                    .any(|kind| kind.to_lowercase().starts_with(given.trim_end_matches('s')))
        })
    }

    fn token_before(&self) -> &str {
        self.before
            .rsplit([' ', '\n', '"', '\''])
            .next()
            .unwrap_or_default()
    }
}

fn is_in_word(character: char) -> bool {
    character.is_alphanumeric() || character == '-' || character == '_'
}

pub fn first_word(text: &str) -> &str {
    text.split(|character| !is_in_word(character))
        .next()
        .unwrap_or_default()
}

/// Each with its offset, and without the dashes of a flag.
pub fn words(text: &str) -> Vec<(usize, &str)> {
    let words = text
        .split(|character| !is_in_word(character))
        .map(|word| word.trim_matches('-'));
    let words = words.filter(|word| !word.is_empty());
    words
        .map(|word| (word.as_ptr().addr() - text.as_ptr().addr(), word))
        .collect()
}
