//! Applies a patch to JSON text. Parsing all of it into a `Value` would take longer than checking it, so only the maps
//! on the way to a patched field are parsed, and their other fields are null until they are written back.

use foldhash::HashMap;
use serde::de::IgnoredAny;
use serde_json::{Map, Value};

use crate::job::Patch;
use crate::job::json_reader::{JsonReader, ParseError};

/// The text of a value before the patch.
struct Original<'a> {
    json: &'a str,
    /// Empty unless it is a map on the way to a patched field.
    fields: HashMap<String, Original<'a>>,
}

pub fn apply_patch(json: &str, patch: &Patch) -> Result<String, ParseError> {
    let pointers: Vec<_> = patch.operations.iter().map(|operation| operation.path().as_str()).collect();
    let (mut object, original) = read_sparsely(&mut JsonReader::new(json), &pointers)?;
    patch.apply(&mut object).map_err(|error| ParseError::new(error.to_string()))?;
    let mut output = Vec::with_capacity(json.len() + 256);
    write_merged(Some(&original), &object, &mut output).map_err(|error| ParseError::new(error.to_string()))?;
    String::from_utf8(output).map_err(|error| ParseError::new(error.to_string()))
}

/// `pointers` are relative to the next value. No field that is a parent of a patched one needs escaping in a pointer.
fn read_sparsely<'a>(reader: &mut JsonReader<'a>, pointers: &[&str]) -> Result<(Value, Original<'a>), ParseError> {
    let (start, mut fields) = (*reader, HashMap::default());
    let value = if pointers.is_empty() {
        reader.read::<IgnoredAny>()?;
        Value::Null
    } else if reader.is_at("{") {
        let mut map = Map::new();
        reader.read_object(|key, reader| {
            let relative = pointers.iter().filter_map(|pointer| pointer.strip_prefix('/')?.strip_prefix(key));
            let relative: Vec<_> = relative.filter(|rest| rest.starts_with('/')).collect();
            let (value, original) = read_sparsely(reader, &relative)?;
            map.insert(key.to_owned(), value);
            fields.insert(key.to_owned(), original);
            Ok(())
        })?;
        Value::Object(map)
    } else {
        reader.read()?
    };
    Ok((value, Original { json: reader.get_value_since(start).json(), fields }))
}

fn write_merged(original: Option<&Original>, patched: &Value, output: &mut Vec<u8>) -> serde_json::Result<()> {
    match (original, patched) {
        (Some(original), Value::Null) => output.extend(original.json.as_bytes()),
        (Some(original), Value::Object(map)) if !map.is_empty() => {
            for (index, (key, value)) in map.iter().enumerate() {
                output.push(if index == 0 { b'{' } else { b',' });
                serde_json::to_writer(&mut *output, key)?;
                output.push(b':');
                write_merged(original.fields.get(key), value, output)?;
            }
            output.push(b'}');
        }
        _ => serde_json::to_writer(output, patched)?,
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::job::FieldPath;
    use crate::job::field_path::Segment;

    fn generate_value() -> impl Strategy<Value = Value> {
        let leaf = prop_oneof![Just(Value::Null), Just(json!("x")), Just(json!([{"a": null}]))];
        leaf.prop_recursive(3, 20, 3, |inner| {
            prop::collection::btree_map("a|b|ab", inner, 0..4).prop_map(Value::from_iter)
        })
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn result_equals_that_of_patching_the_whole_value(
            mut object in generate_value(),
            names in prop::collection::vec("a|b|ab", 1..4),
            existing_depth in 0..3usize,
        ) {
            let (mut patch, path) = (Patch::default(), FieldPath::from_iter(names.iter().map(|name| Segment::from_name(name))));
            patch.set_field(&path, existing_depth, true.into());
            let actual = apply_patch(&object.to_string(), &patch).ok().map(|json| json.parse::<Value>().unwrap());
            prop_assert_eq!(actual, patch.apply(&mut object).ok().map(|()| object));
        }
    }
}
