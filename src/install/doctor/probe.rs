//! A Job sent through the real API server as a dry run.

use http::header::{CONTENT_TYPE, WARNING};
use k8s_openapi::api::core::v1::Namespace;
use kube::{Api, ResourceExt};
use serde_json::{Value, json};

use super::context::Doctor;
use super::diagnosis::Diagnosis;
use crate::health::POLICY_REJECTED_WARNING;
use crate::job::keys::Key;
use crate::text::{escape_line, quote};

struct DryRunResponse {
    is_allowed: bool,
    body: Value,
    /// Whether a denial or a warning names one of our rules.
    has_finding: bool,
    is_policy_rejected: bool,
}

impl Doctor<'_> {
    async fn find_managed_namespace(&self) -> kube::Result<Option<String>> {
        let selector = kube::api::ListParams::default().labels(&self.config.managed_namespaces.to_string());
        let found = Api::<Namespace>::all(self.client.clone()).list_metadata(&selector).await?;
        let names = found.iter().filter(|found| found.metadata.deletion_timestamp.is_none()).map(ResourceExt::name_any);
        Ok(names.min_by_key(|name| (Some(&**name) != self.probe_namespace, name.starts_with("kube-"))))
    }

    async fn create_dry_run_job(&self, namespace: &str, metadata: Value) -> kube::Result<DryRunResponse> {
        let pod = json!({"restartPolicy": "Never", "containers": [{"name": "probe", "image": "never-pulled"}]});
        let job =
            json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": {"template": {"spec": pod}}});
        let request = http::Request::post(format!("/apis/batch/v1/namespaces/{namespace}/jobs?dryRun=All"));
        let request = request.header(CONTENT_TYPE, "application/json").body(job.to_string().into_bytes().into());
        let (head, body) = self.client.send(request.map_err(kube::Error::HttpError)?).await?.into_parts();
        let body: Value = serde_json::from_slice(&body.collect_bytes().await?).unwrap_or_default();
        let warnings: Vec<_> =
            head.headers.get_all(WARNING).iter().filter_map(|warning| warning.to_str().ok()).collect();
        let names_rule =
            |text: &str| crate::engine::rules::RULES.iter().any(|rule| text.contains(&format!("[{}]", rule.doc.name)));
        let is_policy_rejected = warnings.iter().any(|warning| warning.contains(POLICY_REJECTED_WARNING));
        let has_finding = warnings.into_iter().chain(body["message"].as_str()).any(names_rule);
        Ok(DryRunResponse { is_allowed: head.status.is_success(), body, has_finding, is_policy_rejected })
    }

    fn build_probe_metadata(&self) -> Value {
        json!({"name": self.probe_job_name, "labels": {Key::QueueName.to_string(): self.probe_job_name}})
    }

    /// Asks the server. False if it cannot be reached, which the dry run reports.
    pub(super) async fn is_policy_rejected(&self) -> kube::Result<bool> {
        let Some(namespace) = self.find_managed_namespace().await? else { return Ok(false) };
        Ok(self.create_dry_run_job(&namespace, self.build_probe_metadata()).await?.is_policy_rejected)
    }

    pub(super) async fn check_dry_run(&self) -> kube::Result<Diagnosis> {
        if !self.config.job_type("batch/v1", "Job").is_some_and(|job| job.is_handled()) {
            return Ok(Diagnosis::note(
                "Kueue does not manage Jobs, so the dry run was skipped.",
                "Create a job of a managed kind with --dry-run=server.",
            ));
        }
        let Some(namespace) = self.find_managed_namespace().await? else {
            return Ok(Diagnosis::note(
                "Kueue manages no namespace, so the dry run was skipped.",
                "Run doctor again once it does.",
            ));
        };
        let (mut metadata, quoted_namespace) = (self.build_probe_metadata(), quote(&namespace));
        let response = self.create_dry_run_job(&namespace, metadata.clone()).await?;
        // Kueue's webhooks ignore this annotation, so a finding proves that the request reached this server.
        metadata["annotations"] = json!({Key::ParentWorkload.to_string(): self.probe_job_name});
        let is_reached = response.has_finding || self.create_dry_run_job(&namespace, metadata).await?.has_finding;
        Ok(match response {
            DryRunResponse { is_allowed: false, has_finding: false, body, .. } => Diagnosis::fail(
                format!(
                    "A Job in namespace {quoted_namespace} was rejected: {}",
                    escape_line(body["message"].as_str().unwrap_or_default(), 500)
                ),
                format!(
                    "If that names a webhook, check that its Pods are ready and reachable; for ours, {}",
                    self.format_logs_hint()
                ),
            ),
            DryRunResponse { is_allowed: true, body, .. } if body["spec"]["suspend"] != true => Diagnosis::fail(
                format!(
                    "A Job with a queue label in namespace {quoted_namespace} was not suspended: \
                    jobs bypass their queues."
                ),
                "Enable Kueue's webhooks again now, then fix the other failures.",
            ),
            _ if !is_reached => Diagnosis::fail(
                format!("A Job in namespace {quoted_namespace} was suspended, but the server returned no finding."),
                format!(
                    "Check that its Pods are ready and that the API server can reach them; {}",
                    self.format_logs_hint()
                ),
            ),
            _ => Diagnosis::ok(format!(
                "A Job in namespace {quoted_namespace} reached the server and was suspended or denied."
            )),
        })
    }
}
