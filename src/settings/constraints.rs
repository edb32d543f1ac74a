//! The policy's `constraints`.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use foldhash::HashSet;
use schemars::JsonSchema;
use serde::Deserialize;

use super::policy::Severity;
use crate::job::FieldPath;
use crate::job::json::or_default;
use crate::job::names::{is_dns_subdomain, is_label_key};
use crate::job::quantity::Quantity;
use crate::job::selector::Selector;
use crate::path;
use crate::text::quote;

/// Limits on the jobs that it matches.
#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields, expecting = "a map with name and at least one limit")]
pub struct Constraint {
    /// What findings call it.
    pub name: String,
    /// Every field that is set must match. Unset matches every job.
    #[serde(deserialize_with = "or_default")]
    pub r#match: ConstraintMatch,
    /// The requesters that it does not apply to.
    #[serde(deserialize_with = "or_default")]
    pub exempt: Exemptions,
    #[serde(deserialize_with = "or_default")]
    pub severity: ConstraintSeverity,
    /// Appended to each finding.
    #[serde(deserialize_with = "or_default")]
    pub message: String,
    /// Whether a job must have a queue.
    #[serde(deserialize_with = "or_default")]
    pub require_queue: bool,
    /// The LocalQueues that a job may name. An empty list allows none.
    pub allowed_queues: Option<Vec<String>>,
    /// The WorkloadPriorityClasses and PriorityClasses that a job may have. A job without a class is allowed.
    pub allowed_priority_classes: Option<Vec<String>>,
    /// The label kueue.x-k8s.io/max-exec-time-seconds of a queued job.
    pub max_exec_time_seconds: Option<ExecTimeLimit>,
    /// The maximum total over all Pods of a Workload, by resource name. `pods` is their number.
    #[serde(deserialize_with = "or_default")]
    #[schemars(schema_with = "build_quantities_schema")]
    pub max_resources: BTreeMap<String, Quantity>,
    /// The resources that every container must request.
    #[serde(deserialize_with = "or_default")]
    pub required_requests: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields, expecting = "a map of conditions")]
pub struct ConstraintMatch {
    #[serde(deserialize_with = "or_default")]
    pub namespace_selector: Selector,
    /// Selects jobs by their labels.
    #[serde(deserialize_with = "or_default")]
    pub object_selector: Selector,
    /// Such as Job or RayJob.
    #[schemars(length(min = 1))]
    pub kinds: Option<Vec<String>>,
    /// The job's LocalQueue, after defaulting.
    #[schemars(length(min = 1))]
    pub queues: Option<Vec<String>>,
    /// The ClusterQueue of the job's LocalQueue.
    #[schemars(length(min = 1))]
    pub cluster_queues: Option<Vec<String>>,
    /// The job requests any of these resources.
    #[schemars(length(min = 1))]
    pub requests: Option<Vec<String>>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a map with users or groups")]
pub struct Exemptions {
    #[serde(deserialize_with = "or_default")]
    pub users: Vec<String>,
    #[serde(deserialize_with = "or_default")]
    pub groups: Vec<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ConstraintSeverity {
    #[default]
    Deny,
    Warn,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a map with default or max")]
pub struct ExecTimeLimit {
    /// For a job without the label. Unset means `max`.
    #[schemars(range(max = 2147483647))]
    pub default: Option<NonZeroU32>,
    #[schemars(range(max = 2147483647))]
    pub max: Option<NonZeroU32>,
}

fn build_quantities_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    let pattern = r"^\+?[0-9.]+([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$";
    let quantity = serde_json::json!({"type": ["string", "number"], "minimum": 0, "pattern": pattern});
    schemars::json_schema!({"type": "object", "additionalProperties": quantity})
}

/// The field, relative to the list or to its item, and the cause.
type ConstraintError = (FieldPath, String);

/// Names each constraint that has no name after its index.
pub(super) fn validate_constraints(constraints: &mut [Constraint]) -> Result<(), ConstraintError> {
    let mut names = HashSet::default();
    for (index, constraint) in constraints.iter_mut().enumerate() {
        if constraint.name.is_empty() {
            constraint.name = format!("constraints[{index}]");
        }
        // A YAML block scalar has line breaks, and a finding is one line.
        constraint.message = constraint.message.split_whitespace().collect::<Vec<_>>().join(" ");
        let result = match names.insert(constraint.name.clone()) {
            true => constraint.validate(),
            false => Err((path!["name"].clone(), format!("two constraints are named {}", quote(&constraint.name)))),
        };
        result.map_err(|(field, cause)| (path![].index(index).join(&field), cause))?;
    }
    Ok(())
}

impl Constraint {
    pub fn get_severity(&self) -> Severity {
        match self.severity {
            ConstraintSeverity::Deny => Severity::Deny,
            ConstraintSeverity::Warn => Severity::Warn,
        }
    }

    /// The time limit of a job that has none. A maximum that only warns must not stop any job, so it is no default.
    pub fn get_default_exec_time(&self) -> Option<NonZeroU32> {
        let limit = self.max_exec_time_seconds?;
        limit.default.or(limit.max.filter(|_| self.severity == ConstraintSeverity::Deny))
    }

    /// Whether it limits what a job without a queue requests, or requires that it have one.
    pub fn limits_unqueued_requests(&self) -> bool {
        self.require_queue || !self.max_resources.is_empty() || !self.required_requests.is_empty()
    }

    /// Whether a job without a queue could violate it.
    pub fn applies_to_unqueued_jobs(&self) -> bool {
        (self.limits_unqueued_requests() || self.allowed_priority_classes.is_some())
            && self.r#match.queues.is_none()
            && self.r#match.cluster_queues.is_none()
    }

    fn validate(&self) -> Result<(), ConstraintError> {
        let ConstraintMatch { kinds, queues, cluster_queues, requests, .. } = &self.r#match;
        let conditions =
            [("kinds", kinds), ("queues", queues), ("clusterQueues", cluster_queues), ("requests", requests)];
        if let Some((field, _)) = conditions.iter().find(|(_, names)| names.as_ref().is_some_and(Vec::is_empty)) {
            let cause = format!("an empty {field} list matches no job; remove it to match every job");
            return Err((path!["match"].field(*field), cause));
        }
        for (field, names) in [
            (path!["match", "queues"], queues),
            (path!["match", "clusterQueues"], cluster_queues),
            (path!["allowedQueues"], &self.allowed_queues),
            (path!["allowedPriorityClasses"], &self.allowed_priority_classes),
        ] {
            validate_names(field, names.as_deref().unwrap_or_default(), is_dns_subdomain, "object")?;
        }
        validate_names(path!["match", "requests"], requests.as_deref().unwrap_or_default(), is_resource, "resource")?;
        validate_names(path!["requiredRequests"], &self.required_requests, is_resource, "resource")?;
        for (resource, amount) in &self.max_resources {
            let cause = match () {
                () if !is_resource(resource) => format_invalid_name(resource, "resource"),
                () if *amount < Quantity::ZERO => "a maximum cannot be negative".to_owned(),
                () => continue,
            };
            return Err((path!["maxResources"].key(resource), cause));
        }
        self.max_exec_time_seconds.map_or(Ok(()), ExecTimeLimit::validate)
    }
}

impl ExecTimeLimit {
    fn validate(self) -> Result<(), ConstraintError> {
        let path = path!["maxExecTimeSeconds"];
        for (field, seconds) in [("default", self.default), ("max", self.max)] {
            if seconds.is_some_and(|seconds| i32::try_from(seconds.get()).is_err()) {
                return Err((path.field(field), format!("Kueue ignores a time limit above {}", i32::MAX)));
            }
        }
        match self.default.zip(self.max).filter(|(default, max)| default > max) {
            Some((default, max)) => {
                Err((path.field("default"), format!("the default {default} is above the max {max}")))
            }
            None => Ok(()),
        }
    }
}

/// The API server rejects a container that requests any other name, so a limit on it would have no effect.
fn is_resource(name: &str) -> bool {
    let is_standard = matches!(name, "cpu" | "memory" | "ephemeral-storage" | "pods") || name.starts_with("hugepages-");
    is_standard || (name.contains('/') && is_label_key(name))
}

fn format_invalid_name(name: &str, noun: &str) -> String {
    let examples = if noun == "resource" { ", such as cpu, memory or nvidia.com/gpu" } else { "" };
    format!("{} is not a valid {noun} name{examples}", quote(name))
}

fn validate_names(
    field: &FieldPath,
    names: &[String],
    is_valid: fn(&str) -> bool,
    noun: &str,
) -> Result<(), ConstraintError> {
    match names.iter().enumerate().find(|(_, name)| !is_valid(name)) {
        Some((index, name)) => Err((field.index(index), format_invalid_name(name, noun))),
        None => Ok(()),
    }
}
