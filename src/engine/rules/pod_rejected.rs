use crate::engine::finding::{Category, Cause, RuleDoc};
use crate::engine::messages::{format_pods, format_template_fix};
use crate::engine::review::Review;
use crate::engine::rule::{Report, Rule, Scope};
use crate::engine::scheduling::{PodRejection, QueueError, list_pod_rejections, may_run_remotely};
use crate::job::{FieldPath, PodSet};
use crate::text::quote;

pub static RULE: Rule = Rule {
    doc: RuleDoc {
        name: "pod-rejected",
        category: Category::Misconfiguration,
        summary: "The API server would reject the job's Pods",
        reason: "Kueue admits the job, which then holds its quota with no Pods. The API server rejects a Pod whose \
        PriorityClass or RuntimeClass does not exist; whose `priority` or `overhead` differs from that of its class; whose \
        RuntimeClass selects other nodes than the Pod or its flavor; or whose limits violate a LimitRange's \
        `maxLimitRequestRatio` or its `max` for a Pod. Nothing is reported in a queue that uses MultiKueue.",
        example: "spec:
  priorityClassName: urgnet   # with a priority-class label, so Kueue does not look it up",
        fix: "Correct the field that the message names, or create the class.",
    },
    scope: Scope::Queued,
    capability: None,
    is_enforced_by_kueue: false,
    check,
};

fn check(review: &Review, report: &mut Report) {
    // The API server assigns a uid after its admission plugins have accepted the Pod.
    if review.job_type.is_pod() && !review.job.metadata.uid.is_empty() {
        return;
    }
    // A limit that `invalid-resources` reports would be reported twice.
    let inadmissibility = review.get_inadmissibility();
    let ranges = inadmissibility.limit_ranges.as_ref().filter(|_| inadmissibility.limit_violations.is_empty());
    let max_pod_sets = review.config.get_effective_version().get_max_pod_sets();
    for (index, set) in review.job.list_pod_sets().take(max_pod_sets).enumerate() {
        let mut rejections = list_pod_rejections(review, &set, ranges);
        rejections.retain(|rejection| !is_workload_class(review, &set, &rejection.field));
        rejections.extend(find_flavor_conflict(review, index, &set));
        if rejections.is_empty()
            || set.pods_per_replica <= 0
            || may_run_remotely(review, review.queueing.get_valid_queue())
        {
            continue;
        }
        for PodRejection { field, problem, fix } in rejections {
            let (subject, pods) = (review.format_subject(), format_pods(review, &set));
            report
                .add_at(
                    field,
                    format_args!("{subject} {problem}, so {pods} will not start."),
                    format_template_fix(review, &fix),
                )
                .set_cause(Cause::from_value(&problem));
        }
    }
}

/// Whether `field` names the class that Kueue looks up for the Workload, which `priority-class-not-found` reports.
fn is_workload_class(review: &Review, set: &PodSet, field: &FieldPath) -> bool {
    *field == set.get_spec_path("priorityClassName")
        && review.queueing.get_priority_class_label().text().is_empty()
        && review.job.get_pod_priority_class().is_some_and(|(name, _)| name == &*set.spec.priority_class_name)
}

fn find_flavor_conflict(review: &Review, index: usize, set: &PodSet) -> Option<PodRejection> {
    let class = set.spec.get_runtime_class_name()?;
    match review.get_inadmissibility().queue_error {
        Some(QueueError::RuntimeClassConflict { cluster_queue, pod_set_index }) if pod_set_index == index => {
            Some(PodRejection {
                field: set.get_spec_path("runtimeClassName"),
                problem: format!(
                    "has RuntimeClass {}, whose nodeSelector contradicts every flavor that it fits in ClusterQueue {}",
                    quote(&class),
                    quote(cluster_queue)
                ),
                fix: "Use another RuntimeClass, or another queue.".to_owned(),
            })
        }
        _ => None,
    }
}
