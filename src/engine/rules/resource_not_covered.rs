use crate::engine::finding::{Category, Cause, RuleDoc};
use crate::engine::messages::format_template_fix;
use crate::engine::review::Review;
use crate::engine::rule::{Report, Rule, Scope};
use crate::engine::scheduling::{FlavorAssignmentError, QueueError};
use crate::text::{escape, format_suggestion, quote};

pub static RULE: Rule = Rule {
    doc: RuleDoc {
        name: "resource-not-covered",
        category: Category::Inadmissible,
        summary: "The job asks for a resource that its ClusterQueue has no quota for",
        reason: "Every resource that a job requests must be among the `coveredResources` of its ClusterQueue, unless \
        Kueue's Configuration excludes it, transforms it, or ignores undeclared resources. Limits and LimitRange \
        defaults count as requests.",
        example: "resources:
  limits:
    nvidia.com/gpu: 1   # in a queue that covers only cpu and memory",
        fix: "Use a queue that covers the resource, or drop the request.",
    },
    scope: Scope::Queued,
    capability: None,
    is_enforced_by_kueue: false,
    check,
};

fn check(review: &Review, report: &mut Report) {
    if let Some(QueueError::FlavorAssignment {
        cluster_queue,
        error: FlavorAssignmentError::NotCovered { field, resource, covered, is_default },
    }) = &review.get_inadmissibility().queue_error
    {
        let (subject, queue) = (review.format_subject(), quote(cluster_queue));
        let (origin, fix) = match is_default {
            true => (" by the default of a LimitRange", "Use another queue, or have that default removed."),
            false => ("", "Use another queue, or drop the request."),
        };
        let problem = format_args!(
            "{subject} needs {}{origin}, but ClusterQueue {queue} has no quota for it, so it will not start.",
            escape(resource)
        );
        let hint = format_suggestion(resource, covered.iter().copied());
        report
            .add_at(
                field.clone(),
                problem,
                format_template_fix(review, if hint.is_empty() || *is_default { fix } else { &hint }),
            )
            .set_cause(Cause::FlavorAssignmentError((*cluster_queue).to_owned(), (*resource).to_owned()));
    }
}
