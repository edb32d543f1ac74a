use crate::engine::constraints::{Violation, report_violation};
use crate::engine::finding::{Category, RuleDoc};
use crate::engine::review::Review;
use crate::engine::rule::{Report, Rule, Scope};
use crate::engine::scheduling::get_request_path;
use crate::job::keys::Key;
use crate::job::quantity::Quantity;
use crate::job::{FieldPath, PodSet};
use crate::text::escape;

pub static RULE: Rule = Rule {
    doc: RuleDoc {
        name: "resource-limit",
        category: Category::Invalid,
        summary: "A job requests more than a constraint allows",
        reason: "A constraint in the policy sets `maxResources` for each Workload of the jobs that it matches: the total \
            over all pod sets, counted as Kueue does. `pods` is the number of Pods. A Pod's group counts whole. A \
            job that is above the maximum may shrink, but not grow.",
        example: r#"# With maxResources: {cpu: 8}
spec:
  parallelism: 9   # of 1 cpu each"#,
        fix: "Request less or fewer Pods, or ask an administrator for an exemption.",
    },
    scope: Scope::Constrained,
    capability: None,
    is_enforced_by_kueue: false,
    check,
};

fn check(review: &Review, report: &mut Report) {
    let constraints = review.get_constraints();
    for constraint in constraints.list_enforced() {
        for (resource, &max) in &constraint.max_resources {
            let amounts = constraints
                .get_totals(review)
                .iter()
                .filter_map(|(set, totals)| Some((set, *totals.get(&**resource)?)));
            let total = amounts.clone().fold(Quantity::ZERO, |sum, (_, amount)| sum.saturating_add(amount));
            let Some((largest_set, _)) = amounts.max_by_key(|(_, amount)| *amount).filter(|_| total > max) else {
                continue;
            };
            let actual = format_args!(
                "{} requests {} {} in total",
                review.format_subject(),
                total.format_for(resource),
                escape(resource)
            );
            let requirement = format_args!("allows at most {}", max.format_for(resource));
            let fix = if resource == "pods" { "Use fewer Pods." } else { "Request less, or use fewer Pods." };
            let violation =
                Violation { field: get_field(review, largest_set, resource), subject: resource, amount: total };
            report_violation(report, constraint, violation, [&actual, &requirement, &fix]);
        }
    }
}

fn get_field(review: &Review, set: &PodSet, resource: &str) -> FieldPath {
    match resource {
        "pods" if review.job_type.is_pod() => set.metadata.annotation(Key::PodGroupTotalCount).get_path(),
        "pods" if review.job.parallelism.is_some() => review.job.path.field("spec").field("parallelism"),
        "pods" => review.job_type.scale_path.cloned().unwrap_or_else(|| review.job_type.get_pod_sets_path()),
        _ => get_request_path(set, resource),
    }
}
