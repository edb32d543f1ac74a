//! SARIF 2.1.0, for code scanning.

use std::io::{self, Write};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::results::{FindingResult, ObjectResult, Position, Results, describe_unrendered};
use crate::check::fix::TextEdit;
use crate::engine::rules::RULES;
use crate::settings::Severity;

const PATH_ENCODE_SET: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');

fn get_level(severity: Severity) -> &'static str {
    if severity == Severity::Deny { "error" } else { "warning" }
}

/// SARIF would interpret `](` in users' text as a link, and braces as a placeholder.
fn build_message(text: &str) -> Value {
    json!({"text": text.replace("](", "\\](").replace('{', "{{").replace('}', "}}")})
}

fn build_artifact_location(file: &str) -> Value {
    let scheme = if file.starts_with('/') { "file://" } else { "" };
    json!({"uri": format!("{scheme}{}", utf8_percent_encode(file, PATH_ENCODE_SET))})
}

fn build_locations(file: &str, region: Option<Value>) -> Value {
    let mut location = json!({"artifactLocation": build_artifact_location(file)});
    if let Some(region) = region {
        location["region"] = region;
    }
    json!([{"physicalLocation": location}])
}

fn build_replacement(TextEdit { start, end, text, .. }: &TextEdit) -> Value {
    let region = json!({"startLine": start.0, "startColumn": start.1, "endLine": end.0, "endColumn": end.1});
    json!({"deletedRegion": region, "insertedContent": {"text": text}})
}

fn build_result(object: &ObjectResult, FindingResult { finding, position, edits }: &FindingResult) -> Value {
    let mut result = json!({
        "ruleId": finding.rule.name,
        "level": get_level(finding.severity),
        "message": build_message(&finding.message),
    });
    let Some(Position { file, line, column, end_column }) = *position else {
        result["locations"] = json!([{"logicalLocations": [{"fullyQualifiedName": object.format_identity()}]}]);
        return result;
    };
    result["locations"] =
        build_locations(file, Some(json!({"startLine": line, "startColumn": column, "endColumn": end_column})));
    if !edits.is_empty() {
        let replacements: Value = edits.iter().map(build_replacement).collect();
        let change = json!({"artifactLocation": build_artifact_location(file), "replacements": replacements});
        result["fixes"] = json!([{"description": build_message(finding.fix()), "artifactChanges": [change]}]);
    }
    result
}

pub fn write(results: &Results, out: &mut dyn Write) -> io::Result<()> {
    let rules = RULES.iter().map(|rule| &rule.doc).map(|rule| {
        json!({
            "id": rule.name,
            "shortDescription": {"text": rule.summary},
            "fullDescription": {"text": rule.reason},
            "help": {"text": rule.fix},
            "defaultConfiguration": {"level": get_level(rule.get_default_severity())},
        })
    });
    let errors = results.errors.iter().map(|error| {
        let region = error.position.map(|(line, column)| json!({"startLine": line, "startColumn": column}));
        json!({"level": "error", "message": build_message(&error.cause), "locations": build_locations(&error.file, region)})
    });
    let driver =
        json!({"name": "kueue-usher", "version": env!("CARGO_PKG_VERSION"), "rules": rules.collect::<Value>()});
    let warnings = results.unrendered.iter().map(|input| {
        let message = build_message(&describe_unrendered(input));
        json!({"level": "warning", "message": message, "locations": build_locations(&input.file, None)})
    });
    let notifications: Value = errors.chain(warnings).collect();
    let mut log = json!({
        "$schema": "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": driver},
            "columnKind": "unicodeCodePoints",
            "invocations": [{"executionSuccessful": results.errors.is_empty(), "toolExecutionNotifications": notifications}],
        }],
    });
    log["runs"][0]["results"] = results.list_findings().map(|(object, result)| build_result(object, result)).collect();
    serde_json::to_writer_pretty(&mut *out, &log)?;
    writeln!(out)
}
