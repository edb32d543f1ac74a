use crate::engine::finding::{Category, Cause, RuleDoc};
use crate::engine::messages::{format_consequence, format_template_fix};
use crate::engine::review::Review;
use crate::engine::rule::{Report, Rule, Scope};
use crate::engine::scheduling::{ExcludedFlavor, FlavorAssignmentError, QueueError, TopologyFlavorError};
use crate::text::quote;

pub static RULE: Rule = Rule {
    doc: RuleDoc {
        name: "no-matching-flavor",
        category: Category::Inadmissible,
        summary: "No flavor of the ClusterQueue matches the job's node selector, affinity, tolerations and topology",
        reason: "A pod set needs a flavor whose `nodeLabels` do not contradict its node selector or required node \
        affinity, and whose `nodeTaints` it or the flavor tolerates. Keys that a flavor does not set are \
        ignored. Taints are not checked for a Deployment, since admission plugins may add tolerations to its Pods. \
        A topology annotation needs a flavor whose Topology has each level that it names, a preferred one too, with \
        slices at or below the pod set's level. A pod set without an annotation cannot use a flavor with a Topology, \
        unless every flavor of the queue has one. Topology-aware placement needs exactly one such flavor, so the pod \
        set must request resources from exactly one resource group that has them.",
        example: "spec:
  nodeSelector:
    example.com/gpu: h100   # where every flavor has example.com/gpu: a100",
        fix: "Ask for nodes that one of the flavors has, add the toleration, correct the topology annotation, or use another queue.",
    },
    scope: Scope::Queued,
    capability: None,
    is_enforced_by_kueue: false,
    check,
};

fn check(review: &Review, report: &mut Report) {
    let Some(QueueError::FlavorAssignment { cluster_queue, error }) = &review.get_inadmissibility().queue_error else {
        return;
    };
    let (queue, consequence) = (quote(cluster_queue), format_consequence(review));
    let (field, pod_set, problem, fix) = match error {
        FlavorAssignmentError::NoFlavor { pod_set, flavors } => {
            let Some(nearest) = flavors.first() else { return };
            let object = match pod_set.is_empty() {
                true => review.format_object().to_string(),
                false => format!("pod set {} of {}", quote(pod_set), review.format_object()),
            };
            let problem = format!(
                "No flavor of ClusterQueue {queue} suits {object}, so {consequence}: {}.",
                format_reasons(flavors)
            );
            let fix = match nearest.format_fix() {
                Some(fix) => format_template_fix(review, &format!("{fix}, or use another queue.")),
                None => "Use another queue, or have its resources moved into one resource group.".to_owned(),
            };
            (&nearest.get_first_mismatch().field, pod_set, problem, fix)
        }
        FlavorAssignmentError::TopologyFlavor(TopologyFlavorError { field, pod_set, problem, fix }) => {
            let subject = match pod_set.is_empty() {
                true => review.format_subject().to_string(),
                false => format!("Pod set {} of {}", quote(pod_set), review.format_object()),
            };
            (field, pod_set, format!("{subject} {problem} ClusterQueue {queue}, so {consequence}."), fix.clone())
        }
        _ => return,
    };
    report
        .add_at(field.clone(), problem, fix)
        .set_cause(Cause::FlavorAssignmentError((*cluster_queue).to_owned(), (*pod_set).to_owned()));
}

fn format_reasons(flavors: &[ExcludedFlavor]) -> String {
    let format_reason =
        |flavor: &ExcludedFlavor| format!("{} {}", quote(flavor.name), flavor.get_first_mismatch().reason);
    let mut reasons: Vec<_> = flavors.iter().take(2).map(format_reason).collect();
    if flavors.len() > 2 {
        reasons.push(format!("and {} more", flavors.len() - 2));
    }
    reasons.join("; ")
}
