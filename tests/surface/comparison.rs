//! The guards themselves: which edits they take for a break.

use serde_json::Value;

use crate::{
    chart_values, help, make_targets,
    releases::{Facts, breaks},
    support::assert_has,
};

/// Each case is the text to replace, its replacement, and part of the report or "" for no break.
#[track_caller]
fn check(released: &str, facts: impl Fn(&str) -> Facts, cases: &[[&str; 3]]) {
    let recorded = facts(released);
    for [old, new, expected] in cases {
        assert_has(released, &[old]);
        let report = breaks(&recorded, &facts(&released.replacen(old, new, 1))).join("\n");
        assert!(
            report.contains(expected) && report.is_empty() == expected.is_empty(),
            "{old:?} to {new:?} should report {expected:?}, not {report:?}"
        );
    }
}

#[test]
fn facts_must_stay_and_demands_may_only_go() {
    check(
        "a\nb\nb requires x",
        |text| text.lines().map(str::to_owned).collect(),
        &[
            ["a\n", "a\nc\n", ""],
            ["a\n", "a\nc\nc requires x\n", ""],
            ["\nb requires x", "", ""],
            ["a\n", "", "gone or changed: a"],
            ["a\n", "a\na requires x\n", "newly demanded: a requires x"],
            ["requires x", "requires y", "newly demanded: b requires y"],
        ],
    );
}

const HELP: &str = "Does things

Usage: tool [OPTIONS] --kind <KIND> <--up|--down> [DIR]

Commands:
  run   Runs [aliases: go]
  help  Helps

Arguments:
  [DIR]  A folder

Options:
  -n, --name <NAME>    A name [env: NAME=] [default: none]
      --wait[=<BOOL>]  Waits [possible values: true, false]
      --force          Forces
      --shape <SHAPE>
          A shape

          Possible values:
          - round: Like a ball
";

#[test]
fn a_command_line_may_only_grow() {
    let facts = |text: &str| {
        help::facts("tool", &|words| match words {
            "" => text.to_owned(),
            _ => format!("Usage: tool {words}\n"),
        })
    };
    check(
        HELP,
        facts,
        &[
            ["Forces\n", "Insists\n      --new <N>  New\n", ""],
            ["      --force", "  -f, --force", ""],
            ["<NAME>", "<TEXT>", ""],
            ["true, false", "true, false, auto", ""],
            ["  help", "  stop  Stops\n  help", ""],
            [" --kind <KIND>", "", ""],
            ["|--down>", "|--down|--left>", ""],
            ["  run ", "  start ", "tool run"],
            [" [aliases: go]", "", "tool run is also called go"],
            ["--force ", "--insist ", "tool --force takes no value"],
            ["--force ", "--force <WHY> ", "tool --force takes no value"],
            ["  -n, ", "      ", "tool -n is short for --name"],
            ["[=<BOOL>]", " <BOOL>", "--wait takes an optional value"],
            ["default: none", "default: all", "--name defaults to none"],
            ["env: NAME", "env: TITLE", "--name reads $NAME"],
            ["true, false", "true", "--wait accepts false"],
            ["- round", "- oval", "--shape accepts round"],
            ["[OPTIONS]", "[OPTIONS] --name <NAME>", "requires --name"],
            ["|--down>", ">", "--down is one of that group"],
            ["  [DIR]  A", "  <DIR>  A", "tool requires argument 1"],
            ["  [DIR]  A folder\n", "", "tool argument 1"],
        ],
    );
}

const CHART: &str = r#"[
    {"additionalProperties": false, "properties": {
        "port": {"type": "integer", "minimum": 1},
        "format": {"enum": ["text", "json"]},
        "args": {"type": "array", "items": {"type": "string"}},
        "limits": {"type": "object"}
    }},
    {"port": 80, "format": "text", "args": [], "limits": {"cpu": 1}}
]"#;

#[test]
fn chart_values_may_only_grow() {
    let facts = |text: &str| {
        let [schema, defaults]: [Value; 2] = serde_json::from_str(text).unwrap();
        chart_values::facts(&schema, &defaults)
    };
    check(
        CHART,
        facts,
        &[
            [r#""port": {"#, r#""new": {"minimum": 1}, "port": {"#, ""],
            [r#""json""#, r#""json", "xml""#, ""],
            [r#""integer""#, r#"["integer", "string"]"#, ""],
            [r#""minimum": 1"#, r#""description": "A port""#, ""],
            [r#""port": {"#, r#""socket": {"#, ".Values.port"],
            ["80", "81", ".Values.port defaults to 80"],
            [r#""cpu": 1"#, r#""cpu": 1, "gpu": 1"#, ".limits defaults"],
            [r#", "json""#, "", r#"accepts the enum "json""#],
            [r#""string""#, r#""object""#, ".Values.args[*] accepts"],
            [r#""minimum": 1"#, r#""minimum": 2"#, "requires minimum 2"],
            ["false,", r#"false, "required": ["port"],"#, "required"],
            [r#""object""#, r#""object", "enum": [{}]"#, "a listed enum"],
        ],
    );
}

#[test]
fn make_targets_may_only_grow() {
    check(
        "IMG ?= a\nALL := b\n.PHONY: test\ntest: X = 1\ntest: build ## Set X=1\n\tcargo test\nbuild:\n",
        make_targets::facts,
        &[
            ["build:\n", "build check:\nnew: build\n", ""],
            ["ALL := b\n", "", ""],
            ["cargo test", "cargo nextest run", ""],
            ["test: build", "check: build", "make test"],
            ["build:\n", "", "make build"],
            ["IMG ?=", "IMAGE ?=", "IMG defaults"],
            ["?= a", "?= b", "IMG defaults to \"a\""],
        ],
    );
}
