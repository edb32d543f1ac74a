//! Parts of messages that several rules share.

use super::context::Context;
use super::finding::{Cause, Finding};
use super::records::{LocalQueue, TypedRecord};
use super::resource::{ObjectRef, Resource};
use super::review::Review;
use super::rule::Report;
use super::scheduling::format_alternatives;
use crate::job::FieldPath;
use crate::job::keys::{Key, Map};
use crate::job::metadata_ref::MetadataEntry;
use crate::job::names::{is_dns_subdomain, suggest_valid_name};
use crate::job::violation::Violation;
use crate::job::{Capability, JobView, PodSet};
use crate::text::{format_suggestion, quote};

/// Reports an entry whose value is not a valid name for a `noun`.
pub fn require_valid_name<'r>(report: &'r mut Report, entry: MetadataEntry, noun: &str) -> Option<&'r mut Finding> {
    let value = entry.value.filter(|value| !is_dns_subdomain(value))?;
    let problem = format_args!("The {entry} is {}, which is not a valid {noun} name.", quote(value));
    Some(report.add(entry, problem, format_invalid_name_fix(value)))
}

/// Reports that a running job's `entry` changes from `old_value` to `new_value`.
pub fn report_change_while_running<'r>(
    review: &Review,
    report: &'r mut Report,
    entry: MetadataEntry,
    [old_value, new_value]: [&str; 2],
    fix: &str,
) -> &'r mut Finding {
    let (subject, old_value, new_value) = (review.format_subject(), format_value(old_value), format_value(new_value));
    report.add(
        entry,
        format_args!("{subject} is running, so its {entry} cannot go from {old_value} to {new_value}."),
        fix,
    )
}

pub fn format_invalid_name_fix(value: &str) -> String {
    match suggest_valid_name(value) {
        _ if value.is_empty() => "Give it a value, or remove it.".to_owned(),
        Some(valid) => format!("Use lower-case letters, digits, \"-\" and \".\", as in {}.", quote(&valid)),
        None => "Use at most 63 lower-case letters, digits, \"-\" and \".\".".to_owned(),
    }
}

/// `"a"`, or `unset` for an empty value.
pub fn format_value(value: &str) -> String {
    if value.is_empty() { "unset".to_owned() } else { quote(value).to_string() }
}

/// How to stop the job, and the `step` to take then.
pub fn format_suspend_hint(review: &Review, step: &str) -> String {
    if review.job_type.is_pod() {
        "Delete it and create it again with the change.".to_owned()
    } else if review.job_type.is_serving() {
        format!("Scale it to 0 first, then {step}.")
    } else if review.old.is_some_and(|old| old.metadata.queue().is_some()) {
        // Kueue resumes an admitted job within a second.
        format!("Suspend it first: set its Workload's spec.active to false. Then {step}, and set spec.active to true.")
    } else {
        format!("Suspend it first, then {step}.")
    }
}

/// A fix that changes the Pod template, which reaches a new Workload only if each Pod or each job gets its own.
pub fn format_template_fix(review: &Review, fix: &str) -> String {
    match review.job_type.has(Capability::WorkloadPerPod) || review.is_wrapped() {
        true => fix.to_owned(),
        false => format!("{fix} To change its Pods, create it again."),
    }
}

/// What follows when a job does not fit. An elastic job that is scaled up keeps the Pods that it has.
pub fn format_consequence(review: &Review) -> &'static str {
    let count_pods = |job: &JobView| job.list_pod_sets().map(|set| set.count()).fold(0, i64::saturating_add);
    let is_growing =
        |old: &JobView| !old.is_suspended && !review.is_suspended() && count_pods(review.job) > count_pods(old);
    let is_elastic = review.job_type.has(Capability::Elastic) && review.config.is_elastic(review.job);
    if is_elastic && review.old.is_some_and(is_growing) { "the added Pods will not start" } else { "it will not start" }
}

/// What to call the Pods of `set`, after a clause whose subject is the job.
pub fn format_pods(review: &Review, set: &PodSet) -> String {
    match review.job.pod_sets.len() {
        _ if review.job_type.is_pod() => "it".to_owned(),
        1 => "its Pods".to_owned(),
        _ => format!("its pod set {}", quote(set.name)),
    }
}

/// The namespace's LocalQueues that `is_selected` accepts, as `"a", "b" or "c"`. None if there is none.
pub fn format_local_queues(context: &Context, is_selected: impl Fn(&LocalQueue) -> bool) -> Option<String> {
    let queues = context.reader.state.list(&Resource::LocalQueue, context.request.namespace);
    let mut names: Vec<_> = queues
        .filter(|(_, record)| LocalQueue::from_record(record).is_some_and(&is_selected))
        .map(|(name, _)| name)
        .collect();
    names.sort_unstable();
    (!names.is_empty()).then(|| format_alternatives(names.into_iter()))
}

/// The fix for a LocalQueue `name` that does not exist. It reveals nothing that is not in the job's namespace.
pub fn format_queue_name_fix(context: &Context, name: &str) -> String {
    if let Some(queues) = format_local_queues(context, |queue| queue.spec.cluster_queue == name) {
        return format!("That is a ClusterQueue; use its LocalQueue {queues}.");
    }
    let names = context.reader.state.list(&Resource::LocalQueue, context.request.namespace).map(|(name, _)| name);
    let suggestion = format_suggestion(name, names);
    if !suggestion.is_empty() {
        return suggestion;
    }
    match format_local_queues(context, |_| true) {
        Some(queues) => format!("Use LocalQueue {queues}, or have it created."),
        None if context.reader.state.is_complete(&Resource::LocalQueue) => {
            "The namespace has no LocalQueue; have one created.".to_owned()
        }
        None => "Correct the name, or have it created.".to_owned(),
    }
}

/// The fix for a PriorityClass or WorkloadPriorityClass `name` that does not exist, and may be of the other kind.
pub fn format_priority_class_fix(context: &Context, resource: &Resource, name: &str) -> String {
    let exists = |resource| context.reader.state.get(ObjectRef::new(resource, "", name)).known().is_some();
    match resource {
        Resource::PriorityClass if exists(&Resource::WorkloadPriorityClass) => {
            format!("That is a WorkloadPriorityClass; name it in the label {} instead.", Key::PriorityClass)
        }
        Resource::WorkloadPriorityClass if exists(&Resource::PriorityClass) => {
            "That is a PriorityClass; name it in the Pods' priorityClassName instead.".to_owned()
        }
        _ => context.reader.format_name_fix(resource, name),
    }
}

/// The queue label, or the annotation or the template's label if that is where the job names its queue.
pub fn get_queue_entry<'a>(review: &Review<'a>) -> MetadataEntry<'a> {
    let [label, annotation] = Map::BOTH.map(|map| review.job.metadata_ref().entry(map, Key::QueueName));
    let own = if label.text().is_empty() && !annotation.text().is_empty() { annotation } else { label };
    review.queueing.get_template_queue().unwrap_or(own)
}

/// Reports each change from `old` to a field that decides what the Pods of a template need.
pub fn report_role_changes(review: &Review, report: &mut Report, old: &JobView) {
    for set in review.job.list_pod_sets() {
        let Some(old_set) = old.list_pod_sets().find(|old_set| old_set.metadata.path == set.metadata.path) else {
            continue;
        };
        for path in set.spec.list_role_changes(old_set.spec) {
            report_immutable_field(review, report, set.metadata.path.field("spec").join(&path), "change");
        }
    }
}

pub fn report_immutable_field(review: &Review, report: &mut Report, field: FieldPath, change: &str) {
    let problem = format!("{} is queued, so its {field} cannot {change}.", review.format_subject());
    report.add_at(field, problem, "Delete it and create it again with the change.");
}

/// Reports an integration's violation, with the clause `outcome` after its problem.
pub fn report_violation(review: &Review, report: &mut Report, violation: &Violation, outcome: &str) {
    let problem = format_args!("{} {}{outcome}.", review.format_subject(), violation.problem);
    let cause = violation.excess.map_or_else(|| Cause::from_value(&violation.problem), Cause::from_excess);
    report.add_at(violation.path.clone(), problem, &violation.fix).set_cause(cause);
}
