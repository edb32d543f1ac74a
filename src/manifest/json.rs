//! Splits a stream of JSON values into documents.

use std::fmt;

use foldhash::HashSet;
use serde::Deserialize;
use serde::de::{Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::alias_budget::AliasBudget;
use super::document::{Document, list_array_objects};
use super::yaml::{self, SyntaxError};
use crate::job::json::{Text, format_json_error};

/// Of a longer value only the Kubernetes objects are normalized, since that takes up to 35 times the size in memory.
const MAX_NORMALIZED_DATA_BYTES: usize = 1 << 20;

/// Parses concatenated JSON values. Error offsets are relative to `text`.
pub fn parse(text: &str) -> Result<Vec<Document>, SyntaxError> {
    let (mut documents, mut rest) = (Vec::new(), text);
    loop {
        // `cat` leaves the byte order mark of each file in the stream.
        rest = rest.trim_start_matches([' ', '\t', '\r', '\n', '\u{feff}']);
        let offset = text.len() - rest.len();
        let json = match serde_json::Deserializer::from_str(rest).into_iter::<&RawValue>().next() {
            Some(Ok(raw)) => raw.get(),
            Some(Err(error)) => {
                return Err((offset + get_error_offset(&error, rest).saturating_sub(1), format_json_error(&error)));
            }
            None => return Ok(documents),
        };
        let is_large = json.len() > MAX_NORMALIZED_DATA_BYTES;
        if is_large && json.starts_with('[') {
            let objects = list_array_objects(json);
            documents.extend(objects.is_empty().then(|| Document::from_json("[]", offset)));
            for object in objects {
                documents.extend(parse_value(object, text.substr_range(object).map_or(offset, |range| range.start))?);
            }
        } else if is_large && lacks_kind(json) {
            documents.push(Document::from_json(json, offset));
        } else {
            documents.extend(parse_value(json, offset)?);
        }
        rest = &rest[json.len()..];
    }
}

fn lacks_kind(json: &str) -> bool {
    #[derive(Deserialize)]
    struct Header {
        kind: Option<IgnoredAny>,
    }
    serde_json::from_str::<Header>(json).is_ok_and(|header| header.kind.is_none())
}

fn parse_value(json: &str, offset: usize) -> Result<Vec<Document>, SyntaxError> {
    match serde_json::from_str(json) {
        Ok(CanonicalJson) => Ok(vec![Document::from_json(json, offset)]),
        // JSON is a subset of YAML, and the YAML reader normalizes these cases as kubectl does.
        Err(_) => yaml::parse(json, offset, &AliasBudget::default()),
    }
}

/// Converts the line and column of `error` to the number of bytes of `json` that the parser consumed.
pub fn get_error_offset(error: &serde_json::Error, json: &str) -> usize {
    json.split_inclusive('\n').take(error.line().saturating_sub(1)).map(str::len).sum::<usize>() + error.column()
}

/// Deserializes only from JSON that kubectl sends unchanged: no duplicate key, no float such as `2.0` with an integer
/// value, and no nesting beyond serde_json's recursion limit.
struct CanonicalJson;

impl<'de> Deserialize<'de> for CanonicalJson {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<CanonicalJson, D::Error> {
        deserializer.deserialize_any(CanonicalJson)
    }
}

impl<'de> Visitor<'de> for CanonicalJson {
    type Value = CanonicalJson;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<CanonicalJson, E> {
        Ok(self)
    }

    fn visit_bool<E>(self, _: bool) -> Result<CanonicalJson, E> {
        Ok(self)
    }

    fn visit_i64<E>(self, _: i64) -> Result<CanonicalJson, E> {
        Ok(self)
    }

    fn visit_u64<E>(self, _: u64) -> Result<CanonicalJson, E> {
        Ok(self)
    }

    fn visit_str<E>(self, _: &str) -> Result<CanonicalJson, E> {
        Ok(self)
    }

    fn visit_f64<E: Error>(self, number: f64) -> Result<CanonicalJson, E> {
        if number.fract() == 0.0 { Err(E::custom("float with an integer value")) } else { Ok(self) }
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<CanonicalJson, A::Error> {
        while list.next_element::<CanonicalJson>()?.is_some() {}
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<CanonicalJson, A::Error> {
        let mut keys = HashSet::default();
        while let Some((Text(key), CanonicalJson)) = map.next_entry()? {
            if !keys.insert(key) {
                return Err(A::Error::custom("duplicate key"));
            }
        }
        Ok(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn large_value_is_normalized_only_if_it_has_a_kind() {
        let padding = "x".repeat(MAX_NORMALIZED_DATA_BYTES);
        for (key, expected) in [("kind", r#""count":2,"#), ("apiVersion", r#""count":2.0,"#)] {
            let documents = parse(&format!(r#"{{"{key}":"A","count":2.0,"padding":"{padding}"}}"#)).unwrap();
            assert!(documents[0].root().json.contains(expected), "{key}");
        }
    }
}
