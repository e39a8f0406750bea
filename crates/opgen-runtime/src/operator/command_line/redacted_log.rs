//! Redacts each line of the log, the author's too, by what the reconcile, task or review that writes it has read.

use std::{
    fmt,
    io::{self, Write},
};

use serde_json::Value;
use tracing_subscriber::{
    field::RecordFields,
    fmt::{
        FormatFields,
        format::{DefaultFields, Writer},
    },
};

use crate::telemetry::redact::Redactor;

/// For the text format. It leaves the time, the level and the reconcile's span alone.
pub(super) struct RedactedFields;

impl<'writer> FormatFields<'writer> for RedactedFields {
    fn format_fields<R: RecordFields>(
        &self,
        mut writer: Writer<'writer>,
        fields: R,
    ) -> fmt::Result {
        let Some(redactor) = Redactor::current() else {
            return DefaultFields::new().format_fields(writer, fields);
        };
        let mut text = String::new();
        DefaultFields::new().format_fields(Writer::new(&mut text), fields)?;
        writer.write_str(&redactor.redact(&text))
    }
}

/// Standard error, for the JSON format, which has no hook for the fields of an event. It gets one line in each
/// write.
pub(super) struct RedactedJson;

impl Write for RedactedJson {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let redacted = Redactor::current().and_then(|redactor| redacted_json(&redactor, line));
        io::stderr().write_all(redacted.as_ref().map_or(line, String::as_bytes))?;
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stderr().flush()
    }
}

/// `None` if the line can stay as it is.
fn redacted_json(redactor: &Redactor, line: &[u8]) -> Option<String> {
    if redactor.knows_no_value() {
        return None;
    }
    let original: Value = serde_json::from_slice(line).ok()?;
    let mut entry = original.clone();
    for (name, field) in entry.as_object_mut()? {
        let is_the_reconcile = name == "span" && field["name"] == "reconcile";
        if name != "timestamp" && name != "level" && !is_the_reconcile {
            redact_scalars(redactor, field);
        }
    }
    (entry != original).then(|| format!("{entry}\n"))
}

fn redact_scalars(redactor: &Redactor, value: &mut Value) {
    match value {
        Value::String(text) => *text = redactor.redact(text),
        Value::Number(number) => {
            let digits = number.to_string();
            let redacted = redactor.redact(&digits);
            if redacted != digits {
                *value = redacted.into();
            }
        }
        Value::Array(items) => items
            .iter_mut()
            .for_each(|item| redact_scalars(redactor, item)),
        Value::Object(fields) => fields
            .values_mut()
            .for_each(|field| redact_scalars(redactor, field)),
        Value::Null | Value::Bool(_) => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_line_of_json_stays_json_and_keeps_its_level() {
        let mut redactor = Redactor::default();
        redactor.learn_value(b"level: WARN\npin: 80417733\nword: a\"b\"c");
        let line =
            json!({"level": "WARN", "message": "tried a\"b\"c", "pin": 80417733, "tries": 2});
        let redacted = redacted_json(&redactor, line.to_string().as_bytes()).unwrap();
        assert_eq!(
            redacted.parse::<Value>().unwrap(),
            json!({"level": "WARN", "message": "tried [redacted]", "pin": "[redacted]", "tries": 2})
        );
    }
}
