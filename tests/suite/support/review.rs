//! AdmissionReview requests and responses.

use base64::prelude::*;
use reqwest::blocking::Response;
use serde_json::{Value, json};

use super::api::pluralize_kind;

pub fn build_create_review(object: &Value) -> Value {
    build_review("CREATE", &Value::Null, object)
}

pub fn build_update_review(old: &Value, new: &Value) -> Value {
    build_review("UPDATE", old, new)
}

fn build_review(operation: &str, old: &Value, object: &Value) -> Value {
    let (api_version, kind) = (object["apiVersion"].as_str().unwrap(), object["kind"].as_str().unwrap());
    let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
    json!({
        "apiVersion": "admission.k8s.io/v1",
        "kind": "AdmissionReview",
        "request": {
            "uid": "5e1c7f0a-3b52-4d0e-9a67-0c2f4b8d91e3",
            "kind": {"group": group, "version": version, "kind": kind},
            "resource": {"group": group, "version": version, "resource": pluralize_kind(kind)},
            "name": object["metadata"]["name"],
            "namespace": object["metadata"]["namespace"],
            "operation": operation,
            "userInfo": {"username": "someone"},
            "object": object,
            "oldObject": old,
        },
    })
}

#[derive(Debug)]
pub struct Verdict {
    pub is_allowed: bool,
    /// The request's object, with the patch applied.
    pub object: Value,
    pub patch: json_patch::Patch,
    pub warnings: Vec<String>,
    /// The Status of a denial: `code`, `reason`, `message` and `details`.
    pub status: Value,
}

impl Verdict {
    /// Panics if the API server would reject the response.
    #[track_caller]
    pub fn parse(review: &Value, http_response: Response) -> Verdict {
        Verdict::try_parse(review, http_response).unwrap_or_else(|error| panic!("{error}\nin the response to {review}"))
    }

    pub fn try_parse(review: &Value, http_response: Response) -> anyhow::Result<Verdict> {
        let (code, text) = (http_response.status(), http_response.text()?);
        anyhow::ensure!(code == 200, "HTTP {code}: {text}");
        let body: Value = serde_json::from_str(&text)?;
        let (request, response) = (&review["request"], &body["response"]);
        anyhow::ensure!(
            body["apiVersion"] == "admission.k8s.io/v1"
                && body["kind"] == "AdmissionReview"
                && response["uid"] == request["uid"],
            "apiVersion, kind or uid is not echoed: {text}"
        );
        let patch: json_patch::Patch = match (response["patchType"].as_str(), response["patch"].as_str()) {
            (Some("JSONPatch"), Some(patch)) => serde_json::from_slice(&BASE64_STANDARD.decode(patch)?)?,
            (None, None) if response["patch"].is_null() => json_patch::Patch::default(),
            _ => anyhow::bail!("a base64 patch and patchType JSONPatch must both be present: {text}"),
        };
        let mut object = request["object"].clone();
        json_patch::patch(&mut object, &patch).map_err(|error| anyhow::anyhow!("{patch} does not apply: {error}"))?;
        let warnings = serde_json::from_value::<Option<_>>(response["warnings"].clone())?.unwrap_or_default();
        Ok(Verdict {
            is_allowed: response["allowed"] == true,
            object,
            patch,
            warnings,
            status: response["status"].clone(),
        })
    }

    pub fn message(&self) -> &str {
        self.status["message"].as_str().unwrap_or_default()
    }

    /// The field paths in the causes of a denial.
    pub fn fields(&self) -> Vec<&str> {
        let causes = self.status["details"]["causes"].as_array().into_iter().flatten();
        causes.filter_map(|cause| cause["field"].as_str()).collect()
    }

    /// Asserts that the request was allowed, and returns the patched object.
    #[track_caller]
    pub fn assert_allowed(self) -> Value {
        assert!(self.is_allowed, "denied: {}", self.message());
        self.object
    }

    /// Asserts that the request was allowed without warnings, and returns the patched object.
    #[track_caller]
    pub fn assert_no_findings(self) -> Value {
        assert!(self.warnings.is_empty(), "unexpected warnings: {:?}", self.warnings);
        self.assert_allowed()
    }

    /// Asserts that `rule` denied the request, and returns the message.
    #[track_caller]
    pub fn assert_denied_by(&self, rule: &str) -> &str {
        assert!(!self.is_allowed, "allowed, with the warnings {:?}", self.warnings);
        assert!(self.message().contains(&format!("[{rule}]")), "denied by another rule: {}", self.message());
        // On a 409 or 422, `kubectl apply --force` would delete the running job.
        assert_eq!((&self.status["code"], &self.status["reason"]), (&json!(403), &json!("Forbidden")));
        self.message()
    }

    /// Asserts that `rule` produced a warning, and returns it.
    #[track_caller]
    pub fn assert_warned_by(&self, rule: &str) -> &str {
        let warning = self.warnings.iter().find(|warning| warning.ends_with(&format!("[{rule}]")));
        warning.unwrap_or_else(|| panic!("no warning by {rule} in {:?}", self.warnings))
    }
}
