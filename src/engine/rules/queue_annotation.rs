use crate::engine::finding::{Category, Correction, RuleDoc};
use crate::engine::review::Review;
use crate::engine::rule::{Report, Rule, Scope};
use crate::job::keys::Key;
use crate::job::names::is_queue_label;
use crate::text::quote;

pub static RULE: Rule = Rule {
    doc: RuleDoc {
        name: "queue-annotation",
        category: Category::Misconfiguration,
        summary: "The queue is named in an annotation, which is deprecated",
        reason: "Kueue 0.6 read the queue from an annotation too, and later releases ignore it. For the kinds that are \
        mutated here it is copied to the label at creation, so that the job is still queued. A label always wins \
        over it.",
        example: "metadata:
  annotations:
    kueue.x-k8s.io/queue-name: main",
        fix: "Move it from `annotations` to `labels`.",
    },
    scope: Scope::TopLevel,
    capability: None,
    is_enforced_by_kueue: false,
    check,
};

fn check(review: &Review, report: &mut Report) {
    let entry = review.job.metadata_ref().annotation(Key::QueueName);
    let Some(name) =
        entry.value.filter(|name| is_queue_label(name) || (review.job_type.is_metadata_only() && !name.is_empty()))
    else {
        return;
    };
    let job = review.format_object();
    let problem = match review.queueing.get_queue() {
        Some(queue) if queue == name => format!("The {entry} of {job} is deprecated; Kueue reads only the label."),
        Some(queue) => {
            format!("The deprecated {entry} names {}, but the queue of {job} is {}.", quote(name), quote(queue))
        }
        None => format!("The deprecated {entry} does not put {job} in queue {}.", quote(name)),
    };
    report.add(entry, problem, format_args!("Name the queue in the label {} alone.", Key::QueueName)).correction =
        Some(Correction::Move(review.job.metadata_ref().label(Key::QueueName).get_path()));
}
