use crate::engine::constraints::{Violation, format_allowed_names, report_violation};
use crate::engine::finding::{Category, RuleDoc};
use crate::engine::review::Review;
use crate::engine::rule::{Report, Rule, Scope};
use crate::job::FieldPath;
use crate::job::keys::Key;
use crate::text::quote;

pub static RULE: Rule = Rule {
    doc: RuleDoc {
        name: "priority-class-not-allowed",
        category: Category::Invalid,
        summary: "A constraint does not allow the job's priority class",
        reason: "A job of a higher class can preempt others, so a constraint in the policy lists the \
            `allowedPriorityClasses` of the jobs that it matches. The class is the one that Kueue would use: the \
            label's, else the Pods' `priorityClassName`. That of a prebuilt Workload counts too. A job without a \
            class is allowed.",
        example: r#"# With allowedPriorityClasses: [low]
metadata:
  labels:
    kueue.x-k8s.io/priority-class: high"#,
        fix: "Use one of the classes that the message lists or none, or ask an administrator for an exemption.",
    },
    scope: Scope::Constrained,
    capability: None,
    is_enforced_by_kueue: false,
    check,
};

fn check(review: &Review, report: &mut Report) {
    for constraint in review.get_constraints().list_enforced() {
        let Some(allowed) = &constraint.allowed_priority_classes else { continue };
        let is_denied = |class: &str| !class.is_empty() && !allowed.iter().any(|name| name == class);
        if let Some((class, field)) = list_classes(review).into_iter().find(|(class, _)| is_denied(class)) {
            let actual = format_args!("{} has the priority class {}", review.format_subject(), quote(class));
            let requirement = format_allowed_names(allowed, "allows none");
            let fix = if allowed.is_empty() { "Remove it." } else { "Use an allowed class, or none." };
            report_violation(report, constraint, Violation::new(field, class), [&actual, &requirement, &fix]);
        }
    }
}

/// Each class that a Workload of the job could get, with its field.
fn list_classes<'a>(review: &Review<'a>) -> Vec<(&'a str, FieldPath)> {
    // Kueue's Pod controller reads the label of a serving workload's Pods.
    let templates = review.job.list_pod_sets().filter(|_| review.job_type.is_serving()).map(|set| set.metadata);
    let labels =
        [review.job.metadata_ref()].into_iter().chain(templates).map(|metadata| metadata.label(Key::PriorityClass));
    let mut classes: Vec<_> =
        labels.filter(|label| !label.text().is_empty()).map(|label| (label.text(), label.get_path())).collect();
    if review.queueing.get_priority_class_label().text().is_empty() {
        classes.extend(review.job.get_pod_priority_class());
    }
    let prebuilt = review.get_constraints().prebuilt;
    classes.extend(prebuilt.map(|(workload, entry)| (&*workload.priority_class, entry.get_path())));
    classes
}
