//! Compares verdicts with the recorded responses of Kueue v0.19.2. See `tests/golden/README.md`.

use anyhow::ensure;
use serde_json::{Value, json};

use crate::support::golden::{Case, SCENARIOS};
use crate::support::{PARENT_WORKLOAD_ANNOTATION, Server, Verdict};

#[test]
fn responses_match_kueue() {
    let mut differences = Vec::new();
    for scenario in SCENARIOS {
        let server = scenario.start_server();
        for case in scenario.load_cases() {
            differences.extend(compare_response(&server, &case).err().map(|error| format!("{}: {error}", case.id)));
        }
    }
    assert!(differences.is_empty(), "{} responses differ:\n{}", differences.len(), differences.join("\n"));
}

fn compare_response(server: &Server, Case { path, review, expected, .. }: &Case) -> anyhow::Result<()> {
    let verdict = Verdict::try_parse(review, server.post(&format!("{path}?timeout=10s"), serialize_review(review)))?;
    ensure!(verdict.is_allowed == expected.allowed, "expected {expected:?}, got {}", verdict.status);
    if !expected.allowed {
        let fields = verdict.fields();
        ensure!(!verdict.message().is_empty() && !fields.is_empty(), "denied without a message or a field");
        let has_all_fields = expected.fields.iter().all(|field| fields.contains(&field.as_str()));
        ensure!(has_all_fields, "denied fields: {fields:?}; Kueue's: {:?}", expected.fields);
        return Ok(());
    }
    ensure!(verdict.patch.is_empty() || path.starts_with("/mutate"), "a patch from a validating path");
    let mut expected_object = review["request"]["object"].clone();
    json_patch::patch(&mut expected_object, &expected.patch)?;
    let (actual_object, expected_object) = (normalize_json(verdict.object), normalize_json(expected_object));
    ensure!(
        actual_object == expected_object,
        "diff from the actual object to Kueue's: {}",
        json_patch::diff(&actual_object, &expected_object)
    );
    Ok(())
}

/// Serializes `review` as kube-apiserver does, with HTML characters escaped.
fn serialize_review(review: &Value) -> String {
    let escape_character =
        |text: String, character: char| text.replace(character, &format!("\\u{:04x}", u32::from(character)));
    "<>&\u{2028}\u{2029}".chars().fold(review.to_string(), escape_character)
}

/// Removes the annotation that Kueue 0.19 no longer writes, and the nulls and empty maps that mean "unset".
fn normalize_json(value: Value) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(normalize_json).collect(),
        Value::Object(entries) => entries
            .into_iter()
            .map(|(key, item)| (key, normalize_json(item)))
            .filter(|(key, item)| key != PARENT_WORKLOAD_ANNOTATION && !item.is_null() && *item != json!({}))
            .collect(),
        other => other,
    }
}
