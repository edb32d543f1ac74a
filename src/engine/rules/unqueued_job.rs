use crate::engine::finding::{Category, RuleDoc};
use crate::engine::lookup::LookupRequirement::Required;
use crate::engine::review::Review;
use crate::engine::rule::{Report, Rule, Scope};
use crate::job::keys::Key;
use crate::text::quote;

pub static RULE: Rule = Rule {
    doc: RuleDoc {
        name: "unqueued-job",
        category: Category::Misconfiguration,
        summary: "An existing job has no queue, although a new one would need one",
        reason: "Only `audit` reports this. The job is older than its namespace's default queue or than the setting that \
            requires a queue, or no webhook reviewed it. It uses no quota, so Kueue admits other jobs as if it were not \
            there.",
        example: "# In a namespace with a default queue:
kind: Job
metadata:
  name: no-queue",
        fix: "Let it finish, or create it again.",
    },
    scope: Scope::Stored,
    capability: None,
    is_enforced_by_kueue: false,
    check,
};

fn check(review: &Review, report: &mut Report) {
    let queueing = review.queueing;
    let has_queue = queueing.get_queue().is_some() || queueing.get_template_queue().is_some();
    // `queue-required` reports a job that waits.
    let is_waiting = review.job.is_suspended && (review.config.manage_all || review.namespace.requires_queue());
    let has_no_pods = review.job.replicas.is_some_and(|replicas| replicas.desired == 0);
    if has_queue || is_waiting || has_no_pods || queueing.is_exempt() || !queueing.can_be_queued(Required) {
        return;
    }
    // Kueue gives no default queue to a kind that is not mutated here.
    let default_queue = queueing.get_implicit_queue(Required).known().filter(|_| review.job_type.is_handled());
    let reason = match default_queue {
        Some(queue) => format!("a new one would get queue {}", quote(queue)),
        None if review.config.manage_all || review.namespace.requires_queue() => "a new one would need one".to_owned(),
        None => return,
    };
    let problem = format_args!("{} has no queue and uses no quota, although {reason}.", review.format_subject());
    report.add(review.job.metadata_ref().label(Key::QueueName), problem, "Let it finish, or create it again.");
}
