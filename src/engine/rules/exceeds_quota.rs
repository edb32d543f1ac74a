use crate::engine::finding::{Category, Cause, RuleDoc};
use crate::engine::messages::{format_consequence, format_template_fix};
use crate::engine::review::Review;
use crate::engine::rule::{Report, Rule, Scope};
use crate::engine::scheduling::{FlavorAssignmentError, PodCountBasis, QueueError, QuotaShortfall};
use crate::text::{escape, format_count, quote};

pub static RULE: Rule = Rule {
    doc: RuleDoc {
        name: "exceeds-quota",
        category: Category::Inadmissible,
        summary: "The job requests more than its ClusterQueue's maximum quota",
        reason: "The job does not fit even in an idle cluster, with everything that the ClusterQueue may borrow in its \
        cohort tree. Each pod set takes a resource group's resources from one flavor, and a Job with \
        `job-min-parallelism` is counted at that minimum. A Pod group is counted whole if it has fast admission, \
        and otherwise only for the `pods` resource. Current usage is not considered.",
        example: "spec:
  parallelism: 64   # of 1 cpu each, in a queue of 40",
        fix: "Ask for less or for fewer Pods, let a Job shrink with `kueue.x-k8s.io/job-min-parallelism`, or use a \
        larger queue.",
    },
    scope: Scope::Queued,
    capability: None,
    is_enforced_by_kueue: false,
    check,
};

fn check(review: &Review, report: &mut Report) {
    let Some(QueueError::FlavorAssignment {
        cluster_queue,
        error: FlavorAssignmentError::Exceeds { shortfall, excluded_flavor },
    }) = &review.get_inadmissibility().queue_error
    else {
        return;
    };
    let QuotaShortfall { field, resource, needed, available, basis, pod_set, flavor } = shortfall;
    let subject = match pod_set {
        Some(name) => format!("Pod set {} of {}", quote(name), review.format_object()),
        None if review.job.group_size.is_some() => format!("Each group of {}", review.format_object()),
        None => review.format_subject().to_string(),
    };
    let (subject, qualifier) = match *basis {
        PodCountBasis::Declared => (subject, String::new()),
        PodCountBasis::Minimum(pods) => {
            (subject, format!(" even at its minimum of {}", format_count(pods.max(0) as usize, "Pod")))
        }
        PodCountBasis::Group(pods) => (format!("The group of {pods} with {}", review.format_object()), String::new()),
    };
    let flavor = flavor.map(|name| format!(" in flavor {}", quote(name))).unwrap_or_default();
    let (needed, available, queue) =
        (needed.format_for(resource), available.format_for(resource), quote(cluster_queue));
    let problem = format_args!(
        "{subject} needs {needed} {}{qualifier}, but ClusterQueue {queue} can give at most {available}{flavor}, so {}.",
        escape(resource),
        format_consequence(review)
    );
    let fix = match excluded_flavor.as_ref().and_then(|flavor| Some((flavor.name, flavor.format_fix()?))) {
        Some((flavor, fix)) => format!("{fix} to use flavor {}, or ask for less.", quote(flavor)),
        None => "Ask for less, or use another queue.".to_owned(),
    };
    report
        .add_at(field.clone(), problem, format_template_fix(review, &fix))
        .set_cause(Cause::FlavorAssignmentError((*cluster_queue).to_owned(), format!("{needed} {resource}")));
}
