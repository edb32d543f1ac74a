//! A cursor over JSON text, so that a parser chosen at run time can read one value of a larger document in the same pass.

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::field_path::{FieldPath, Segment};
use super::json::{Raw, Text, format_json_error, with_list_limit};

/// Why a value cannot be parsed.
#[derive(Debug, Clone)]
pub struct ParseError {
    /// Relative to the value.
    pub path: FieldPath,
    pub message: String,
}

impl ParseError {
    pub fn new(message: impl Into<String>) -> ParseError {
        ParseError { path: FieldPath::default(), message: message.into() }
    }

    /// Finds the path of an `error` that parsing `json` as a `T` gave. Tracking it slows every parse, so it is done
    /// only after one has failed.
    fn locate<'a, T: Deserialize<'a>>(json: &'a str, error: &serde_json::Error) -> ParseError {
        let mut deserializer = serde_json::Deserializer::from_str(json);
        let tracked = with_list_limit(|| serde_path_to_error::deserialize::<_, T>(&mut deserializer)).err();
        let segments = tracked.iter().flat_map(|tracked| tracked.path()).filter_map(|segment| match segment {
            serde_path_to_error::Segment::Seq { index } => Some(Segment::Index(*index)),
            serde_path_to_error::Segment::Map { key } => Some(Segment::from_name(key)),
            _ => None,
        });
        ParseError { path: segments.collect(), message: format_json_error(error) }
    }
}

/// Parses a whole document. An error names the field.
pub fn parse_json<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T, ParseError> {
    serde_json::from_str(json).map_err(|error| ParseError::locate::<T>(json, &error))
}

/// An object's `apiVersion` and `kind`, each empty unless it is a string. They usually come first, and what follows
/// them is not read.
pub fn read_type(json: &str) -> [Text<'_>; 2] {
    let mut fields = [None, None];
    // An error ends the iteration.
    let _ = JsonReader::new(json).read_object(|key, reader| {
        let value = reader.read_raw()?;
        match key {
            "apiVersion" => fields[0] = value.parse(),
            "kind" => fields[1] = value.parse(),
            _ => {}
        }
        if fields.iter().all(Option::is_some) { Err(ParseError::new("")) } else { Ok(()) }
    });
    fields.map(Option::unwrap_or_default)
}

#[derive(Clone, Copy)]
pub struct JsonReader<'a> {
    rest: &'a str,
}

impl<'a> JsonReader<'a> {
    pub fn new(json: &'a str) -> JsonReader<'a> {
        JsonReader { rest: json }
    }

    /// Reads the next value. After an error the reader is where it was.
    pub fn read<T: Deserialize<'a>>(&mut self) -> Result<T, ParseError> {
        let mut values = serde_json::Deserializer::from_str(self.rest).into_iter::<T>();
        match with_list_limit(|| values.next()) {
            Some(Ok(value)) => {
                self.rest = self.rest.get(values.byte_offset()..).unwrap_or_default();
                Ok(value)
            }
            Some(Err(error)) => Err(ParseError::locate::<T>(self.rest, &error)),
            None => Err(ParseError::new("EOF while parsing a value")),
        }
    }

    /// Like [`Self::read`] for a [`Raw`], but in one pass.
    pub fn read_raw(&mut self) -> Result<Raw<'a>, ParseError> {
        let start = *self;
        self.read::<IgnoredAny>()?;
        Ok(self.get_value_since(start))
    }

    /// Reads an object. `read_value` gets each key, and must read that key's value.
    pub fn read_object(
        &mut self,
        mut read_value: impl FnMut(&str, &mut Self) -> Result<(), ParseError>,
    ) -> Result<(), ParseError> {
        if !self.skip("{") {
            return Err(ParseError::new("expected a map"));
        }
        if self.skip("}") {
            return Ok(());
        }
        loop {
            if !self.is_at("\"") {
                return Err(ParseError::new("expected a key"));
            }
            let key = self.read::<Text>()?;
            self.expect(":")?;
            read_value(&key, self)?;
            if !self.skip(",") {
                return self.expect("}");
            }
        }
    }

    /// The one value that was read since this reader was at `start`.
    pub fn get_value_since(&self, start: JsonReader<'a>) -> Raw<'a> {
        let text = start.rest.get(..start.rest.len().saturating_sub(self.rest.len())).unwrap_or_default();
        Raw::new(text.trim_ascii_start())
    }

    pub fn is_at(&self, token: &str) -> bool {
        self.rest.trim_ascii_start().starts_with(token)
    }

    /// Advances past `token` if that comes next.
    pub fn skip(&mut self, token: &str) -> bool {
        let rest = self.rest.trim_ascii_start().strip_prefix(token);
        self.rest = rest.unwrap_or(self.rest);
        rest.is_some()
    }

    pub fn expect_end(&self) -> Result<(), ParseError> {
        if self.rest.trim_ascii().is_empty() { Ok(()) } else { Err(ParseError::new("trailing characters")) }
    }

    fn expect(&mut self, token: &str) -> Result<(), ParseError> {
        if self.skip(token) { Ok(()) } else { Err(ParseError::new(format!("expected `{token}`"))) }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Map, Value};

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn reader_agrees_with_serde_json(json in r#"\{?( ?"[ab]\\?" ?:? ?(1|null|true|"x"|\[1\]|\{\}|x) ?,?){0,3}\}? ?"#) {
            let (mut reader, mut map) = (JsonReader::new(&json), Map::new());
            let result = reader.read_object(|key, reader| reader.read::<Value>().map(|value| _ = map.insert(key.to_owned(), value)));
            let actual = result.and_then(|()| reader.expect_end()).ok().map(|()| map);
            prop_assert_eq!(actual, serde_json::from_str::<Map<_, _>>(&json).ok());
        }
    }
}
