//! The ports that the author's tasks listen on.

use opgen_common::description::Port;

/// The names and default numbers of the manager's own.
const RESERVED: [(&str, u16); 3] = [("health", 8081), ("metrics", 8443), ("webhook", 9443)];

/// Why a pod could not have these, if it could not.
pub(crate) fn fault(ports: &[Port]) -> Option<String> {
    let mut taken = RESERVED.to_vec();
    for port in ports {
        let name = port.name.as_str();
        let number = port.number;
        let is_plain =
            |character: char| character.is_ascii_lowercase() || character.is_ascii_digit();
        if name.len() > 15
            || !name.contains(|character: char| character.is_ascii_lowercase())
            || !name
                .split('-')
                .all(|word| !word.is_empty() && word.chars().all(is_plain))
        {
            return Some(format!(
                "{name:?} cannot name a port; use up to 15 lower-case letters, digits and single hyphens"
            ));
        }
        if number == 0 {
            return Some(format!("the port {name} has the number 0; choose another"));
        }
        if let Some((other, its)) = taken
            .iter()
            .find(|(its_name, its_number)| *its_name == name || *its_number == number)
        {
            return Some(format!(
                "the port {name} ({number}) clashes with the port {other} ({its}); choose another"
            ));
        }
        taken.push((name, number));
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_port_needs_a_name_and_a_number_of_its_own() {
        for (name, number, expected) in [
            ("git-2", 2, None),
            ("files", 2, Some("clashes with the port files (1)")),
            ("git", 8081, Some("clashes with the port health")),
            ("git", 0, Some("the number 0")),
            ("Git", 2, Some("cannot name")),
            ("80", 2, Some("cannot name")),
            ("a--b", 2, Some("cannot name")),
            ("sixteen-letters1", 2, Some("cannot name")),
        ] {
            let first = Port {
                name: "files".to_owned(),
                number: 1,
            };
            let found = fault(&[
                first,
                Port {
                    name: name.to_owned(),
                    number,
                },
            ]);
            assert_eq!(found.is_some(), expected.is_some(), "{name}");
            assert!(
                found
                    .unwrap_or_default()
                    .contains(expected.unwrap_or_default())
            );
        }
    }
}
