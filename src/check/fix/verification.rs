//! Whether edited text means what the corrections intended, and nothing else.

use serde_json::Value;

use super::edits::TextEdit;
use crate::check::Entry;
use crate::engine::Correction;
use crate::job::FieldPath;
use crate::manifest::Source;

pub struct Fix<'a> {
    pub entry: &'a Entry<'a>,
    pub field: &'a FieldPath,
    pub correction: &'a Correction,
    pub edits: Vec<TextEdit>,
}

/// The text in `range` with `edits` applied. None if they overlap.
pub fn apply_edits<'a>(
    text: &str,
    range: std::ops::Range<usize>,
    edits: impl Iterator<Item = &'a TextEdit>,
) -> Option<String> {
    let mut edits: Vec<_> = edits.collect();
    edits.sort_by_key(|edit| (edit.range.start, edit.range.end));
    let (mut output, mut offset) = (String::new(), range.start);
    for edit in edits {
        output.extend([text.get(offset..edit.range.start)?, &edit.text]);
        offset = edit.range.end;
    }
    Some(output + text.get(offset..range.end)?)
}

/// `fixes` are of objects whose text is in `range` of `source`.
pub fn is_exact(source: &Source, range: std::ops::Range<usize>, fixes: &[&Fix]) -> bool {
    let edited = apply_edits(&source.text, range.clone(), fixes.iter().flat_map(|fix| &fix.edits));
    let Some(actual) = edited.and_then(|text| parse_objects(&text)) else { return false };
    let Some(mut expected) = source.text.get(range).and_then(parse_objects) else { return false };
    for fixes in fixes.chunk_by(|a, b| std::ptr::eq(a.entry, b.entry)) {
        let old = fixes[0].entry.item.json.parse::<Value>().ok();
        let Some(object) = expected.iter_mut().find(|object| Some(&**object) == old.as_ref()) else { return false };
        if !fixes.iter().all(|fix| apply_correction(object, fix).is_some()) {
            return false;
        }
    }
    actual.into_iter().map(remove_empty_maps).eq(expected.into_iter().map(remove_empty_maps))
}

fn parse_objects(text: &str) -> Option<Vec<Value>> {
    let documents = Source::new("", text).parse_all_documents().ok()?;
    documents.iter().flat_map(|document| document.items()).map(|item| item.json.parse().ok()).collect()
}

/// None if the target of a move has another value, which would be lost.
fn apply_correction(object: &mut Value, Fix { field, correction, edits, .. }: &Fix) -> Option<()> {
    let (pointer, value) = match correction {
        Correction::Quote => (field.to_pointer(), edits.first()?.text.parse().ok()?),
        Correction::Move(target) => {
            let (pointer, value) = (target.to_pointer(), field.to_pointer().delete(object)?);
            pointer.resolve(object).map_or(true, |existing| *existing == value).then_some((pointer, value))?
        }
    };
    pointer.assign(object, value).ok().map(drop)
}

fn remove_empty_maps(value: Value) -> Value {
    match value {
        Value::Object(map) => {
            let entries = map.into_iter().map(|(key, value)| (key, remove_empty_maps(value)));
            let map: serde_json::Map<_, _> = entries.filter(|(_, value)| !value.is_null()).collect();
            if map.is_empty() { Value::Null } else { map.into() }
        }
        Value::Array(items) => items.into_iter().map(remove_empty_maps).collect(),
        other => other,
    }
}
