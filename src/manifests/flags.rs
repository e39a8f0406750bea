//! The author's flags as chart values: how the chart passes them, their schema and their documentation.

use heck::ToLowerCamelCase;
use opgen_common::description::{Flag, FlagType};
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::markdown::escaped;
use crate::diagnostic::{Error, Result};

/// What the chart's template needs of a flag.
#[derive(Serialize)]
pub struct ChartFlag {
    key: String,
    pub name: String,
    #[serde(rename = "type")]
    type_: FlagType,
    pub required: bool,
    #[serde(skip)]
    schema: Value,
}

pub fn for_chart(flags: &[Flag]) -> Result<Vec<ChartFlag>> {
    let mut all: Vec<ChartFlag> = Vec::new();
    for flag in flags {
        let key = key_of(flag);
        let name = flag.name.clone();
        if let Some(other) = all.iter().find(|other| other.key == key) {
            let cause = format!(
                "--{} and --{name} would both be the chart value flags.{key}",
                other.name
            );
            return Err(Error::new(cause, "rename one of them"));
        }
        all.push(ChartFlag {
            key,
            name,
            type_: flag.type_,
            required: flag.must_be_passed(),
            schema: schema_of(flag),
        });
    }
    Ok(all)
}

/// Of the value `flags`.
pub fn schema(flags: &[ChartFlag]) -> Value {
    let properties = Map::from_iter(
        flags
            .iter()
            .map(|flag| (flag.key.clone(), flag.schema.clone())),
    );
    json!({"type": "object", "additionalProperties": false, "properties": properties})
}

fn schema_of(flag: &Flag) -> Value {
    let mut schema = match (flag.type_, flag.range) {
        (FlagType::Switch | FlagType::Boolean, _) => json!({"type": "boolean"}),
        (FlagType::Count | FlagType::Integer, range) => {
            let (least, most) = range.unwrap_or((0, u8::MAX.into()));
            json!({"type": "integer", "minimum": least, "maximum": most})
        }
        (FlagType::Number, _) => json!({"type": "number"}),
        (FlagType::String, _) if !flag.choices.is_empty() => json!({"enum": flag.choices}),
        // `--set flags.name=7` makes a number.
        (FlagType::String, _) => json!({"type": ["string", "integer"]}),
    };
    if flag.repeats {
        schema = json!({"type": "array", "items": schema});
    }
    schema["description"] = flag.help.clone().into();
    schema
}

/// A section of `docs/api.md`, if there are any.
pub fn reference(flags: &[Flag]) -> String {
    let rows = flags.iter().map(|flag| {
        let type_ = match flag.type_ {
            _ if !flag.choices.is_empty() => &flag.choices.join(" or "),
            FlagType::Switch | FlagType::Boolean => "boolean",
            FlagType::Count | FlagType::Integer => "integer",
            FlagType::Number => "number",
            FlagType::String => "string",
        };
        let variable = flag
            .variable
            .iter()
            .map(|variable| format!(" or ${variable}"));
        let cells = [
            format!("flags.{}", key_of(flag)),
            format!("--{}{}", flag.name, String::from_iter(variable)),
            format!("{}{type_}", if flag.repeats { "list of " } else { "" }),
            if flag.required {
                "required".to_owned()
            } else {
                flag.defaults.join(", ")
            },
            flag.help.clone(),
        ];
        format!("| {} |\n", cells.map(|cell| escaped(&cell)).join(" | "))
    });
    match String::from_iter(rows) {
        none if none.is_empty() => none,
        rows => format!(
            "\n## Flags\n\n| Chart value | Flag | Type | Default | Description |\n|---|---|---|---|---|\n{rows}"
        ),
    }
}

/// The flag's key under `flags` in the chart's values.
fn key_of(flag: &Flag) -> String {
    flag.name.to_lower_camel_case()
}
