//! A deserializer that reads JSON as the API server does, and continues after an error so that all are reported.
//!
//! `serde_json` stops at the first error, and accepts a list for a struct and a map for an enum.

use std::cell::RefCell;

use serde::de::value::{Error, MapDeserializer, SeqDeserializer};
use serde::de::{DeserializeOwned, Deserializer, Error as _, IntoDeserializer, Visitor};
use serde_json::Value;

use super::api_version::Schema;
use crate::job::FieldPath;

pub enum DecodeError {
    /// With the fields that the schema has.
    UnknownField(Vec<&'static str>),
    /// With the variants that the schema has.
    UnknownVariant(Vec<&'static str>),
    /// With the expected type, as a noun.
    WrongType(&'static str),
}

pub type DecodeErrors = Vec<(FieldPath, DecodeError)>;

/// In the result, a value that has an error is replaced with an empty value or the first variant.
pub fn decode<T: DeserializeOwned>(value: &Value, schema: Schema) -> Result<(T, DecodeErrors), Error> {
    let errors = RefCell::default();
    let decoded = T::deserialize(Decoder { value, path: FieldPath::default(), schema, errors: &errors })?;
    Ok((decoded, errors.into_inner()))
}

struct Decoder<'a> {
    value: &'a Value,
    path: FieldPath,
    schema: Schema,
    errors: &'a RefCell<DecodeErrors>,
}

impl<'a> Decoder<'a> {
    fn create_child(&self, value: &'a Value, path: FieldPath) -> Decoder<'a> {
        Decoder { value, path, schema: self.schema, errors: self.errors }
    }

    fn add_error(&self, path: FieldPath, error: DecodeError) {
        self.errors.borrow_mut().push((path, error));
    }

    fn expect_type<T>(&self, noun: &'static str, convert: impl FnOnce(&'a Value) -> Option<T>) -> Option<T> {
        let converted = convert(self.value);
        if converted.is_none() {
            self.add_error(self.path.clone(), DecodeError::WrongType(noun));
        }
        converted
    }

    /// The API server prunes an entry whose value is null.
    fn list_entries(&self) -> impl Iterator<Item = (&'a str, &'a Value)> {
        let entries = self.expect_type("a map", Value::as_object).into_iter().flatten();
        entries.filter(|(_, value)| !value.is_null()).map(|(key, value)| (key.as_str(), value))
    }

    fn list_members(&self, type_name: &str, members: &[&'static str]) -> Vec<&'static str> {
        members.iter().copied().filter(|member| self.schema.has_member(type_name, member)).collect()
    }
}

impl<'de> IntoDeserializer<'de> for Decoder<'de> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl<'de> Deserializer<'de> for Decoder<'de> {
    type Error = Error;

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        type_name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        let (fields, mut children) = (self.list_members(type_name, fields), Vec::new());
        for (key, value) in self.list_entries() {
            match fields.iter().find(|field| **field == key) {
                Some(&field) => children.push((field, self.create_child(value, self.path.field(field)))),
                None => self.add_error(self.path.field(key.to_owned()), DecodeError::UnknownField(fields.clone())),
            }
        }
        visitor.visit_map(MapDeserializer::new(children.into_iter()))
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        type_name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        let variants = self.list_members(type_name, variants);
        let variant = self.value.as_str().filter(|text| variants.contains(text)).unwrap_or_else(|| {
            self.add_error(self.path.clone(), DecodeError::UnknownVariant(variants.clone()));
            variants.first().copied().unwrap_or_default()
        });
        visitor.visit_enum(variant.into_deserializer())
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let children = self.list_entries().map(|(key, value)| (key, self.create_child(value, self.path.key(key))));
        visitor.visit_map(MapDeserializer::new(children))
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let items = self.expect_type("a list", Value::as_array).into_iter().flatten().enumerate();
        let children = items.map(|(index, item)| self.create_child(item, self.path.index(index)));
        visitor.visit_seq(SeqDeserializer::new(children))
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_str(self.expect_type("a string", Value::as_str).unwrap_or_default())
    }

    fn deserialize_i64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_i64(self.expect_type("an integer", to_integer).unwrap_or_default())
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_some(self)
    }

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.value.deserialize_any(visitor).map_err(Error::custom)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 u8 u16 u32 u64 f32 f64 char str bytes byte_buf unit unit_struct newtype_struct tuple
        tuple_struct identifier ignored_any
    }
}

/// kubectl sends `2.0` as `2`.
pub fn to_integer(value: &Value) -> Option<i64> {
    let is_integer = |number: &f64| number.fract() == 0.0 && number.abs() < i64::MAX as f64;
    value.as_i64().or_else(|| value.as_f64().filter(is_integer).map(|number| number as i64))
}
