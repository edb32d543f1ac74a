//! A queued job with no priority class gets its namespace's `defaultPriorityClass`. Otherwise a job with no such label
//! gets the WorkloadPriorityClass named `default`, whether it is queued or not.

use crate::engine::finding::Verdict;
use crate::engine::lookup::LookupRequirement::Optional;
use crate::engine::resource::{ObjectRef, Resource};
use crate::engine::review::Review;
use crate::job::keys::Key;
use crate::settings::Feature;

pub fn apply(review: &Review, verdict: &mut Verdict) {
    if let Some(class) = get_priority_class(review) {
        verdict.patch.set_entry(review.job.metadata_ref().label(Key::PriorityClass), class);
    }
}

/// The job's class, default included.
pub fn get_priority_class<'a>(review: &Review<'a>) -> Option<&'a str> {
    match review.job.metadata.priority_class() {
        Some(class) if !review.queueing.is_defaulted_by_kueue(Key::PriorityClass) => Some(class),
        label => find_policy_default(review).or(label).or_else(|| find_kueue_default(review)),
    }
}

fn find_policy_default<'a>(review: &Review<'a>) -> Option<&'a str> {
    let class = review.namespace.policy?.default_priority_class.as_deref().filter(|class| !class.is_empty())?;
    let label = review.queueing.get_priority_class_label();
    let has_class = !label.parent.path.is_root() || review.job.get_pod_priority_class().is_some();
    (!has_class && review.queueing.waits_for_quota() && review.queueing.takes_default(Key::PriorityClass))
        .then_some(class)
}

fn find_kueue_default<'a>(review: &Review<'a>) -> Option<&'a str> {
    let default = ObjectRef::new(&Resource::WorkloadPriorityClass, "", "default");
    let takes_default = review.config.has(Feature::PriorityClassDefaulting)
        && !review.ownership.has_enabled_parent()
        && review.queueing.takes_default(Key::PriorityClass)
        && review.reader.get_record(default, Optional).known().is_some();
    takes_default.then_some(default.name)
}
