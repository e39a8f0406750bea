//! Leaves of a JSON value what its type can hold, and says what that is not.

use k8s_openapi::ByteString;
use serde::Deserialize;
use serde_json::Value;

use super::types::{Catalog, Definition, Struct, Type};

/// Each has a path such as `spec.ports[0].port`, and never the value, which may be a secret.
#[derive(Debug, PartialEq)]
pub enum Misfit {
    /// The type has no such field, and it was taken out.
    Lacking(String),
    /// With what it should be.
    Wrong(String, String),
}

/// `defaults` is `value` as the API server would complete it. It supplies the fields that are no `Option`.
pub fn fit(catalog: &Catalog, type_: &Type, value: &mut Value, defaults: &Value) -> Vec<Misfit> {
    let mut fitter = Fitter {
        catalog,
        misfits: Vec::new(),
    };
    fitter.fit(type_, value, defaults, "");
    fitter.misfits
}

struct Fitter<'a> {
    catalog: &'a Catalog,
    misfits: Vec<Misfit>,
}

impl Fitter<'_> {
    fn fit(&mut self, type_: &Type, value: &mut Value, defaults: &Value, path: &str) {
        if let Some(whole) = value
            .as_f64()
            .filter(|number| value.is_f64() && number.fract() == 0.0)
            && whole.abs() < 1e15
            && *type_ != Type::Json
        {
            *value = (whole as i64).into();
        }
        let is_int32 = value
            .as_i64()
            .is_some_and(|number| i32::try_from(number).is_ok());
        let expected = match (type_, &mut *value) {
            (Type::Json, _)
            | (Type::Optional(_), Value::Null)
            | (Type::Bool, Value::Bool(_))
            | (Type::Float, Value::Number(_))
            | (Type::Text | Type::Quantity | Type::IntOrString, Value::String(_)) => return,
            (Type::Int32 | Type::IntOrString, _) if is_int32 => return,
            (Type::Int64, Value::Number(it)) if it.is_i64() => return,
            (Type::Quantity, Value::Number(it)) => return *value = it.to_string().into(),
            // As the API server reads `key:` in a ConfigMap.
            (Type::Text, Value::Null) => return *value = "".into(),
            (Type::Bytes, it) if ByteString::deserialize(&*it).is_ok() => return,
            (Type::Optional(inner), it) => return self.fit(inner, it, defaults, path),
            (Type::List(item), Value::Array(items)) => {
                items.retain(|element| {
                    !element.is_null() || matches!(**item, Type::Json | Type::Text)
                });
                for (index, it) in items.iter_mut().enumerate() {
                    self.fit(item, it, &defaults[index], &format!("{path}[{index}]"));
                }
                return;
            }
            (Type::Map(item), Value::Object(entries)) => {
                entries.retain(|_, entry| {
                    !entry.is_null() || matches!(**item, Type::Json | Type::Text)
                });
                for (key, it) in entries {
                    self.fit(item, it, &defaults[key], &joined(path, key));
                }
                return;
            }
            (Type::Named(name), it) => match self.catalog.definitions.get(name) {
                Some(Definition::Newtype(inner)) => return self.fit(inner, it, defaults, path),
                Some(Definition::Struct(definition)) if it.is_object() => {
                    return self.fit_struct(definition, it, defaults, path);
                }
                Some(Definition::Struct(_)) => "an object".to_owned(),
                Some(Definition::Enum(all)) if all.iter().any(|(wire, _)| it == wire) => return,
                Some(Definition::Enum(all)) => {
                    let all = Vec::from_iter(all.iter().map(|(wire, _)| format!("{wire:?}")));
                    format!("one of {}", all.join(", "))
                }
                None => format!("a {name}, of which opgen cannot write a value"),
            },
            (Type::Bool, _) => "true or false".to_owned(),
            (Type::Int32, _) => "a whole number of 32 bits".to_owned(),
            (Type::Int64, _) => "a whole number".to_owned(),
            (Type::Float, _) => "a number".to_owned(),
            (Type::Text, _) => "a string; put it in quotes".to_owned(),
            (Type::Bytes, _) => "base64".to_owned(),
            (Type::Quantity, _) => "a quantity".to_owned(),
            (Type::IntOrString, _) => "a whole number or a string".to_owned(),
            (Type::List(_), _) => "a list".to_owned(),
            (Type::Map(_), _) => "a map".to_owned(),
            (Type::Opaque(name), _) => format!("a {name}, of which opgen cannot write a value"),
        };
        self.misfits.push(Misfit::Wrong(path.to_owned(), expected));
    }

    fn fit_struct(&mut self, definition: &Struct, value: &mut Value, defaults: &Value, path: &str) {
        let Some(entries) = value.as_object_mut() else {
            return;
        };
        entries.retain(|key, entry| {
            let is_held = match definition.field(key) {
                Some(field) => !matches!(field.type_.without_option(), Type::Opaque(_)),
                None => definition.rest.is_some(),
            };
            if !is_held && !entry.is_null() {
                self.misfits.push(Misfit::Lacking(joined(path, key)));
            }
            is_held && !entry.is_null()
        });
        for field in &definition.fields {
            let wire = &field.wire;
            let default = &defaults[&field.wire];
            if !entries.contains_key(wire) && !field.type_.is_optional() {
                if !default.is_null() {
                    entries.insert(wire.clone(), default.clone());
                } else if !definition.is_lenient
                    && !matches!(field.type_, Type::List(_) | Type::Map(_))
                {
                    self.misfits
                        .push(Misfit::Wrong(joined(path, wire), "given".to_owned()));
                }
            }
            if let Some(it) = entries.get_mut(wire) {
                self.fit(&field.type_, it, default, &joined(path, wire));
            }
        }
    }
}

fn joined(path: &str, key: &str) -> String {
    match path {
        "" => key.to_owned(),
        _ => format!("{path}.{key}"),
    }
}
