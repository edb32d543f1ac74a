use crate::engine::finding::{Category, RuleDoc};
use crate::engine::records::{PriorityClass, TypedRecord};
use crate::engine::resource::Resource;
use crate::engine::review::Review;
use crate::engine::rule::{Report, Rule, Scope};
use crate::job::keys::Key;
use crate::job::{Capability, JobView};
use crate::text::quote;

pub static RULE: Rule = Rule {
    doc: RuleDoc {
        name: "priority-class-ignored",
        category: Category::Misconfiguration,
        summary: "A priority class is added to a job that already has its Pods' class",
        reason: "A job created without the label takes its priority from its Pods' `priorityClassName`, or else from the \
        PriorityClass with `globalDefault`. Its Workload keeps that priority when the label is added later.",
        example: "# An update, where the Pod template has priorityClassName: urgent
metadata:
  labels:
    kueue.x-k8s.io/priority-class: high   # added",
        fix: "Create the job again with the label.",
    },
    scope: Scope::Queued,
    capability: None,
    is_enforced_by_kueue: false,
    check,
};

fn check(review: &Review, report: &mut Report) {
    let entry = review.job.metadata_ref().label(Key::PriorityClass);
    let had_workload = |old: &&JobView| old.metadata.queue().is_some() || review.config.manage_all;
    // A Deployment's Pods are replaced by the update, and their new Workloads do take the label.
    let Some(old) = review.old.filter(had_workload).filter(|_| !review.job_type.has(Capability::WorkloadPerPod)) else {
        return;
    };
    if old.metadata.priority_class().is_none()
        && !entry.text().is_empty()
        && let Some(pod_class) =
            old.get_pod_priority_class().map(|(name, _)| name).or_else(|| find_default_class(review))
    {
        let problem = format_args!(
            "The priority class {} is ignored: {} already has its Pods' class {}.",
            quote(entry.text()),
            review.format_object(),
            quote(pod_class)
        );
        report.add(entry, problem, "Create it again with the label.");
    }
}

/// Of several classes with `globalDefault`, Kueue takes the one with the lowest value.
fn find_default_class<'a>(review: &Review<'a>) -> Option<&'a str> {
    let classes = review.reader.state.list(&Resource::PriorityClass, "");
    let defaults = classes.filter_map(|(name, record)| {
        PriorityClass::from_record(record).filter(|class| class.global_default).map(|class| (class.value, name))
    });
    Some(defaults.min()?.1)
}
