use crate::engine::finding::{Category, RuleDoc};
use crate::engine::messages::{format_pods, format_template_fix};
use crate::engine::review::Review;
use crate::engine::rule::{Report, Rule, Scope};
use crate::job::keys::Key;
use crate::job::metadata_ref::MetadataRef;
use crate::job::{Capability, Role, Suspension};
use crate::settings::{JobType, Support};

pub static RULE: Rule = Rule {
    doc: RuleDoc {
        name: "suspending-parent",
        category: Category::Inadmissible,
        summary: "A Pod is gated on behalf of an owner that releases no Pods",
        reason: "A Pod with the `pod-suspending-parent` annotation is gated, and gets no Workload unless it also has the label \
        `kueue.x-k8s.io/managed: \"true\"`. Kueue releases such Pods only for a StatefulSet or a LeaderWorkerSet. Nothing is \
        reported for an owner of a kind that Kueue does not know, or of an external framework.",
        example: "spec:
  template:
    metadata:
      annotations:
        kueue.x-k8s.io/pod-suspending-parent: job",
        fix: "Remove the annotation. To queue each Pod by itself, add the `managed` and `queue-name` labels.",
    },
    scope: Scope::Enabled,
    capability: None,
    is_enforced_by_kueue: false,
    check,
};

fn check(review: &Review, report: &mut Report) {
    let max_pod_sets = review.config.get_effective_version().get_max_pod_sets();
    for set in review.job.list_pod_sets().take(max_pod_sets) {
        let entry = set.metadata.annotation(Key::SuspendingParent);
        if !entry.is_set() || set.metadata.labels.get(Key::Managed) == Some("true") {
            continue;
        }
        if review.job_type.is_pod() {
            if let Some(owner) = review.ownership.get_controller_type().filter(|owner| releases_no_pods(owner))
                && review.is_suspended()
            {
                let problem = format_args!(
                    "{} has the {entry}, but a {} releases no Pods, so it will not start.",
                    review.format_subject(),
                    owner.kind
                );
                report.add(entry, problem, "Create it again without the annotation.");
            }
        } else if releases_no_pods(review.job_type) && is_gated_for_good(review, set.metadata) {
            let problem = format_args!(
                "{} has the annotation {} on its Pods, which nothing releases, so {} will not start.",
                review.format_subject(),
                entry.key,
                format_pods(review, &set)
            );
            report.add(entry, problem, format_template_fix(review, "Remove the annotation."));
        }
    }
}

fn releases_no_pods(job_type: &JobType) -> bool {
    matches!(job_type.role, Role::Job) && !job_type.is_serving() && !job_type.is_external()
}

/// Whether the Pods of `template` certainly reach the Pod webhook, and belong to no wrapped serving workload.
fn is_gated_for_good(review: &Review, template: MetadataRef) -> bool {
    let parent = template.annotations.get(Key::SuspendingParent);
    let is_named_parent = |job_type: &JobType| {
        matches!(job_type.suspension, Suspension::PodTemplates(name) if Some(name) == parent)
            && !job_type.has(Capability::WorkloadPerPod)
    };
    review.config.get_pod_support() != Support::Disabled
        && review.config.webhook_scopes.is_empty()
        && !review.config.job_types().any(|job_type| is_named_parent(job_type))
}
