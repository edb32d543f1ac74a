use crate::engine::constraints::{Violation, report_violation};
use crate::engine::finding::{Category, Cause, RuleDoc};
use crate::engine::lookup::LookupRequirement::{Optional, Required};
use crate::engine::messages::{format_local_queues, format_suspend_hint};
use crate::engine::review::Review;
use crate::engine::rule::{Report, Rule, Scope};
use crate::job::keys::Key;
use crate::settings::Support;
use crate::text::quote;

const DOC: RuleDoc = RuleDoc {
    name: "queue-required",
    category: Category::Inadmissible,
    summary: "A job names no queue where every job needs one",
    reason: "With `manageJobsWithoutQueueName`, Kueue suspends every job, and one without a queue is never resumed. A \
        policy that sets this rule to `deny` or `warn` applies it to its namespaces even without that setting, \
            and a constraint's `requireQueue` to the jobs that it matches.",
    example: "kind: Job
metadata:
  name: no-queue",
    fix: "Set the label `kueue.x-k8s.io/queue-name`, or give the namespace a default queue and create the job again.",
};

pub static RULE: Rule = Rule { doc: DOC, scope: Scope::All, capability: None, is_enforced_by_kueue: false, check };

/// A constraint's `requireQueue`, which has its own severity.
pub static QUEUE_CONSTRAINT_RULE: Rule = Rule {
    doc: DOC,
    scope: Scope::Constrained,
    capability: None,
    is_enforced_by_kueue: false,
    check: check_constraints,
};

fn check_constraints(review: &Review, report: &mut Report) {
    let constraints = review.get_constraints();
    for constraint in
        constraints.list_enforced().filter(|constraint| constraint.require_queue && constraints.queue.is_none())
    {
        let entry = review.job.metadata_ref().label(Key::QueueName);
        let (actual, fix) = (format!("{} names no queue", review.format_subject()), format!("Set the {entry}."));
        report_violation(report, constraint, Violation::new(entry.get_path(), ""), [&actual, &"requires one", &fix]);
    }
}

fn check(review: &Review, report: &mut Report) {
    let is_set_by_policy = review.namespace.get_severity(RULE.doc.name).is_some();
    if !(review.config.manage_all || is_set_by_policy)
        || !review.namespace.is_managed()
        || review.job_type.support != Support::Enabled
        || review.job.is_skipped
    {
        return;
    }
    // No other rule detects the removal of the queue label from a Deployment's template.
    let had_template_queue =
        || review.with_previous_version(|previous| previous.queueing.get_template_queue().is_some()) == Some(true);
    // With severity `deny`, `queue-change` and `bound-pod` report more specific findings, and no label exempts a job.
    let (requirement, is_exempt) = match review.namespace.requires_queue() {
        true => (
            Required,
            review.old.is_some() && !(review.queueing.get_pod_job_template().is_some() && had_template_queue()),
        ),
        false => (Optional, review.queueing.has_external_workload()),
    };
    let has_queue = review.queueing.get_queue().is_some() || review.queueing.get_template_queue().is_some();
    if !has_queue && review.queueing.is_first_gating_update() {
        let (entry, job) = (review.job.metadata_ref().label(Key::QueueName), review.format_object());
        let problem = format_args!(
            "From this update on Kueue manages {job}, which names no queue, so its new Pods will not start."
        );
        report
            .add(entry, problem, format_suspend_hint(review, &format!("set the {entry}")))
            .downgrade_to_warning()
            .set_cause(Cause::Missing);
        return;
    }
    if is_exempt
        || has_queue
        || review.queueing.is_exempt()
        || (review.ownership.get_pod_node().is_some() && review.is_creation())
    {
        return;
    }
    let may_get_default =
        review.queueing.awaits_defaults() && !review.queueing.get_implicit_queue(requirement).is_absent();
    if may_get_default || !review.ownership.is_top_level(requirement) || review.ownership.is_suspended_by_parent() {
        return;
    }
    let (entry, subject) = (review.job.metadata_ref().label(Key::QueueName), review.format_subject());
    let outcome = if review.config.manage_all { ", so it will not start" } else { "" };
    let problem = format_args!(
        "{subject} names no queue, and every job in namespace {} needs one{outcome}.",
        quote(review.namespace.name)
    );
    let queues = format_local_queues(review, |_| true).map_or_default(|queues| format!(" to {queues}"));
    report.add(entry, problem, format_args!("Set the {entry}{queues}."));
}
