use crate::engine::finding::{Category, RuleDoc};
use crate::engine::lookup::LookupRequirement::{Optional, Required};
use crate::engine::messages::format_suspend_hint;
use crate::engine::review::Review;
use crate::engine::rule::{Report, Rule, Scope};
use crate::engine::workloads::get_own_workload;
use crate::job::JobView;
use crate::job::keys::Key;
use crate::text::quote;

pub static RULE: Rule = Rule {
    doc: RuleDoc {
        name: "queue-change",
        category: Category::Invalid,
        summary: "An update moves a running job to another queue, or out of its queue",
        reason: "A running job holds quota in its queue, so it stays there until it has stopped; suspending it and moving \
        it in one update is denied too. A job cannot drop its queue label where it would have been given one, \
        or where `queue-required` denies, since it would then run unqueued. A Deployment or StatefulSet can \
        never drop it, and counts as running while it has a ready Pod.",
        example: "# While the Job is running:
metadata:
  labels:
    kueue.x-k8s.io/queue-name: other   # was: main",
        fix: "Scale a Deployment or StatefulSet to 0, and then change the label. For any other job, set its Workload's \
        `spec.active` to false and wait until the job is suspended. Then change the label and the Workload's \
        `spec.queueName`, since Kueue does not move an evicted Workload, and set `spec.active` to true.",
    },
    scope: Scope::Enabled,
    capability: None,
    is_enforced_by_kueue: true,
    check,
};

fn check(review: &Review, report: &mut Report) {
    let Some(old) = review.old.filter(|old| old.metadata.queue() != review.job.metadata.queue()) else { return };
    if is_queue_defaulted(review) {
        return;
    }
    let (entry, subject) = (review.job.metadata_ref().label(Key::QueueName), review.format_subject());
    let (from, to) = (old.metadata.queue(), review.job.metadata.queue());
    if let (Some(from), None) = (from, to)
        && let Some(reason) = find_reason_to_keep_queue(review)
    {
        let is_required_by_policy = review.namespace.requires_queue()
            || review.namespace.policy.is_some_and(|policy| policy.default_queue.is_some());
        let problem = format_args!("{subject} cannot leave queue {}, because {reason}.", quote(from));
        let finding = report.add(entry, problem, format_args!("Keep the {entry}."));
        finding.set_allowed_by_kueue(is_required_by_policy && review.is_suspended() && !review.job_type.is_serving());
        return;
    }
    // The mutating webhook marks a Job that ran unqueued as stopping, which does not count as suspended.
    let is_stopping = from.is_none() && review.job.suspend == Some(true) && review.job.has_started;
    if !review.job_type.is_handled() || is_stopping {
        return;
    }
    // Kueue 0.19 checks only the new object, so a job could release its quota while its Pods still run.
    if review.is_suspended() && (old.is_suspended || from.is_none()) {
        return warn_if_evicted(review, report, old);
    }
    let (problem, fix) =
        if old.is_suspended { format_resumed_change(from, to) } else { format_running_change(review, from, to) };
    report.add(entry, format_args!("{subject} {problem}."), fix).set_allowed_by_kueue(review.is_suspended());
}

/// The problem and the fix for an update that also resumes the job.
fn format_resumed_change(from: Option<&str>, to: Option<&str>) -> (String, String) {
    let change = match (from, to) {
        (Some(from), Some(to)) => format!("moved from queue {} to {}", quote(from), quote(to)),
        (Some(from), None) => format!("taken out of queue {}", quote(from)),
        (None, to) => format!("put in queue {}", quote(to.unwrap_or_default())),
    };
    (
        format!("cannot be resumed and {change} in one update"),
        "Leave it suspended while you change the label.".to_owned(),
    )
}

/// The problem and the fix for an update of a running job.
fn format_running_change(review: &Review, from: Option<&str>, to: Option<&str>) -> (String, String) {
    match (from, to) {
        (Some(from), Some(to)) => {
            let step = if review.job_type.is_serving() {
                "change the label"
            } else {
                "change the label and the Workload's spec.queueName"
            };
            (
                format!("is running in queue {} and cannot move to {}", quote(from), quote(to)),
                format_suspend_hint(review, step),
            )
        }
        (Some(from), None) => {
            let fix = match review.job_type.get_suspend_path() {
                Some(path) => format!(
                    "Suspend it first: set its Workload's spec.active to false. Then remove the label, and set {path} to false."
                ),
                None => format_suspend_hint(review, "remove the label"),
            };
            (format!("is running in queue {} and cannot leave it", quote(from)), fix)
        }
        (None, to) => {
            let problem = format!("is running unqueued and cannot join queue {}", quote(to.unwrap_or_default()));
            (problem, format_suspend_hint(review, "add the label"))
        }
    }
}

/// Kueue's controller stops reconciling a job at its Workload's Evicted condition, before it looks at the label.
fn warn_if_evicted<'a>(review: &Review<'a>, report: &mut Report, old: &'a JobView<'a>) {
    let Some(queue) = review.job.metadata.queue().filter(|_| old.suspend.is_some() && old.metadata.queue().is_some())
    else {
        return;
    };
    if let Some(workload) = get_own_workload(review, old, Optional).known()
        && workload.is_evicted
        && workload.queue != queue
    {
        let problem = format_args!(
            "{} was evicted, so its Workload stays in queue {}.",
            review.format_subject(),
            quote(&workload.queue)
        );
        let fix = format_args!("Set the Workload's spec.queueName to {} too.", quote(queue));
        report.add(review.job.metadata_ref().label(Key::QueueName), problem, fix).downgrade_to_warning();
    }
}

/// The mutating webhook added this label, so denying it would block every update of the serving workload.
fn is_queue_defaulted(review: &Review) -> bool {
    let metadata = &review.job.metadata;
    review.queueing.is_first_gating_update()
        && (metadata.queue() == metadata.annotations.get(Key::QueueName)
            || metadata.queue() == review.namespace.get_default_queue(Required).known())
}

fn find_reason_to_keep_queue(review: &Review) -> Option<String> {
    if review.job_type.is_serving() {
        return Some("its Pods would still wait for Kueue".to_owned());
    }
    if review.namespace.requires_queue() {
        return Some(format!("every job in namespace {} needs a queue", quote(review.namespace.name)));
    }
    // Kueue gives no default queue to an external framework.
    let default = (review.job_type.framework.is_some() || review.job_type.is_handled())
        .then(|| review.namespace.get_default_queue(Required).known())??;
    Some(format!("namespace {} queues every job (in {} by default)", quote(review.namespace.name), quote(default)))
}
