use crate::engine::finding::{Category, RuleDoc};
use crate::engine::review::Review;
use crate::engine::rule::{Report, Rule, Scope};
use crate::job::keys::Key;
use crate::text::quote;

pub static RULE: Rule = Rule {
    doc: RuleDoc {
        name: "managed-label",
        category: Category::Invalid,
        summary: "A Pod's managed label is removed, or is not true",
        reason: "Kueue finds the Pods that it has queued by this label. A Pod without it would no longer count against its quota. \
        On a Pod whose owner is of a kind that Kueue manages, the label causes a warning, since the Pod and its \
        owner may both be counted.",
        example: r#"kind: Pod
metadata:
  labels:
    kueue.x-k8s.io/managed: "false""#,
        fix: "Leave the label to Kueue. To stop a Pod from using quota, delete it.",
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
    let entry = review.job.metadata_ref().label(Key::Managed);
    match entry.value {
        Some("true")
            if review.ownership.has_enabled_parent()
                && !review.ownership.is_suspended_by_parent()
                && !review.ownership.is_owned_by_pod() =>
        {
            let problem = "This Pod is queued on its own, though its owner is of a kind that Kueue can queue whole.";
            report
                .add(entry, problem, format_args!("Put the label {} on the owner instead.", Key::QueueName))
                .downgrade_to_warning();
        }
        Some("true") => {}
        Some(other) => {
            report.add(
                entry,
                format_args!("The {entry} is {}, but can only be \"true\".", quote(other)),
                "Leave this label to Kueue.",
            );
        }
        None if review.old.is_some_and(|old| old.metadata.labels.get(Key::Managed) == Some("true")) => {
            let problem = format_args!(
                "{} cannot drop the {entry}: Kueue would stop counting it against quota.",
                review.format_subject()
            );
            report.add(entry, problem, "Keep the label, or delete the Pod.");
        }
        None => {}
    }
}
