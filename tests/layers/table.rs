//! Reads the order of modules from a document.

/// The first table under the heading that starts with `heading`, top row first. A row holds the
/// names in backticks in its first column, without a trailing `/`.
pub fn rows(document: &str, heading: &str) -> Vec<Vec<String>> {
    let is_heading = |line: &&str| line.starts_with('#');
    let is_wanted =
        |line: &&str| is_heading(line) && line.trim_start_matches(['#', ' ']).starts_with(heading);
    let section = document.lines().skip_while(|it| !is_wanted(it)).skip(1);
    let section = section.take_while(|it| !is_heading(it));
    let table = section.skip_while(|it| !it.starts_with('|'));
    let rows = table
        .take_while(|it| it.starts_with('|'))
        .skip(2)
        .map(|row| {
            let first_column = row.split('|').nth(1).unwrap_or_default();
            let names = first_column.split('`').skip(1).step_by(2);
            names
                .map(|it| it.trim_end_matches('/').to_owned())
                .collect()
        });
    let rows: Vec<_> = rows.collect();
    assert!(!rows.is_empty(), "found no table under {heading:?}");
    rows
}
