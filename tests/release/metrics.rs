//! Reads the facts that a dashboard or an alert relies on out of a scrape.

use regex::Regex;

use crate::releases::Facts;

pub fn facts(scraped: &str) -> Facts {
    let label = Regex::new(r#"(\w+)="((?:[^"\\]|\\.)*)""#).unwrap();
    let mut facts = Facts::new();
    for line in scraped.lines() {
        if let Some(declared) = line.strip_prefix("# TYPE ") {
            facts.insert(declared.replacen(' ', " is a ", 1));
        } else if !line.starts_with('#') {
            let name = line.split(['{', ' ']).next().unwrap();
            facts.insert(name.to_owned());
            for (_, [key, value]) in label.captures_iter(line).map(|it| it.extract()) {
                facts.insert(format!("{name} has the label {key}"));
                if key == "result" {
                    facts.insert(format!("{name} has the result {value}"));
                }
            }
        }
    }
    facts
}

#[test]
fn names_types_labels_and_results_count_and_samples_do_not() {
    let scraped =
        "# HELP runs Runs.\n# TYPE runs counter\nruns_total{host=\"a\",result=\"ok\"} 7\n";
    let expected = [
        "runs is a counter",
        "runs_total",
        "runs_total has the label host",
        "runs_total has the label result",
        "runs_total has the result ok",
    ];
    assert_eq!(facts(scraped), expected.map(str::to_owned).into());
}
