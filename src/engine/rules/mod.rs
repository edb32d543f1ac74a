//! One file for each rule, with its documentation, its logic and its messages; and the registry.

mod admission_gated_by;
mod bound_pod;
mod completions_equal_parallelism;
mod elastic_job;
mod exceeds_quota;
mod exec_time_limit;
mod group_change;
mod integration_disabled;
mod invalid_pod_sets;
mod invalid_queue_name;
mod invalid_resources;
mod malformed;
mod managed_label;
mod max_exec_time;
mod min_parallelism;
mod misplaced_key;
mod namespace_not_admitted;
mod namespace_not_managed;
mod no_matching_flavor;
pub(super) mod not_admitted;
mod owner_chain;
mod parent_workload;
mod pod_group;
mod pod_rejected;
mod pod_resize;
mod pod_set_change;
mod pod_set_error;
mod prebuilt_workload;
mod priority_class_change;
mod priority_class_ignored;
mod priority_class_not_allowed;
mod priority_class_not_found;
mod queue_annotation;
mod queue_change;
mod queue_inactive;
mod queue_not_allowed;
mod queue_not_found;
pub mod queue_objects;
mod queue_required;
mod requests_required;
mod resource_limit;
mod resource_not_covered;
mod statefulset_change;
mod suspending_parent;
mod too_many_pod_sets;
mod topology;
mod topology_group;
mod topology_slices;
mod unauthorized_owner;
mod uncounted_resources;
mod unknown_key;
mod unqueued_job;
mod unsupported_resource_claim;
mod unsupported_setting;

use super::rule::Rule;

pub use malformed::build_malformed_finding;
pub(super) use queue_required::QUEUE_CONSTRAINT_RULE;

/// Every rule, in the order in which their findings are reported.
pub static RULES: &[&Rule] = &[
    &malformed::RULE,
    &invalid_queue_name::RULE,
    &queue_change::RULE,
    &priority_class_change::RULE,
    &parent_workload::RULE,
    &managed_label::RULE,
    &bound_pod::RULE,
    &unauthorized_owner::RULE,
    &not_admitted::RULE,
    &pod_set_change::RULE,
    &pod_resize::RULE,
    &prebuilt_workload::RULE,
    &max_exec_time::RULE,
    &elastic_job::RULE,
    &admission_gated_by::RULE,
    &min_parallelism::RULE,
    &completions_equal_parallelism::RULE,
    &pod_group::RULE,
    &topology::RULE,
    &topology_slices::RULE,
    &topology_group::RULE,
    &statefulset_change::RULE,
    &group_change::RULE,
    &unsupported_setting::RULE,
    &pod_set_error::RULE,
    &queue_not_allowed::RULE,
    &priority_class_not_allowed::RULE,
    &exec_time_limit::RULE,
    &resource_limit::RULE,
    &requests_required::RULE,
    &queue_required::RULE,
    &queue_not_found::RULE,
    &queue_inactive::RULE,
    &namespace_not_admitted::RULE,
    &priority_class_not_found::RULE,
    &owner_chain::RULE,
    &suspending_parent::RULE,
    &too_many_pod_sets::RULE,
    &invalid_pod_sets::RULE,
    &invalid_resources::RULE,
    &unsupported_resource_claim::RULE,
    &resource_not_covered::RULE,
    &no_matching_flavor::RULE,
    &exceeds_quota::RULE,
    &unqueued_job::RULE,
    &pod_rejected::RULE,
    &namespace_not_managed::RULE,
    &integration_disabled::RULE,
    &queue_annotation::RULE,
    &uncounted_resources::RULE,
    &misplaced_key::RULE,
    &unknown_key::RULE,
    &priority_class_ignored::RULE,
    &queue_objects::INVALID_QUEUE_OBJECT,
    &queue_objects::UNKNOWN_FIELD,
    &queue_objects::IMMUTABLE_FIELD,
    &queue_objects::MISSING_REFERENCE,
    &queue_objects::UNUSABLE_ADMISSION_CHECK,
    &queue_objects::COHORT_CYCLE,
    &queue_objects::NO_QUOTA,
    &queue_objects::NAMESPACE_NOT_SELECTED,
    &queue_objects::STRANDED_WORKLOAD,
    &queue_objects::DELETED_QUEUE_IN_USE,
];

pub fn find_rule(name: &str) -> Option<&'static Rule> {
    RULES.iter().copied().find(|rule| rule.doc.name == name)
}

/// The names of the rules whose severity a policy may set.
pub fn list_configurable_rules() -> Vec<&'static str> {
    RULES.iter().filter(|rule| rule.is_configurable()).map(|rule| rule.doc.name).collect()
}
