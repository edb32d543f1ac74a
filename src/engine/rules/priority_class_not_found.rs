use crate::engine::finding::{Category, Cause, RuleDoc};
use crate::engine::lookup::LookupRequirement::Optional;
use crate::engine::messages::{format_priority_class_fix, format_template_fix};
use crate::engine::resource::Resource;
use crate::engine::review::Review;
use crate::engine::rule::{Report, Rule, Scope};
use crate::engine::scheduling::is_built_in_priority_class;
use crate::text::quote;

pub static RULE: Rule = Rule {
    doc: RuleDoc {
        name: "priority-class-not-found",
        category: Category::Inadmissible,
        summary: "The job's priority class does not exist",
        reason: "Kueue takes a job's priority from the WorkloadPriorityClass that its label names, or else from the first \
        `priorityClassName` of its Pods. If that class does not exist, it creates no Workload for the job.",
        example: "metadata:
  labels:
    kueue.x-k8s.io/priority-class: hihg",
        fix: "Correct the name, or create the class.",
    },
    scope: Scope::Queued,
    capability: None,
    is_enforced_by_kueue: false,
    check,
};

fn check(review: &Review, report: &mut Report) {
    let label = review.queueing.get_priority_class_label();
    // `priority-class-change` validates the class of a running job, but not that of its template.
    if review.old.is_some() && !review.is_suspended() && *label.parent.path == review.job.path {
        return;
    }
    let pod_class = review.job.get_pod_priority_class().filter(|_| label.text().is_empty());
    let is_pod_class = pod_class.is_some();
    let (resource, (name, field)) = match pod_class {
        Some(class) => (Resource::PriorityClass, class),
        None => (Resource::WorkloadPriorityClass, (label.text(), label.get_path())),
    };
    let is_built_in = is_pod_class && is_built_in_priority_class(name);
    if !name.is_empty() && !is_built_in && review.reader.is_absent(&resource, name, Optional) {
        let problem = format_args!(
            "{} {} does not exist, so {} will not start.",
            resource.kind(),
            quote(name),
            review.format_object()
        );
        let fix = format_priority_class_fix(review, &resource, name);
        report
            .add_at(field, problem, if is_pod_class { format_template_fix(review, &fix) } else { fix })
            .set_cause(Cause::from_value(name));
    }
}
