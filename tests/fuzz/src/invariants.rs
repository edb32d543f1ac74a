//! The invariants of every verdict, for any input.

use kueue_usher::engine::{Engine, Finding, Request};
use serde_json::Value;

/// The engine truncates a problem to 900 bytes and a fix to 400, and ends each with an ellipsis.
const MAX_LINE_BYTES: usize = 1310;

pub fn assert_one_short_line(text: &str) {
    assert!(!text.contains(char::is_control), "a control character in {text:?}");
    assert!(text.len() <= MAX_LINE_BYTES, "{} bytes in {text:?}", text.len());
}

pub fn assert_well_formed(finding: &Finding) {
    assert_one_short_line(&finding.message);
    assert_one_short_line(&finding.format_field());
    assert!(!finding.problem().is_empty() && !finding.fix().is_empty(), "{finding:?}");
}

/// Mutates and then validates, as the API server does. `object` is the JSON of `request.object`.
pub fn admit_request(engine: Engine, request: &Request, object: &Value) -> Vec<Finding> {
    let findings = engine.validate(request).value;
    let verdict = engine.mutate(request).value;
    findings.iter().chain(&verdict.findings).for_each(assert_well_formed);
    let patch = verdict.patch;
    if patch.is_empty() {
        return findings;
    }
    let mut patched = object.clone();
    patch.apply(&mut patched).unwrap_or_else(|error| panic!("{error}: {patch:?}"));

    let patched = patched.to_string();
    let view = request.job_type.parse_view(&patched).expect("the patched object parses");
    let request = Request { object: &view, ..*request };
    let second_patch = engine.mutate(&request).value.patch;
    assert!(second_patch.is_empty(), "first {patch:?}, then {second_patch:?}");
    let findings = engine.validate(&request).value;
    findings.iter().for_each(assert_well_formed);
    findings
}

/// Admits a new object in the namespace `plain`. None if its kind is not reviewed or it fails to parse.
pub fn create_object(engine: Engine, object: &Value) -> Option<Vec<Finding>> {
    let job_type = engine.settings.kueue.get_reviewed_type(object["apiVersion"].as_str()?, object["kind"].as_str()?)?;
    let json = object.to_string();
    let view = job_type.parse_view(&json).ok()?;
    let request = Request { job_type, namespace: "plain", requester: None, object: &view, old: None };
    Some(admit_request(engine, &request, object))
}
