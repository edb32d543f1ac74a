//! The AdmissionReview response, and HTTP errors.

use std::fmt::Write;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use http::header::{CONTENT_TYPE, HeaderValue};
use http::{Response, StatusCode};
use serde::Serialize;

use super::connection::HttpResponse;
use super::request::Admission;
use crate::engine::{Finding, Verdict};

/// The API server truncates each warning to this length when there are many.
const MAX_WARNING_CHARS: usize = 256;
const MAX_WARNINGS: usize = 10;
const MAX_DENIAL_BYTES: usize = 1800;
const MAX_CAUSES: usize = 64;

/// A request that failed without a verdict, so the webhook's `failurePolicy` applies.
pub struct HttpError {
    pub status: StatusCode,
    pub reason: &'static str,
    pub text: String,
}

impl HttpError {
    pub fn new(status: StatusCode, reason: &'static str, text: impl Into<String>) -> HttpError {
        HttpError { status, reason, text: text.into() }
    }

    pub fn malformed(text: String) -> HttpError {
        HttpError::new(StatusCode::BAD_REQUEST, "malformed", text)
    }

    /// The API server shows the user the message of a Status, and drops any other body.
    pub fn to_response(&self) -> HttpResponse {
        let status = serde_json::json!({
            "apiVersion": "v1", "kind": "Status", "status": "Failure", "code": self.status.as_u16(), "message": self.text,
        });
        let mut reply = build_json_reply(status.to_string().into_bytes());
        *reply.status_mut() = self.status;
        reply
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct AdmissionReview<'a> {
    api_version: &'a str,
    kind: &'a str,
    response: AdmissionResponse<'a>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct AdmissionResponse<'a> {
    uid: &'a str,
    allowed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch_type: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<Status<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    audit_annotations: Option<AuditAnnotations>,
}

#[derive(Serialize)]
struct Status<'a> {
    status: &'a str,
    code: u16,
    reason: &'a str,
    message: String,
    details: Details<'a>,
}

#[derive(Serialize)]
struct Details<'a> {
    causes: Vec<Cause<'a>>,
}

#[derive(Serialize)]
struct Cause<'a> {
    reason: &'a str,
    /// The rule's name. The finding's text is in `status.message`.
    message: &'a str,
    field: String,
}

#[derive(Serialize)]
struct AuditAnnotations {
    #[serde(rename = "denied-by", skip_serializing_if = "String::is_empty")]
    denied_by: String,
    #[serde(rename = "warned-by", skip_serializing_if = "String::is_empty")]
    warned_by: String,
}

impl Verdict {
    pub fn get_outcome_label(&self) -> &'static str {
        match self {
            _ if self.list_denials().next().is_some() => "denied",
            _ if !self.patch.is_empty() => "changed",
            _ if !self.findings.is_empty() => "warned",
            _ => "allowed",
        }
    }

    pub fn to_response(&self, admission: &Admission) -> HttpResponse {
        let warnings = self.findings.iter().filter(|finding| !finding.is_denial());
        let status = self.list_denials().next().map(|_| {
            let cause = |finding| Cause::from_finding(finding);
            let details = Details { causes: self.list_denials().take(MAX_CAUSES).map(cause).collect() };
            // On a 409 or 422, `kubectl apply --force` would delete the running job and create it anew.
            Status {
                status: "Failure",
                code: 403,
                reason: "Forbidden",
                message: format_findings(self.list_denials()),
                details,
            }
        });
        let audit = || AuditAnnotations {
            denied_by: join_rule_names(self.list_denials()),
            warned_by: join_rule_names(warnings.clone()),
        };
        // Operations of strings and JSON values serialize without fail.
        let patch = (!self.patch.is_empty()).then(|| serde_json::to_vec(&self.patch.operations).unwrap_or_default());
        let response = AdmissionResponse {
            uid: &admission.uid,
            allowed: status.is_none(),
            patch_type: patch.as_ref().map(|_| "JSONPatch"),
            patch: patch.map(|json| BASE64_STANDARD.encode(json)),
            status,
            warnings: format_warnings(warnings.clone()),
            audit_annotations: (!self.findings.is_empty()).then(audit),
        };
        let mut json = Vec::with_capacity(768);
        let review = AdmissionReview { api_version: &admission.review_version, kind: "AdmissionReview", response };
        // Strings and numbers, written to memory, cannot fail.
        let _ = serde_json::to_writer(&mut json, &review);
        build_json_reply(json)
    }
}

fn build_json_reply(json: Vec<u8>) -> HttpResponse {
    let mut reply = Response::new(json.into());
    reply.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    reply
}

impl<'a> Cause<'a> {
    fn from_finding(finding: &'a Finding) -> Cause<'a> {
        Cause { reason: "FieldValueInvalid", message: finding.rule.name, field: finding.format_field() }
    }
}

/// The distinct rule names, comma-separated. A rule's findings must be adjacent.
pub fn join_rule_names<'a>(findings: impl Iterator<Item = &'a Finding>) -> String {
    let mut names: Vec<_> = findings.map(|finding| finding.rule.name).collect();
    names.dedup();
    names.join(",")
}

/// Orders findings round-robin by rule, so that truncation does not drop a rule in favor of another's repeats.
fn interleave_by_rule<'a>(findings: impl Iterator<Item = &'a Finding>) -> Vec<&'a Finding> {
    let mut ranked: Vec<(usize, &Finding)> = Vec::new();
    for finding in findings {
        match ranked.last() {
            Some((_, last)) if last.message == finding.message => {}
            Some(&(rank, last)) if last.rule.name == finding.rule.name => ranked.push((rank + 1, finding)),
            _ => ranked.push((0, finding)),
        }
    }
    ranked.sort_by_key(|(rank, _)| *rank);
    ranked.into_iter().map(|(_, finding)| finding).collect()
}

/// On one line, each with its rule.
pub fn format_findings<'a>(findings: impl Iterator<Item = &'a Finding>) -> String {
    let mut findings = interleave_by_rule(findings);
    let mut text = String::new();
    let mut included_count = 0;
    while let Some(next) = findings
        .get(included_count)
        .filter(|next| included_count == 0 || text.len() + next.message.len() < MAX_DENIAL_BYTES)
    {
        text.extend([if included_count == 0 { "" } else { " " }, &next.message, " [", next.rule.name, "]"]);
        included_count += 1;
    }
    let omitted = &mut findings[included_count..];
    if !omitted.is_empty() {
        omitted.sort_by_key(|finding| finding.rule.name);
        let _ = write!(text, " And {} more: [{}]", omitted.len(), join_rule_names(omitted.iter().copied()));
    }
    text
}

fn format_warnings<'a>(warnings: impl Iterator<Item = &'a Finding>) -> Vec<String> {
    let warnings = interleave_by_rule(warnings);
    let mut lines: Vec<_> = warnings.iter().take(MAX_WARNINGS).map(|finding| format_warning(finding)).collect();
    if warnings.len() > MAX_WARNINGS {
        lines.push(format!("And {} more warnings; `kueue-usher check` lists more.", warnings.len() - MAX_WARNINGS));
    }
    lines
}

fn format_warning(finding: &Finding) -> String {
    let mut line = finding.shorten(MAX_WARNING_CHARS - finding.rule.name.len() - " []".len());
    line.extend([" [", finding.rule.name, "]"]);
    line
}
