//! The fields that the author names in a status that is meant to change only those.
//!
//! A Rust struct cannot leave a field out. `Status { phase: Some(Failed), ..Default::default() }` also
//! serializes an `external_id` of `""`, which must not erase the stored one. So a struct's field that is
//! bare and empty counts as not named: `""`, `0`, `false`, an empty list or map, or an enum's first variant.
//! Whatever is in a `Some` or in `json!` is named, even if it is empty.

use serde::{
    Serialize, Serializer,
    ser::{Error as _, Impossible, SerializeMap, SerializeStruct},
};
use serde_json::{Error, Result, Value};

#[derive(Clone, Debug, Default)]
pub(crate) struct PartialStatus {
    fields: Value,
    naming: Naming,
}

#[derive(Clone, Debug, Default)]
enum Naming {
    #[default]
    Named,
    Empty,
    Struct(Vec<(String, Naming)>),
}

impl PartialStatus {
    pub fn of(status: &impl Serialize) -> Result<Self> {
        Ok(Self {
            fields: serde_json::to_value(status)?,
            naming: naming_of(status),
        })
    }

    pub fn is_null(&self) -> bool {
        self.fields.is_null()
    }

    /// Whether it has values, all of which look like defaults. It would then never change a stored status.
    pub fn has_only_unnamed_values(&self) -> bool {
        has_value(&self.fields) && !has_value(&self.fields_over(&self.fields))
    }

    /// Every field, named or not.
    pub fn all_fields(&self) -> &Value {
        &self.fields
    }

    /// What to merge into the status `stored`. A field that is not named is given only if `stored`
    /// lacks it, as the schema may require it.
    pub fn fields_over(&self, stored: &Value) -> Value {
        let mut fields = self.fields.clone();
        self.naming.drop_unnamed(&mut fields, stored);
        fields
    }
}

impl Naming {
    fn drop_unnamed(&self, given: &mut Value, stored: &Value) {
        let (Self::Struct(fields), Some(given)) = (self, given.as_object_mut()) else {
            return;
        };
        for (name, naming) in fields {
            if matches!(naming, Self::Empty) && !stored[name].is_null() {
                given.remove(name);
            } else if let Some(field) = given.get_mut(name) {
                naming.drop_unnamed(field, &stored[name]);
            }
        }
    }
}

fn has_value(fields: &Value) -> bool {
    match fields {
        Value::Object(fields) => fields.values().any(has_value),
        other => !other.is_null(),
    }
}

fn naming_of(value: &(impl Serialize + ?Sized)) -> Naming {
    // The probe stops with an error at the start of each collection, which spares it the items.
    let mut is_empty_collection = false;
    match value.serialize(Probe(&mut is_empty_collection)) {
        Ok(naming) => naming,
        Err(_) => empty_if(is_empty_collection),
    }
}

fn empty_if(is_empty: bool) -> Naming {
    if is_empty {
        Naming::Empty
    } else {
        Naming::Named
    }
}

/// Tells a struct from a map and a `Some` from a bare value, which JSON no longer shows.
struct Probe<'a>(&'a mut bool);

type Stopped = Impossible<Naming, Error>;

impl Probe<'_> {
    fn stop<T>(self, is_empty: bool) -> Result<T> {
        *self.0 = is_empty;
        Err(Error::custom("a collection"))
    }
}

macro_rules! scalars {
    ($($method:ident: $type:ty),*) => {$(
        fn $method(self, value: $type) -> Result<Naming> {
            Ok(empty_if(value == <$type>::default()))
        }
    )*};
}

impl Serializer for Probe<'_> {
    type Ok = Naming;
    type Error = Error;
    type SerializeSeq = Stopped;
    type SerializeTuple = Stopped;
    type SerializeTupleStruct = Stopped;
    type SerializeTupleVariant = Stopped;
    type SerializeStructVariant = Stopped;
    type SerializeMap = Fields;
    type SerializeStruct = Fields;

    scalars!(
        serialize_bool: bool, serialize_char: char, serialize_str: &str, serialize_bytes: &[u8],
        serialize_i8: i8, serialize_i16: i16, serialize_i32: i32, serialize_i64: i64,
        serialize_u8: u8, serialize_u16: u16, serialize_u32: u32, serialize_u64: u64,
        serialize_f32: f32, serialize_f64: f64
    );

    fn serialize_none(self) -> Result<Naming> {
        Ok(Naming::Empty)
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<Naming> {
        Ok(match naming_of(value) {
            Naming::Empty => Naming::Named,
            naming => naming,
        })
    }

    fn serialize_unit(self) -> Result<Naming> {
        Ok(Naming::Empty)
    }

    fn serialize_unit_struct(self, _: &str) -> Result<Naming> {
        Ok(Naming::Empty)
    }

    fn serialize_unit_variant(self, _: &str, index: u32, _: &str) -> Result<Naming> {
        Ok(empty_if(index == 0))
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &str, value: &T) -> Result<Naming> {
        Ok(naming_of(value))
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &str,
        _: u32,
        _: &str,
        _: &T,
    ) -> Result<Naming> {
        Ok(Naming::Named)
    }

    fn serialize_seq(self, length: Option<usize>) -> Result<Stopped> {
        self.stop(length == Some(0))
    }

    fn serialize_tuple(self, _: usize) -> Result<Stopped> {
        self.stop(false)
    }

    fn serialize_tuple_struct(self, _: &str, _: usize) -> Result<Stopped> {
        self.stop(false)
    }

    fn serialize_tuple_variant(self, _: &str, _: u32, _: &str, _: usize) -> Result<Stopped> {
        self.stop(false)
    }

    fn serialize_struct_variant(self, _: &str, _: u32, _: &str, _: usize) -> Result<Stopped> {
        self.stop(false)
    }

    /// A struct with a flattened field is a map of unknown length to serde.
    fn serialize_map(self, length: Option<usize>) -> Result<Fields> {
        match length {
            Some(length) => self.stop(length == 0),
            None => Ok(Fields::default()),
        }
    }

    fn serialize_struct(self, _: &str, _: usize) -> Result<Fields> {
        Ok(Fields::default())
    }
}

#[derive(Default)]
struct Fields(Vec<(String, Naming)>);

impl SerializeStruct for Fields {
    type Ok = Naming;
    type Error = Error;

    fn serialize_field<T: Serialize + ?Sized>(
        &mut self,
        name: &'static str,
        value: &T,
    ) -> Result<()> {
        self.0.push((name.to_owned(), naming_of(value)));
        Ok(())
    }

    fn end(self) -> Result<Naming> {
        Ok(Naming::Struct(self.0))
    }
}

impl SerializeMap for Fields {
    type Ok = Naming;
    type Error = Error;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, name: &T) -> Result<()> {
        let name = serde_json::from_value(serde_json::to_value(name)?)?;
        self.0.push((name, Naming::Named));
        Ok(())
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        if let Some((_, naming)) = self.0.last_mut() {
            *naming = naming_of(value);
        }
        Ok(())
    }

    fn end(self) -> Result<Naming> {
        Ok(Naming::Struct(self.0))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use serde_json::json;

    use super::*;

    #[derive(Default, Serialize)]
    struct Status {
        text: String,
        count: u32,
        is_up: bool,
        list: Vec<u8>,
        map: BTreeMap<String, u8>,
        tier: Tier,
        inner: Inner,
        optional: Option<u32>,
    }

    #[derive(Default, Serialize)]
    struct Inner {
        id: String,
        size: u8,
    }

    #[derive(Default, Serialize)]
    enum Tier {
        #[default]
        Basic,
        Premium,
    }

    fn stored() -> Value {
        json!({
            "text": "a", "count": 1, "is_up": true, "list": [1], "map": {"a": 1}, "tier": "Premium",
            "inner": {"id": "b", "size": 2}, "optional": 3,
        })
    }

    fn over(status: impl Serialize, stored: &Value) -> Value {
        PartialStatus::of(&status).unwrap().fields_over(stored)
    }

    #[test]
    fn the_defaults_of_a_struct_name_nothing() {
        assert_eq!(over(Status::default(), &stored()), json!({"inner": {}}));
    }

    #[test]
    fn a_value_that_is_not_empty_or_is_in_a_some_is_named() {
        let status = Status {
            tier: Tier::Premium,
            inner: Inner {
                size: 5,
                ..Inner::default()
            },
            optional: Some(0),
            ..Status::default()
        };
        let expected = json!({"tier": "Premium", "inner": {"size": 5}, "optional": 0});
        assert_eq!(over(status, &stored()), expected);
    }

    #[test]
    fn json_names_all_that_it_has() {
        let emptied = json!({"text": "", "is_up": false, "list": [], "inner": {"size": 0}});
        assert_eq!(over(&emptied, &stored()), emptied);
    }

    #[test]
    fn a_field_that_is_not_stored_yet_gets_its_default() {
        assert_eq!(
            over(Inner::default(), &json!({"id": "a"})),
            json!({"size": 0})
        );
    }

    #[test]
    fn a_struct_that_looks_wholly_like_its_default_is_known() {
        let is_idle = |status: PartialStatus| status.has_only_unnamed_values();
        assert!(is_idle(PartialStatus::of(&Status::default()).unwrap()));
        assert!(!is_idle(
            PartialStatus::of(&json!({"is_up": false})).unwrap()
        ));
        assert!(!is_idle(PartialStatus::default()));
    }

    #[test]
    fn a_flattened_struct_is_a_struct() {
        #[derive(Default, Serialize)]
        struct Outer {
            text: String,
            #[serde(flatten)]
            inner: Inner,
        }
        let stored = json!({"text": "a", "id": "b", "size": 1});
        assert_eq!(over(Outer::default(), &stored), json!({}));
    }
}
