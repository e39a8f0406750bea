//! opgen and its example operator beside kubebuilder and a Go one. docs/performance.md has the method.

#[path = "../../tests/support/mod.rs"]
mod support;

mod authoring;
mod bare;
mod churn;
mod fleet;
mod sides;
mod stage;
mod table;

type Section = fn(&sides::Sides);

const SECTIONS: [(&str, Section); 7] = [
    ("commands", authoring::commands),
    ("growth", authoring::growth),
    ("cold", authoring::cold_build),
    ("fleet", fleet::thousand),
    ("large", fleet::ten_thousand),
    ("unrelated", fleet::unrelated),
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
    table::heading();
    for (name, section) in SECTIONS {
        if named.is_empty() || named.iter().any(|it| it == name) {
            section(&sides);
        }
    }
}
