//! One file for each check.

mod cel;
pub(super) mod conversion;
mod finalizers;
mod helm_size;
mod json_paths;
mod kustomization;
mod pattern;
mod samples;
mod server;
pub(super) mod shapes;
pub(super) mod size;
mod structure;
mod webhooks;

use super::check::Check;

/// Findings are printed in this order.
pub const ALL: &[Check] = &[
    shapes::CHECK,
    structure::CHECK,
    cel::CHECK,
    json_paths::CHECK,
    size::CHECK,
    helm_size::CHECK,
    conversion::CHECK,
    samples::CHECK,
    kustomization::CHECK,
    webhooks::CHECK,
    finalizers::CHECK,
    server::CHECK,
];

/// The name of every lint.
pub fn names() -> impl Iterator<Item = &'static str> {
    ALL.iter()
        .flat_map(|check| check.lints)
        .map(|lint| lint.name)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_manual_lists_exactly_these_lints() {
        let page = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/schemas.md");
        let page = std::fs::read_to_string(page).unwrap();
        let (_, table) = page.split_once("| Name | Finds |\n|---|---|\n").unwrap();
        let rows = table.lines().take_while(|line| line.starts_with('|'));
        let mut listed = Vec::from_iter(rows.filter_map(|row| row.split('`').nth(1)));
        let mut known = Vec::from_iter(super::names());
        listed.sort_unstable();
        known.sort_unstable();
        assert_eq!(listed, known);
    }
}
