//! The route for Kueue's own objects, which only produces warnings.

use k8s_openapi::api::admissionregistration::v1::RuleWithOperations;

use super::conditions::is_sent_by;
use crate::engine::{KUEUE_GROUP, Resource};
use crate::settings::KueueConfig;

/// No rule names the `status` subresource. Every API version matches, so that the API server converts no object.
pub fn build_rules() -> Vec<RuleWithOperations> {
    let (queues, others): (Vec<_>, Vec<_>) = Resource::REVIEWED
        .into_iter()
        .partition(|resource| matches!(resource, Resource::ClusterQueue | Resource::LocalQueue));
    let build_rule = |resources: &[Resource], operations: &[&str]| RuleWithOperations {
        api_groups: Some(vec![KUEUE_GROUP.to_owned()]),
        api_versions: Some(vec!["*".to_owned()]),
        resources: Some(
            resources.iter().filter_map(|resource| resource.get_api_names().2).map(str::to_owned).collect(),
        ),
        operations: Some(operations.iter().copied().map(str::to_owned).collect()),
        scope: Some("*".to_owned()),
    };
    vec![build_rule(&queues, &["CREATE", "UPDATE", "DELETE"]), build_rule(&others, &["CREATE", "UPDATE"])]
}

/// CEL: someone other than Kueue creates an object, changes its `spec`, or deletes a queue with pending Workloads.
pub fn build_condition(config: &KueueConfig) -> String {
    let has_pending_workloads = "oldObject.?status.?pendingWorkloads.orValue(0) > 0";
    let is_new_spec = "oldObject == null || object.?spec != oldObject.?spec";
    format!("!{} && (object == null ? {has_pending_workloads} : {is_new_spec})", is_sent_by([&*config.user]))
}
