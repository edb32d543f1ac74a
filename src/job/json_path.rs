//! Reads a value at a path that is known only at run time.

use serde::Deserialize;

use super::field_path::{FieldPath, Segment};
use super::json::{List, Raw};
use super::json_reader::{JsonReader, ParseError};

/// The value at a path, and how much of that path exists.
#[derive(Clone, Copy)]
pub struct Resolved<'a> {
    /// Null if the path does not exist.
    pub value: Raw<'a>,
    /// How many parents of the value exist, and are maps or lists as the path requires.
    pub parent_depth: usize,
}

impl<'a> Raw<'a> {
    pub fn is_null(self) -> bool {
        self.json() == "null"
    }

    /// Like [`Raw::parse`], but an error names the field.
    pub fn read<T: Deserialize<'a>>(self) -> Result<T, ParseError> {
        JsonReader::new(self.json()).read()
    }

    pub fn resolve(self, path: &FieldPath) -> Resolved<'a> {
        let mut resolved = Resolved { value: self, parent_depth: 0 };
        for (depth, segment) in path.segments().iter().enumerate() {
            let child = match segment {
                Segment::Index(index) => resolved.value.parse::<List<Raw>>().map(|list| list.get(*index).copied()),
                Segment::Field(name) | Segment::Key(name) => resolved.value.find_field(name).ok(),
            };
            let Some(child) = child else { return Resolved { value: Raw::default(), ..resolved } };
            resolved = Resolved { value: child.unwrap_or_default(), parent_depth: depth };
        }
        resolved
    }

    /// An error if this is no map. The last of several equal keys wins.
    fn find_field(self, name: &str) -> Result<Option<Raw<'a>>, ParseError> {
        let mut field = None;
        JsonReader::new(self.json()).read_object(|key, reader| {
            let value = reader.read_raw()?;
            if key == name {
                field = Some(value);
            }
            Ok(())
        })?;
        Ok(field)
    }
}
