//! Decodes an object into its typed struct, and converts decoding errors and `garde` errors to findings.

use garde::Validate;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::api_version::Schema;
use super::decode::{DecodeError, decode};
use super::report::Report;
use crate::engine::Finding;
use crate::engine::rules::queue_objects::UNKNOWN_FIELD;
use crate::job::FieldPath;
use crate::job::field_path::Segment;
use crate::settings::Compatibility;
use crate::text::{escape, find_nearest, format_count, quote};

/// Locating each finding reads the object again.
pub const MAX_FINDINGS: usize = 100;

/// Returns the object only if every known field is valid, so that no rule reads a replaced value.
pub fn read_structure<T>(value: &Value, report: &mut Report) -> Option<T>
where
    T: DeserializeOwned + Validate<Context = Schema>,
{
    let (object, mut errors) = match decode::<T>(value, report.schema) {
        Ok(decoded) => decoded,
        Err(error) => {
            report.add(FieldPath::default(), format_args!("The object cannot be read: {error}."), "Correct it.");
            return None;
        }
    };
    let mut is_valid = errors.iter().all(|(_, error)| matches!(error, DecodeError::UnknownField(_)));
    errors.truncate(MAX_FINDINGS);
    for (field, error) in &errors {
        add_decode_error(report, field, get_field(value, field), error);
    }
    let violations = object.validate_with(&report.schema).err().map_or_default(garde::Report::into_inner);
    is_valid &= violations.is_empty();
    for (path, error) in violations.iter().take(MAX_FINDINGS) {
        let field = convert_path(path);
        if !errors.iter().any(|(replaced_field, _)| field.starts_with(replaced_field)) {
            let problem = format!("The field {field} {}.", describe_value(get_field(value, &field)));
            report.add(field, problem, format_constraint(error.message()));
        }
    }
    is_valid.then_some(object)
}

fn get_field<'a>(object: &'a Value, field: &FieldPath) -> &'a Value {
    field.to_pointer().resolve(object).unwrap_or(&Value::Null)
}

fn add_decode_error(report: &mut Report, field: &FieldPath, value: &Value, error: &DecodeError) {
    let problem = format!("The field {field} {}.", describe_value(value));
    match error {
        DecodeError::UnknownField(known_fields) => add_unknown_field(report, field, known_fields),
        DecodeError::UnknownVariant(variants) => {
            let may_be_new = value.is_string() && report.schema.release.compatibility() == Compatibility::Newer;
            let finding = report.add(field.clone(), problem, format_args!("Use one of {}.", variants.join(", ")));
            if may_be_new {
                finding.downgrade_to_warning();
            }
        }
        DecodeError::WrongType(expected) => {
            let is_scalar = value.is_number() || value.is_boolean();
            let hint = if *expected == "a string" && is_scalar { ", so put it in quotes" } else { "" };
            report.add(field.clone(), problem, format_args!("It must be {expected}{hint}."));
        }
    }
}

fn add_unknown_field(report: &mut Report, field: &FieldPath, known_fields: &[&str]) {
    let name = field.segments().last().and_then(Segment::get_name).unwrap_or_default();
    let fix = match find_nearest(name, known_fields.iter().copied()) {
        Some(nearest) => format!("Did you mean {}?", quote(nearest)),
        None => {
            format!("Remove it, or correct its indentation. The fields at this level are {}.", known_fields.join(", "))
        }
    };
    let (kind, version) = (report.resource.kind(), if report.schema.is_v1beta1 { "v1beta1" } else { "v1beta2" });
    let is_newer = report.schema.release.compatibility() == Compatibility::Newer;
    let releases = if is_newer { " in the supported versions of Kueue" } else { "" };
    let problem = format!("A {version} {kind} has no field {field}{releases}.");
    let finding = report.findings.push_mut(Finding::new(&UNKNOWN_FIELD.doc, field.clone(), problem, fix));
    if is_newer {
        finding.downgrade_to_warning();
    }
}

fn describe_value(value: &Value) -> String {
    match value {
        Value::Null => "has no value".to_owned(),
        Value::Bool(boolean) => format!("cannot be the boolean {boolean}"),
        Value::Number(number) => format!("cannot be the number {}", escape(&number.to_string())),
        Value::String(text) => format!("cannot be {}", quote(text)),
        Value::Array(items) => format!("cannot be a list of {}", format_count(items.len(), "item")),
        Value::Object(entries) => format!("cannot be a map of {}", format_count(entries.len(), "key")),
    }
}

/// Rewrites the message of a built-in `garde` rule as a fix, which a custom rule's message already is.
fn format_constraint(message: &str) -> String {
    if let Some(minimum) = message.strip_prefix("length is lower than ") {
        format!("Its length must be at least {minimum}.")
    } else if let Some(maximum) = message.strip_prefix("length is greater than ") {
        format!("Its length must be at most {maximum}.")
    } else if message == "not set" {
        "It is required.".to_owned()
    } else {
        message.to_owned()
    }
}

/// A `garde` path has the Rust names of the fields. No validator descends into a map, so it has no keys.
fn convert_path(path: &garde::Path) -> FieldPath {
    let to_segment =
        |name: &str| name.parse().map_or_else(|_| Segment::Field(to_camel_case(name).into()), Segment::Index);
    path.to_string().split(['.', '[', ']']).filter(|name| !name.is_empty()).map(to_segment).collect()
}

fn to_camel_case(name: &str) -> String {
    let mut words = name.split('_');
    let mut camel_case = words.next().unwrap_or_default().to_owned();
    for word in words {
        let mut letters = word.chars();
        camel_case.extend(letters.next().map(|first| first.to_ascii_uppercase()));
        camel_case.extend(letters);
    }
    camel_case
}
