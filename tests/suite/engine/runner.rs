//! Takes one object through the API server's steps: defaulting, mutation and validation.

use kueue_usher::engine::{Engine, Finding, Request, Requester, Verdict};
use kueue_usher::server::request::Admission;
use kueue_usher::settings::{JobType, KueueConfig};
use serde_json::{Value, json};

use super::test_cluster::{DEFAULT_NAMESPACE, TestCluster};

const REQUESTER: Requester = Requester { username: "alice", user_info: r#"{"username":"alice"}"# };

/// The patch, and the findings of both phases. Panics if mutating the patched object yields another patch.
pub fn admit_object(cluster: &TestCluster, object: &Value, old: Option<&Value>) -> Verdict {
    let config = &cluster.settings.kueue;
    let [api_version, kind] = ["apiVersion", "kind"].map(|field| object[field].as_str().expect(field));
    let job_type = config.list_all_types().find(|job_type| job_type.is(api_version, kind)).expect("the kind is known");
    if job_type.parse_view(&object.to_string()).is_err() {
        return Verdict::from_findings(vec![get_malformed_finding(config, job_type, object)]);
    }
    let engine = Engine { settings: &cluster.settings, cluster };
    let namespace = object["metadata"]["namespace"].as_str().unwrap_or(DEFAULT_NAMESPACE);
    let requester = cluster.permissions.is_some().then_some(REQUESTER);
    let old_json = old.map(|old| apply_api_defaults(job_type, old).to_string());
    let old_view = old_json.as_deref().map(|json| job_type.parse_view(json).unwrap());

    let mut object = apply_api_defaults(job_type, object);
    let json = object.to_string();
    let view = job_type.parse_view(&json).unwrap();
    let request = Request { job_type, namespace, requester, object: &view, old: old_view.as_ref() };
    let mut verdict = engine.mutate(&request).value;

    verdict.patch.apply(&mut object).unwrap();
    let patched_json = object.to_string();
    let patched_view = job_type.parse_view(&patched_json).unwrap();
    let request = Request { object: &patched_view, ..request };
    let second_patch = engine.mutate(&request).value.patch;
    assert!(second_patch.is_empty(), "mutating {patched_json} again yields {second_patch:?}");
    verdict.findings.extend(engine.validate(&request).value);
    verdict
}

pub fn audit_object(cluster: &TestCluster, object: &Value) -> Verdict {
    let [api_version, kind] = ["apiVersion", "kind"].map(|field| object[field].as_str().expect(field));
    let (job_type, json) = (cluster.settings.kueue.get_reviewed_type(api_version, kind).unwrap(), object.to_string());
    let view = job_type.parse_view(&json).unwrap();
    let request = Request { job_type, namespace: DEFAULT_NAMESPACE, requester: None, object: &view, old: None };
    Verdict::from_findings(Engine { settings: &cluster.settings, cluster }.audit(&request).value.unwrap_or_default())
}

fn apply_api_defaults(job_type: &JobType, object: &Value) -> Value {
    let (json, mut defaulted) = (object.to_string(), object.clone());
    (job_type.get_api_defaults)(&job_type.parse_view(&json).unwrap()).apply(&mut defaulted).unwrap();
    defaulted
}

/// An object that fails to parse never reaches the engine; the AdmissionReview parser reports it.
fn get_malformed_finding(config: &KueueConfig, job_type: &JobType, object: &Value) -> Finding {
    let (group, version) = job_type.api_version.split_once('/').unwrap_or(("", &job_type.api_version));
    let kind = json!({"group": group, "version": version, "kind": job_type.kind});
    let request = json!({"uid": "1", "kind": kind, "operation": "CREATE", "object": object});
    let body = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request}).to_string();
    *Admission::parse(body.as_bytes(), config).unwrap().objects.unwrap_err()
}
