use crate::engine::finding::{Category, Cause, RuleDoc};
use crate::engine::messages::{format_suspend_hint, format_value, require_valid_name};
use crate::engine::review::Review;
use crate::engine::rule::{Report, Rule, Scope};
use crate::job::keys::Key;
use crate::text::quote;

pub static RULE: Rule = Rule {
    doc: RuleDoc {
        name: "pod-group",
        category: Category::Invalid,
        summary: "A Pod's group is incompletely described, or changes",
        reason: "Kueue admits a group of Pods together, once all of them exist, so each Pod gives the group's name and \
        its size. The name is also that of the group's Workload, and a Pod stays in its group. A Pod that was \
        marked as not retriable stays so.",
        example: "kind: Pod
metadata:
  labels:
    kueue.x-k8s.io/pod-group-name: trainers",
        fix: "Set both `kueue.x-k8s.io/pod-group-name` and the annotation `kueue.x-k8s.io/pod-group-total-count` on \
        every Pod of the group.",
    },
    scope: Scope::Handled,
    capability: None,
    is_enforced_by_kueue: true,
    check,
};

fn check(review: &Review, report: &mut Report) {
    if !review.job_type.is_pod() {
        return;
    }
    let (entry, count) =
        (review.config.get_pod_group(review.job), review.job.metadata_ref().annotation(Key::PodGroupTotalCount));
    let (group, subject) = (entry.text(), review.format_subject());
    if let Some(old) =
        review.old.map(|old| review.config.get_pod_group(old).text()).filter(|old| !old.is_empty() && *old != group)
    {
        let problem =
            format_args!("{subject} is in group {}, so its {entry} cannot become {}.", quote(old), format_value(group));
        report.add(entry, problem, format_suspend_hint(review, ""));
    }
    if group.is_empty() {
        if count.is_set() {
            report
                .add(
                    entry,
                    format_args!("{subject} has the {count} but is in no group."),
                    format_args!("Set the {entry}."),
                )
                .set_cause(Cause::Missing);
        }
        return;
    }
    require_valid_name(report, entry, "group");
    match count.value {
        None => {
            report.add(
                count,
                format_args!("{subject} is in group {} but does not give its size.", quote(group)),
                format_args!("Set the {count}."),
            );
        }
        Some(text) if !text.parse::<i64>().is_ok_and(|count| count > 0) => {
            report.add(
                count,
                format_args!("The {count} is {}, which is not a positive number.", quote(text)),
                "Give the number of Pods in the group.",
            );
        }
        Some(_) => {}
    }
    let prebuilt = review.config.get_prebuilt_workload(review.job);
    if !prebuilt.text().is_empty() && prebuilt.text() != group {
        let problem = format_args!(
            "The {prebuilt} is {}, but the Workload of group {} has the group's name.",
            quote(prebuilt.text()),
            quote(group)
        );
        report.add(prebuilt, problem, "Make them equal.").set_cause(Cause::Conflict);
    }
    let retriable = review.job.metadata_ref().annotation(Key::RetriableInGroup);
    if retriable.text() != "false"
        && review.old.is_some_and(|old| old.metadata.annotations.get(Key::RetriableInGroup) == Some("false"))
    {
        let problem = format_args!(
            "The {retriable} cannot go from \"false\" to {}: the group may already have been given up.",
            format_value(retriable.text())
        );
        report.add(retriable, problem, "Leave it as it was.");
    }
}
