use ring::rand::{SystemRandom, generate};

use super::Redactor;
use crate::model::error::{Error, Result};

const LENGTH: usize = 32;

/// 32 ASCII letters and digits from the system's secure generator, which is 190 bits. It needs no
/// escaping in a URL, a shell or a connection string.
///
/// ```
/// let password = opgen_runtime::random_password()?;
/// assert_eq!(password.len(), 32);
/// # Ok::<(), opgen_runtime::Error>(())
/// ```
///
/// Each call gives another. Store it with [`Owns::create_once`](crate::Owns::create_once), and use the
/// Secret that this returns: `apply` would change the password in every reconcile. It is redacted as a Secret's
/// values are, even before it is stored.
pub fn random_password() -> Result<String> {
    let mut password = String::with_capacity(LENGTH);
    while password.len() < LENGTH {
        let random = generate::<[u8; 256]>(&SystemRandom::new());
        let random = random.map_err(|_| Error::retry("the system has no randomness"))?;
        // Other bytes are dropped, as mapping them to characters would favour some.
        let fitting = random
            .expose()
            .into_iter()
            .filter(u8::is_ascii_alphanumeric);
        password.extend(fitting.map(char::from).take(LENGTH - password.len()));
    }
    if let Some(mut redactor) = Redactor::current() {
        redactor.learn_value(password.as_bytes());
    }
    Ok(password)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn passwords_differ_and_draw_on_all_letters_and_digits() {
        let passwords = BTreeSet::from_iter((0..200).map(|_| random_password().unwrap()));
        assert_eq!(passwords.len(), 200);
        assert!(passwords.iter().all(|password| password.len() == 32));
        let used = BTreeSet::from_iter(passwords.iter().flat_map(|password| password.chars()));
        assert!(
            used.into_iter()
                .eq(('0'..='9').chain('A'..='Z').chain('a'..='z'))
        );
    }
}
