//! Reads the facts of a command line out of clap's `--help`.

use std::sync::LazyLock;

use regex::Regex;

use crate::releases::Facts;

/// The facts of `program` and all its subcommands. `help_of` takes the words after the program.
pub fn facts(program: &str, help_of: &dyn Fn(&str) -> String) -> Facts {
    let (mut facts, mut pending) = (Facts::new(), vec![String::new()]);
    while let Some(words) = pending.pop() {
        let command = format!("{program}{words}");
        let help = help_of(words.trim());
        let (_, usage) = help.split_once("Usage: ").expect("a usage line");
        let (usage, sections) = usage.split_once("\n\n").unwrap_or((usage, ""));
        facts.extend(requirements(&command, usage));
        let mut position = 0;
        for entry in entries(sections) {
            if entry.heading == "Commands:" {
                if entry.name != "help" {
                    pending.push(format!("{words} {}", entry.name));
                }
                facts.extend(details(&format!("{command} {}", entry.name), &entry.text));
            } else if entry.name.starts_with('-') {
                facts.extend(flag(&command, &entry));
            } else {
                position += 1;
                facts.extend(argument(&command, position, &entry));
            }
        }
        facts.insert(command);
    }
    facts
}

struct Entry<'a> {
    heading: &'a str,
    /// As in `-n, --namespace <NAME>`.
    name: &'a str,
    text: String,
}

fn entries(sections: &str) -> Vec<Entry<'_>> {
    let (mut entries, mut heading) = (Vec::<Entry>::new(), "");
    for line in sections.lines().filter(|line| !line.trim().is_empty()) {
        let content = line.trim_start();
        match line.len() - content.len() {
            0 => heading = line,
            2..=6 => {
                let (name, text) = content.split_once("  ").unwrap_or((content, ""));
                let text = text.to_owned();
                entries.push(Entry {
                    heading,
                    name,
                    text,
                });
            }
            _ => entries.last_mut().unwrap().text += &format!("\n{content}"),
        }
    }
    entries
}

fn requirements(command: &str, usage: &str) -> Vec<String> {
    let mut facts = Vec::new();
    for word in usage.lines().next().unwrap().split(' ') {
        if word.starts_with("--") {
            let flag = word.split(['=', '[']).next().unwrap();
            facts.push(format!("{command} requires {flag}"));
        } else if word == "<COMMAND>" {
            facts.push(format!("{command} requires a subcommand"));
        } else if word.starts_with("<-") {
            facts.push(format!("{command} requires one flag of a group"));
        }
        if word.starts_with("<-") || word.contains("|-") {
            let members = word.split(['<', '|', '>']).filter(|it| it.starts_with('-'));
            facts.extend(members.map(|it| format!("{command} {it} is one of that group")));
        }
    }
    facts
}

fn flag(command: &str, entry: &Entry) -> Vec<String> {
    let end = entry.name.find(['<', '[', '=']).unwrap_or(entry.name.len());
    let (names, value) = entry.name.split_at(end);
    let names: Vec<&str> = names.trim_end_matches([' ', '.']).split(", ").collect();
    let value = match value.chars().next() {
        None => "takes no value",
        Some('<') => "takes a value",
        Some('=') => "takes a value after =",
        _ if value.starts_with("[=") => "takes an optional value after =",
        _ => "takes an optional value",
    };
    let subject = format!("{command} {}", names.last().unwrap());
    let mut facts = details(&subject, &entry.text);
    facts.extend(names.iter().map(|name| format!("{command} {name} {value}")));
    if let [short, long] = names[..] {
        facts.push(format!("{command} {short} is short for {long}"));
    }
    facts
}

fn argument(command: &str, position: usize, entry: &Entry) -> Vec<String> {
    let subject = format!("{command} argument {position}");
    let mut facts = details(&subject, &entry.text);
    if entry.name.starts_with('<') {
        facts.push(format!("{command} requires argument {position}"));
    }
    if entry.name.ends_with("...") {
        facts.push(format!("{subject} can be repeated"));
    }
    facts.push(subject);
    facts
}

fn details(subject: &str, text: &str) -> Vec<String> {
    static NOTE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\[(default|env|possible values|alias|aliases): ([^\]]*)\]").unwrap()
    });
    let mut facts = Vec::new();
    for (_, [label, note]) in NOTE.captures_iter(text).map(|it| it.extract()) {
        let each = |verb| (note.split(", ")).map(move |it| format!("{subject} {verb} {it}"));
        match label {
            "default" => facts.push(format!("{subject} defaults to {note}")),
            "env" => {
                let variable = note.split('=').next().unwrap();
                facts.push(format!("{subject} reads ${variable}"));
            }
            "possible values" => facts.extend(each("accepts")),
            _ => facts.extend(each("is also called")),
        }
    }
    let explained = text.split_once("Possible values:").map_or("", |it| it.1);
    for value in explained.lines().filter_map(|it| it.strip_prefix("- ")) {
        let value = value.split(':').next().unwrap();
        facts.push(format!("{subject} accepts {value}"));
    }
    facts
}
