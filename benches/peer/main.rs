//! opgen and its example operator beside kubebuilder and a Go one. docs/performance.md has the method.

use opgen_test_support as support;

mod authoring;
mod bare;
mod churn;
mod edits;
mod fleet;
mod following;
mod go_types;
mod importing;
mod large;
mod planning;
mod sides;
mod stage;
mod table;

use support::{Outcome, local::Program};

type Section = fn(&sides::Sides);

const SECTIONS: [(&str, Section); 11] = [
    ("commands", authoring::commands),
    ("growth", authoring::growth),
    ("manifests", authoring::manifests),
    ("imports", importing::run),
    ("cold", authoring::cold_build),
    ("fleet", fleet::thousand),
    ("large", large::run),
    ("unrelated", fleet::unrelated),
    ("follows", following::run),
    ("plan", planning::run),
    ("churn", churn::run),
];

fn main() {
    let named: Vec<String> = std::env::args()
        .skip(1)
        .filter(|it| it != "--bench")
        .collect();
    let known = SECTIONS.map(|(name, _)| name);
    if let Some(unknown) = named.iter().find(|it| !known.contains(&it.as_str())) {
        eprintln!(
            "there is no section {unknown}; choose from {}",
            known.join(", ")
        );
        std::process::exit(2);
    }
    let sides = sides::Sides::build();
    name_servers();
    table::heading();
    for (name, section) in SECTIONS {
        if named.is_empty() || named.iter().any(|it| it == name) {
            section(&sides);
        }
    }
}

/// Their versions decide how a list is answered, and so how long a restart takes.
fn name_servers() {
    for program in [Program::ApiServer, Program::Etcd] {
        let mut server = std::process::Command::new(program.path().expect("no server"));
        let versions = Outcome::of(server.arg("--version")).ok().stdout;
        println!("{}", versions.lines().next().unwrap_or_default());
    }
    println!();
}
