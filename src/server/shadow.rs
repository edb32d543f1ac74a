//! `--shadow`: the verdict is logged and counted, and the object is allowed unchanged.

use serde_json::Value;

use super::log::acquire_log_permit;
use super::request::Admission;
use super::response::{format_findings, join_rule_names};
use crate::engine::Verdict;
use crate::job::Patch;
use crate::metrics::{METRICS, ShadowLabels};
use crate::settings::Severity;
use crate::text::escape_line;

/// The name of the Job that `doctor` sends. Its findings are returned as warnings, to show that the server is called.
pub const PROBE_JOB_NAME: &str = "kueue-usher-doctor";

/// `kind` is that of the job, also for a request to its `scale` subresource.
pub fn allow_and_record(admission: &Admission, kind: &str, mut verdict: Verdict) -> Verdict {
    if admission.get_name() == PROBE_JOB_NAME {
        verdict.findings.iter_mut().for_each(|finding| finding.severity = Severity::Warn);
        return Verdict::from_findings(verdict.findings);
    }
    // Kueue's validating webhooks run in parallel with this one, so requests that they deny arrive here too.
    let action = match verdict.list_denials().map(|finding| finding.is_denied_by_kueue).max() {
        _ if admission.is_dry_run => return Verdict::default(),
        Some(true) => "deny-as-kueue",
        Some(false) => "deny",
        None if !verdict.patch.is_empty() => "change",
        None if !verdict.findings.is_empty() => "warn",
        None => return Verdict::default(),
    };
    METRICS.shadow_differences.get_or_create(&ShadowLabels { kind: admission.get_kind_label(), action }).inc();
    if acquire_log_permit() {
        let [namespace, name, user] =
            [&admission.namespace, admission.get_name(), &admission.username].map(|text| escape_line(text, 253));
        let fields = verdict.patch.list_changes().map(|(field, _)| field.to_string()).collect::<Vec<_>>().join(",");
        let (rules, findings) = (join_rule_names(verdict.findings.iter()), format_findings(verdict.findings.iter()));
        tracing::info!(action, kind, %namespace, %name, %user, rules, findings, fields, "shadow");
    }
    Verdict::default()
}

/// The AdmissionReview `body` as the validating webhook would receive it if `patch` had been applied.
pub fn apply_to_review(body: &[u8], patch: &Patch) -> Option<String> {
    let mut review: Value = serde_json::from_slice(body).ok()?;
    patch.apply(review.pointer_mut("/request/object")?).ok()?;
    Some(review.to_string())
}
