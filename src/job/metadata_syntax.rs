//! The API server's syntax rules for labels and annotations.

use super::field_path::FieldPath;
use super::json::Text;
use super::keys::{Key, Map};
use super::metadata_ref::MetadataRef;
use super::names::{MAX_LABEL_VALUE_LENGTH, is_label_key};
use crate::text::{escape, quote};

/// Of all keys and values together.
pub const MAX_ANNOTATION_BYTES: usize = 256 << 10;

pub struct SyntaxError {
    pub field: FieldPath,
    /// A noun phrase.
    pub problem: String,
    pub fix: &'static str,
}

/// The first error in `map`, among the keys and values that `is_checked` accepts. Values that are not strings are skipped.
pub fn find_syntax_error(metadata: MetadataRef, map: Map, is_checked: impl Fn(&str) -> bool) -> Option<SyntaxError> {
    let entries = metadata.metadata.map(map);
    let known = entries.known().map(|(key, value)| (key.as_str(), Text(value.into())));
    let others = entries.list_unparsed_others().filter_map(|(key, value)| match map {
        Map::Label => Some((key, value.parse::<Text>()?)),
        // Only their size matters, which is measured below if it could exceed the limit.
        Map::Annotation => Some((key, Text::default())),
    });
    for (key, value) in known.chain(others) {
        let (problem, fix) = if !is_valid_key(map, key) && is_checked(key) {
            (
                format!("the invalid {map} key {}", quote(key)),
                r#"Use at most 63 letters, digits, "-", "_" and ".", after an optional DNS prefix and "/"."#,
            )
        } else if map == Map::Label && !is_label_value(&value) && is_checked(&value) {
            let fix = match value.len() > MAX_LABEL_VALUE_LENGTH {
                true => "Use at most 63 characters.",
                false => r#"Use letters, digits, "-", "_" and ".", with a letter or digit at each end."#,
            };
            (format!("the invalid value {} for the label {}", quote(&value), escape(key)), fix)
        } else {
            continue;
        };
        return Some(SyntaxError { field: metadata.get_map_path(map).key(key), problem, fix });
    }
    (map == Map::Annotation && exceeds_annotation_size(metadata)).then(|| SyntaxError {
        field: metadata.get_map_path(map),
        problem: "more than 256 KiB of annotations".to_owned(),
        fix: "Move the data to a ConfigMap.",
    })
}

fn is_valid_key(map: Map, key: &str) -> bool {
    // The prefix of an annotation's key may have any letter case.
    Key::parse(key).is_some()
        || is_label_key(key)
        || (map == Map::Annotation && is_label_key(&key.to_ascii_lowercase()))
}

pub fn is_label_value(value: &str) -> bool {
    value.is_empty() || (is_label_key(value) && !value.contains('/'))
}

fn exceeds_annotation_size(metadata: MetadataRef) -> bool {
    let annotations = &metadata.annotations;
    let known_size: usize = annotations.known().map(|(key, value)| key.as_str().len() + value.len()).sum();
    // A value is never longer than its JSON, so most annotations need not be unescaped.
    let json_size: usize = annotations.list_unparsed_others().map(|(key, value)| key.len() + value.json().len()).sum();
    let sizes = annotations
        .list_unparsed_others()
        .map(|(key, value)| key.len() + value.parse::<Text>().unwrap_or_default().len());
    known_size + json_size > MAX_ANNOTATION_BYTES && known_size + sizes.sum::<usize>() > MAX_ANNOTATION_BYTES
}
