//! Compares the findings of an update with those of the old object.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use super::finding::{Cause, Finding};
use super::review::Review;
use super::scheduling::{get_pod_requests, list_increases};
use crate::job::quantity::Quantity;
use crate::settings::Severity;

/// Drops the violations that the old object had too, and makes warnings of those that the update reduces.
pub fn keep_new_violations(review: &Review, previous: &Review, findings: &mut Vec<Finding>, old: &[Finding]) {
    let unchanged: HashSet<_> = old.iter().map(|finding| (finding.rule.name, &finding.field, &finding.cause)).collect();
    findings.retain(|finding| !unchanged.contains(&(finding.rule.name, &finding.field, &finding.cause)));

    let mut old_excesses = HashMap::default();
    let mut old_amounts = HashMap::default();
    let mut old_cluster_queue = None;
    for finding in old {
        match &finding.cause {
            Cause::Excess(excess) => _ = old_excesses.insert((finding.rule.name, &finding.field), *excess),
            Cause::FlavorAssignmentError(cluster_queue, _) => old_cluster_queue = Some(cluster_queue),
            Cause::Constraint(key, amount) => _ = old_amounts.insert((finding.rule.name, key.as_str()), *amount),
            _ => {}
        }
    }
    // Compares a finding of a constraint with the old object's.
    let compare_amounts = |finding: &Finding| match &finding.cause {
        Cause::Constraint(key, amount) => Some(amount.cmp(old_amounts.get(&(finding.rule.name, key.as_str()))?)),
        _ => None,
    };
    findings.retain(|finding| compare_amounts(finding) != Some(Ordering::Equal));
    for finding in findings {
        let is_reduced = match &finding.cause {
            Cause::Excess(excess) => {
                old_excesses.get(&(finding.rule.name, &finding.field)).is_some_and(|old| excess < old)
            }
            // Only the first misfit is reported, so fixing one may reveal another that was there already.
            Cause::FlavorAssignmentError(cluster_queue, _) => {
                old_cluster_queue == Some(cluster_queue)
                    && previous.queueing.get_valid_queue() == review.queueing.get_valid_queue()
                    && !requests_more(review, previous)
            }
            _ => compare_amounts(finding) == Some(Ordering::Less),
        };
        if is_reduced {
            finding.severity = Severity::Warn;
        }
    }
}

fn requests_more(review: &Review, previous: &Review) -> bool {
    !list_increases(sum_requests(review), &sum_requests(previous)).is_empty()
}

fn sum_requests<'a>(review: &Review<'a>) -> BTreeMap<&'a str, Quantity> {
    let mut totals = BTreeMap::<_, Quantity>::new();
    for set in review.job.list_pod_sets() {
        for (name, amount) in get_pod_requests(review, set).into_iter().chain([("pods", Quantity::units(1))]) {
            let total = totals.entry(name).or_default();
            *total = total.saturating_add(amount.saturating_mul(Quantity::units(set.count())));
        }
    }
    totals
}
