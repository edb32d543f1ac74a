//! A file, read as manifests, as a policy and as Kueue's Configuration.
#![no_main]

use kueue_usher::engine::rules::list_configurable_rules;
use kueue_usher::integrations::REGISTRY;
use kueue_usher::job::FieldPath;
use kueue_usher::manifest::{FileError, Item, Source, Span};
use kueue_usher::path;
use kueue_usher::settings::{KueueConfig, Policy};
use libfuzzer_sys::fuzz_target;
use serde_json::Value;
use serde_json::value::RawValue;

fuzz_target!(|bytes: &[u8]| {
    let source = Source::read("file", bytes).expect("any bytes can be read");
    for document in source.documents() {
        match document {
            Ok(document) => {
                serde_json::from_str::<&RawValue>(document.root().json).expect("a document is JSON");
                document.items().iter().take(8).for_each(|item| check_item(&source, item));
            }
            Err(error) => check_error(&source, &error),
        }
    }
    let policy = Policy::parse(&source, &list_configurable_rules()).err();
    let config = KueueConfig::parse(&source, "kueue-system", REGISTRY).err();
    policy.iter().chain(&config).for_each(|error| check_error(&source, error));
});

fn check_item(source: &Source, item: &Item) {
    let mut fields = vec![path!["absent"].index(0).field("field")];
    list_fields(&serde_json::from_str(item.json).unwrap_or_default(), FieldPath::default(), &mut fields);
    let descriptor = REGISTRY.iter().find(|descriptor| descriptor.api.is(&item.api_version, &item.kind));
    if let Some(Err(error)) = descriptor.map(|descriptor| {
        descriptor.read_view(
            &mut kueue_usher::job::json_reader::JsonReader::new(item.json),
            kueue_usher::settings::KueueVersion::DEFAULT,
        )
    }) {
        fields.push(error.path.clone());
        check_error(source, &source.decode_error(item, &error));
    }
    for field in &fields {
        check_span(source, item.locate(field));
        check_span(source, item.locate_key(field));
    }
}

fn list_fields(value: &Value, field: FieldPath, fields: &mut Vec<FieldPath>) {
    // Locating a field reads the whole item.
    if fields.len() > 24 {
        return;
    }
    match value {
        Value::Array(items) => (0..).zip(items).for_each(|(i, item)| list_fields(item, field.index(i), fields)),
        Value::Object(map) => map.iter().for_each(|(key, item)| list_fields(item, field.key(key), fields)),
        _ => {}
    }
    fields.push(field);
}

fn check_span(source: &Source, span: Span) {
    assert!(source.text.get(span.range()).is_some(), "{span:?} is outside the text, or splits a character");
    let ((line, column), (same_line, bytes)) = (source.position(span.start()), source.get_line_at(span.start()));
    assert_eq!(line, same_line);
    assert_eq!(column, source.text[bytes.start..span.start()].chars().count() + 1);
}

fn check_error(source: &Source, error: &FileError) {
    let formatted = error.to_string();
    assert!(!formatted.contains(char::is_control) && formatted.chars().count() < 700, "{formatted:?}");
    assert!(error.position <= Some(source.position(source.text.len())), "{formatted} is past the end");
}
