//! Errors that the API server would reject before admission, chiefly a label that YAML parses as a number.

use serde_json::Value;

use super::Entry;
use crate::engine::rules::build_malformed_finding;
use crate::engine::{Correction, Finding};
use crate::job::descriptor::ApiType;
use crate::job::json_reader::ParseError;
use crate::job::keys::Map;
use crate::job::names::split_api_version;
use crate::job::{FieldPath, JobView};
use crate::manifest::Item;
use crate::path;
use crate::settings::KueueConfig;
use crate::text::{escape, quote};

/// Locating each one reads the object again.
const MAX_FINDINGS: usize = 100;

/// A workload whose `apiVersion` or `kind` no cluster serves, which would otherwise be skipped without notice.
pub fn find_type_typo(item: &Item, config: &KueueConfig) -> Option<Finding> {
    // An input method for Chinese or Japanese may type full-width letters.
    let to_ascii = |letter| match letter {
        'ａ'..='ｚ' => char::from_u32(u32::from(letter) - u32::from('ａ') + u32::from('a')).unwrap_or(letter),
        _ => letter,
    };
    let written_kind: String = item.kind.to_lowercase().chars().take(32).map(to_ascii).collect();
    let is_similar = |api: &ApiType| match *api.api_version == *item.api_version {
        true => strsim::osa_distance(&api.kind.to_lowercase(), &written_kind) < 2,
        false => api.kind.eq_ignore_ascii_case(&item.kind),
    };
    // An external framework's descriptor has no names.
    let mut built_in = config.list_reviewed_types().map(|job_type| job_type.api).filter(|api| !api.kind.is_empty());
    let intended = built_in.find(is_similar)?;
    let kind = intended.kind;
    let (field, actual, expected) = match &*item.api_version {
        same if same == intended.api_version => ("kind", &*item.kind, kind),
        // The group of a custom resource has a dot, and one such as Volcano's may have a Job of its own.
        other if split_api_version(other).0.contains('.') || !item.has(path!["metadata"]) => return None,
        other => ("apiVersion", other, intended.api_version),
    };
    let problem = match actual {
        "" => format!("This {kind} has no {field}."),
        _ => format!("The API server knows no {kind} with the {field} {}.", quote(actual)),
    };
    Some(build_malformed_finding(path![].field(field), &problem, &format!("Write {field}: {expected}.")))
}

/// The labels and annotations that are not strings. `view` is None if the object failed to parse.
pub fn list_non_string_values(entry: &Entry, view: Option<&JobView>) -> Vec<Finding> {
    let has_only_strings = |view: &JobView| {
        view.list_metadata(usize::MAX)
            .all(|metadata| Map::BOTH.iter().all(|&map| metadata.map(map).has_only_string_values()))
    };
    let mut findings = Vec::new();
    if !view.is_some_and(has_only_strings) {
        search_metadata(entry, &serde_json::from_str(entry.item.json).unwrap_or_default(), path![], &mut findings);
    }
    findings
}

/// Adds a finding for the parse error, unless there is already one for the same path.
pub fn add_parse_error(findings: &mut Vec<Finding>, ParseError { path, message }: ParseError) -> Option<&mut Finding> {
    if findings.iter().any(|finding| finding.field.to_pointer() == path.to_pointer()) {
        return None;
    }
    let problem = format!("The field {} cannot be read: {message}.", escape(&path.to_string()));
    Some(findings.push_mut(build_malformed_finding(path, &problem, "Correct its type.")))
}

/// Quotes the value as it was written, since `0x1F`, `1.10` and `yes` are not meant as `31`, `1.1` and `true`.
fn format_quoting_fix(Entry { source, item }: &Entry, field: &FieldPath) -> String {
    let (key, value) = (item.locate_key(field).range(), item.locate(field).range());
    let actual = quote(source.text.get(value.clone()).unwrap_or_default().trim_matches(['"', '\'']));
    match source.text.get(key.end..value.start) {
        // The anchor's other uses may need the number.
        None => format!("Write {actual} in place of the alias on line {}.", source.get_line_at(key.start).0),
        Some(between) if between.contains("!!") => format!("Remove the tag and quote it: {actual}."),
        Some(_) => format!("Quote it: {actual}."),
    }
}

/// `path` is that of `value`.
fn search_metadata(entry: &Entry, value: &Value, path: &FieldPath, findings: &mut Vec<Finding>) {
    for map in Map::BOTH {
        for (key, value) in value["metadata"][map.field()].as_object().into_iter().flatten() {
            let read_as = match value {
                Value::String(_) | Value::Null => continue,
                _ if findings.len() >= MAX_FINDINGS => return,
                Value::Number(_) => "a number",
                Value::Bool(_) => "a boolean",
                Value::Array(_) => "a list",
                Value::Object(_) => "a map",
            };
            let field = path.field("metadata").field(map.field()).key(key);
            let fix = match value {
                Value::Array(_) | Value::Object(_) => "Put the whole value in quotes.".to_owned(),
                _ => format_quoting_fix(entry, &field),
            };
            let problem = format!("The {map} {} is {read_as}, and the API server takes only strings.", escape(key));
            findings.push_mut(build_malformed_finding(field, &problem, &fix)).correction = Some(Correction::Quote);
        }
    }
    for (key, child) in value.as_object().into_iter().flatten().filter(|(key, _)| *key != "metadata") {
        match child {
            Value::Object(_) => search_metadata(entry, child, &path.field(key.clone()), findings),
            Value::Array(items) => {
                for (i, item) in items.iter().enumerate().filter(|(_, item)| item.is_object()) {
                    search_metadata(entry, item, &path.field(key.clone()).index(i), findings);
                }
            }
            _ => {}
        }
    }
}
