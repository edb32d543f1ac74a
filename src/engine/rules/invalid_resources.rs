use crate::engine::finding::{Category, Cause, RuleDoc};
use crate::engine::messages::format_template_fix;
use crate::engine::review::Review;
use crate::engine::rule::{Report, Rule, Scope};
use crate::engine::scheduling::{Bound, LimitViolation};
use crate::job::quantity::Quantity;
use crate::text::{escape, quote};

pub static RULE: Rule = Rule {
    doc: RuleDoc {
        name: "invalid-resources",
        category: Category::Inadmissible,
        summary: "A request is above its limit, or outside the namespace's LimitRanges",
        reason: "Kueue applies the namespace's LimitRange defaults, and then never admits a job with a request above its \
        limit, or with a request or limit outside a LimitRange's bounds. It also keeps the resource name `pods` \
        for itself.",
        example: r#"resources:
  requests:
    cpu: "4"
  limits:
    cpu: "2""#,
        fix: "Bring the request and the limit within the bound that the message names.",
    },
    scope: Scope::Queued,
    capability: None,
    is_enforced_by_kueue: false,
    check,
};

fn check(review: &Review, report: &mut Report) {
    for LimitViolation { field, container, resource, amount, is_limit, bound } in
        &review.get_inadmissibility().limit_violations
    {
        let subject = container.map_or_else(|| "Each Pod".to_owned(), |name| format!("Container {}", quote(name)));
        let verb = if *is_limit { "has a limit of" } else { "requests" };
        let (violation, fix) = match bound {
            Bound::Limit { limit, defaulted: false } => {
                (format!("above its limit of {}", limit.format_for(resource)), "Lower the request or raise the limit.")
            }
            Bound::Limit { limit, defaulted: true } => (
                format!("above the namespace's default limit of {}", limit.format_for(resource)),
                "Set a limit of its own.",
            ),
            Bound::Max(max, range) => (
                format!("above the maximum of {} in LimitRange {}", max.format_for(resource), quote(range)),
                "Lower it.",
            ),
            Bound::Min(min, range) => (
                format!("below the minimum of {} in LimitRange {}", min.format_for(resource), quote(range)),
                "Raise it.",
            ),
            Bound::Reserved => ("a name that Kueue keeps for itself".to_owned(), "Remove that resource."),
        };
        let excess = match bound {
            Bound::Limit { limit: max, .. } | Bound::Max(max, _) => amount.saturating_sub(*max),
            Bound::Min(min, _) => min.saturating_sub(*amount),
            Bound::Reserved => Quantity::ZERO,
        };
        let problem = format_args!(
            "{subject} {verb} {} {}, {violation}, so {} will not start.",
            amount.format_for(resource),
            escape(resource),
            review.format_object()
        );
        report.add_at(field.clone(), problem, format_template_fix(review, fix)).set_cause(Cause::Excess(excess));
    }
}
