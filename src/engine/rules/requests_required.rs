use std::fmt::Display;

use crate::engine::constraints::{Violation, report_violation};
use crate::engine::finding::{Category, RuleDoc};
use crate::engine::records::{LimitRange, TypedRecord};
use crate::engine::resource::Resource;
use crate::engine::review::Review;
use crate::engine::rule::{Report, Rule, Scope};
use crate::engine::scheduling::build_resource_path;
use crate::job::pod::Container;
use crate::job::quantity::Quantity;
use crate::text::{escape, quote};

pub static RULE: Rule = Rule {
    doc: RuleDoc {
        name: "requests-required",
        category: Category::Invalid,
        summary: "A container lacks a request that a constraint requires",
        reason: "Kueue counts a missing request as zero, so such a container runs outside the quota. A constraint in the \
            policy lists the `requiredRequests` of every container and init container of the jobs that it matches. A \
            limit or a LimitRange's default counts as a request, and a request of zero does not.",
        example: r#"# With requiredRequests: [memory]
resources:
  requests:
    cpu: "1""#,
        fix: "Request the resource in each container, or have a LimitRange with a default created.",
    },
    scope: Scope::Constrained,
    capability: None,
    is_enforced_by_kueue: false,
    check,
};

/// The findings are compared with the old object's before they are truncated, so there is a higher bound here.
const MAX_FINDINGS: usize = 10_000;

fn check(review: &Review, report: &mut Report) {
    // While their watch is interrupted, a LimitRange may supply the request.
    let is_uncertain = review.reader.state.can_authorize() && !review.reader.state.is_complete(&Resource::LimitRange);
    for constraint in review.get_constraints().list_enforced() {
        for resource in &constraint.required_requests {
            let has_default = has_default_request(review, resource);
            for set in review.job.list_pod_sets() {
                for (list, containers) in set.spec.list_containers() {
                    let lacks_request = |(_, container): &(usize, &Container)| {
                        find_request(container, resource).map_or(!has_default, |amount| amount <= Quantity::ZERO)
                    };
                    let remaining_count = MAX_FINDINGS.saturating_sub(report.findings.len());
                    for (index, container) in containers.iter().enumerate().filter(lacks_request).take(remaining_count)
                    {
                        let (name, subject) = (quote(&container.name), review.format_subject());
                        let actual = format_args!("{subject} requests no {} for container {name}", escape(resource));
                        let field = build_resource_path(&set, Some((list, index)), "requests", resource);
                        let key = format!("{}/{list}/{}/{resource}", set.name, &*container.name);
                        let texts: [&dyn Display; 3] = [&actual, &"requires it", &"Add the request."];
                        let finding = report_violation(report, constraint, Violation::new(field, &key), texts);
                        if is_uncertain {
                            finding.downgrade_to_warning();
                        }
                    }
                }
            }
        }
    }
}

fn find_request(container: &Container, resource: &str) -> Option<Quantity> {
    let mut amounts = container.resources.requests.iter().chain(container.resources.limits.iter());
    amounts.find(|(name, _)| *name == resource).map(|(_, quantity)| quantity.amount)
}

/// The API server derives a default request from any of a LimitRange's amounts.
fn has_default_request(review: &Review, resource: &str) -> bool {
    let records = review.reader.state.list(&Resource::LimitRange, review.namespace.name);
    let limits = records.filter_map(|(_, record)| LimitRange::from_record(record)).flat_map(|range| &range.spec.limits);
    limits
        .filter(|limits| limits.r#type == "Container")
        .flat_map(|limits| [&limits.default_request, &limits.default, &limits.max, &limits.min])
        .any(|amounts| amounts.contains_key(resource))
}
