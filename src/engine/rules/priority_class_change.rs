use crate::engine::finding::{Category, RuleDoc};
use crate::engine::lookup::LookupRequirement::Required;
use crate::engine::messages::format_suspend_hint;
use crate::engine::resource::Resource;
use crate::engine::review::Review;
use crate::engine::rule::{Report, Rule, Scope};
use crate::job::Capability;
use crate::job::keys::Key;
use crate::settings::Mutability;
use crate::text::quote;

pub static RULE: Rule = Rule {
    doc: RuleDoc {
        name: "priority-class-change",
        category: Category::Invalid,
        summary: "An update changes the priority class in a way that the policy forbids",
        reason: "The policy's `priorityClassMutability` says when the label may be changed, added or removed. By default \
        it can be changed at any time, added only while the job is suspended, and never removed. In every mode a \
        running job cannot take a class that does not exist: Kueue would fail to reconcile it, and it could no \
        longer be preempted.",
        example: "# While the Job is running:
metadata:
  labels:
    kueue.x-k8s.io/priority-class: hihg   # was: low",
        fix: "Name an existing WorkloadPriorityClass. To add the label, suspend the job first, and keep it so by \
        setting its Workload's `spec.active` to false. Instead of removing the label, set another class.",
    },
    scope: Scope::Handled,
    capability: None,
    is_enforced_by_kueue: true,
    check,
};

fn check(review: &Review, report: &mut Report) {
    let new = review.job.metadata.priority_class();
    let Some(old) = review.old.map(|old| old.metadata.priority_class()).filter(|old| *old != new) else { return };
    let (entry, subject) = (review.job.metadata_ref().label(Key::PriorityClass), review.format_subject());
    let running = !review.is_suspended();
    // The Workload is still admitted when the update that suspends the job arrives.
    let holds_quota = running || review.old.is_some_and(|old| !old.is_suspended);
    let change = match (old.map(quote), new.map(quote)) {
        (Some(old), Some(new)) => format!("change its priority class from {old} to {new}"),
        (Some(old), None) => format!("drop its priority class {old}"),
        (None, _) => format!("take the priority class {}", quote(entry.text())),
    };
    let own_mutability = review.namespace.policy.and_then(|policy| policy.priority_class_mutability);
    let mutability = own_mutability.unwrap_or(review.policy.priority_class_mutability);
    let requires_suspension = (mutability == Mutability::Change && old.is_none() && running)
        || (mutability == Mutability::Suspended && holds_quota);
    let (problem, fix) = match (mutability, new) {
        (Mutability::Never, _) => (
            format!("{subject} cannot {change}: the policy fixes the class at creation."),
            "Delete it and create it again with the class that you want.".to_owned(),
        ),
        (Mutability::Change | Mutability::Suspended, None) => {
            (format!("{subject} cannot {change}."), format!("Keep the {entry}, or set it to another class."))
        }
        _ if requires_suspension => {
            // The Workload of such a kind outlives a scale to 0, and keeps its priority.
            let fix = match review.job_type.has(Capability::ImmutablePodSets) {
                true => "Delete it and create it again with the label.".to_owned(),
                false => format_suspend_hint(review, "set the label"),
            };
            (format!("{subject} is running and cannot {change}."), fix)
        }
        (_, Some(class))
            if holds_quota
                && review.queueing.is_managed()
                && review.reader.is_absent(&Resource::WorkloadPriorityClass, class, Required) =>
        {
            let problem = format!(
                "{subject} is running and cannot {change}: no such WorkloadPriorityClass exists, and Kueue could no \
                longer preempt it."
            );
            (problem, review.reader.format_name_fix(&Resource::WorkloadPriorityClass, class))
        }
        _ => return,
    };
    report.add(entry, problem, fix).set_allowed_by_kueue(new.is_some() && (old.is_some() || !running));
}
