//! Runs the rules on one review.

use super::finding::{Category, Finding};
use super::lookup::LookupRequirement::Optional;
use super::old_violations::keep_new_violations;
use super::review::{Review, with_review};
use super::rule::{MAX_FINDINGS_PER_RULE, Rule, Scope};
use super::rules::{QUEUE_CONSTRAINT_RULE, RULES, find_rule};
use crate::job::{Capability, Role};
use crate::settings::{Feature, Severity, Support};

pub fn validate(review: &Review) -> Vec<Finding> {
    // The rules that warn by default share their lookups, so none may be dropped if the policy makes one of them deny.
    let warns_by_default = |name: &str| {
        find_rule(name).is_some_and(|rule| rule.is_about_jobs() && rule.doc.get_default_severity() == Severity::Warn)
    };
    if review.policy.may_deny(review.namespace.policy, warns_by_default) {
        review.reader.require_all_lookups();
    }
    let mut findings = run_rules(review, |rule| rule.scope != Scope::Stored && !is_skipped_on_update(review, rule));
    if review.job.is_skipped && review.queueing.needs_queue() {
        // Its keys have no effect, so only the rules about changes apply.
        let format_errors =
            with_review(&review.to_creation(), |created| run_rules(created, |rule| rule.is_enforced_by_kueue));
        findings.retain(|finding| {
            !format_errors
                .iter()
                .any(|error| (error.rule.name, &error.message) == (finding.rule.name, &finding.message))
        });
    }
    if findings.is_empty() {
        return findings;
    }
    // An update is judged only by what it makes wrong; otherwise an old violation could block a finalizer's removal.
    review.with_previous_version(|previous| {
        let is_relevant = |rule: &Rule| {
            let is_inadmissible = |category| category == Category::Inadmissible;
            findings.iter().any(|finding| {
                finding.rule.name == rule.doc.name
                    || (is_inadmissible(finding.rule.category) && is_inadmissible(rule.doc.category))
            })
        };
        let old_findings = run_rules(previous, is_relevant);
        keep_new_violations(review, previous, &mut findings, &old_findings);
    });
    // Only now, so that the limit neither makes an old violation look new nor hides a new one behind old ones.
    truncate_findings(findings)
}

/// The findings about an object that exists. None for a child, whose top-level job is reported.
pub fn audit(review: &Review) -> Option<Vec<Finding>> {
    if review.is_child() {
        return None;
    }
    // Kueue and the scheduler have changed a running job, and it has evidently started.
    let is_running = !review.job.is_suspended && !review.is_wrapped();
    let is_selected = |rule: &Rule| {
        !is_running || rule.scope == Scope::Constrained || rule.doc.category == Category::Misconfiguration
    };
    Some(truncate_findings(run_rules(review, is_selected)))
}

fn truncate_findings(mut findings: Vec<Finding>) -> Vec<Finding> {
    let (mut rule_name, mut count) = ("", 0);
    findings.retain(|finding| {
        (rule_name, count) = (finding.rule.name, if rule_name == finding.rule.name { count + 1 } else { 1 });
        count <= MAX_FINDINGS_PER_RULE
    });
    findings
}

/// For some kinds, Kueue validates an update only if the job is queued.
fn is_skipped_on_update(review: &Review, rule: &Rule) -> bool {
    let Some(old) =
        review.old.filter(|_| rule.is_enforced_by_kueue && review.job_type.has(Capability::QueuedUpdatesOnly))
    else {
        return false;
    };
    let must_keep_queue = review.config.has(Feature::ValidateRayAndSparkUpdates) || review.namespace.requires_queue();
    !review.queueing.needs_queue() && !(old.metadata.queue().is_some() && must_keep_queue)
}

/// Whatever severities the policy sets.
pub fn is_inadmissible(review: &Review) -> bool {
    let mut rules =
        RULES.iter().filter(|rule| rule.scope == Scope::Queued && rule.doc.category == Category::Inadmissible);
    review.namespace.is_managed()
        && has_own_workload(review)
        && rules.any(|rule| !rule.run(review, Severity::Warn).is_empty())
}

fn has_own_workload(review: &Review) -> bool {
    (review.queueing.waits_for_quota() || review.queueing.is_self_queued_pod())
        && !review.queueing.has_external_workload()
}

fn run_rules(review: &Review, is_selected: impl Fn(&Rule) -> bool) -> Vec<Finding> {
    let is_managed_namespace = review.namespace.is_managed();
    let is_enabled = is_managed_namespace && review.job_type.is_enabled();
    let is_suspended_by_parent = review.ownership.is_suspended_by_parent();
    let is_delegated = is_suspended_by_parent && review.job_type.is_serving();
    let has_keys = || review.job.list_metadata(usize::MAX).any(|metadata| metadata.has_keys());
    let is_top_level = is_enabled
        && (review.config.manage_all || review.queueing.awaits_defaults() || has_keys())
        && review.ownership.is_top_level(Optional);
    // A Pod is admitted only once, so one that runs has started for good.
    let has_started = review.is_pod_update() && !review.is_suspended();
    let is_queued = (is_top_level || (is_enabled && review.queueing.is_self_queued_pod()))
        && !has_started
        && has_own_workload(review);
    let is_constrained = review.get_constraints().list_enforced().next().is_some();
    let is_owner_link = matches!(review.request.job_type.role, Role::OwnerLink(_));
    let is_in_scope = |scope| match scope {
        Scope::Constrained => is_constrained,
        Scope::Parsing => false,
        _ if is_owner_link => false,
        Scope::Enabled => is_enabled && !is_delegated,
        Scope::Handled => is_enabled && !is_delegated && review.job_type.is_handled(),
        Scope::TopLevel => is_top_level && (review.job_type.support == Support::Enabled || is_suspended_by_parent),
        Scope::Queued => is_queued,
        Scope::Stored => is_enabled && !review.is_wrapped(),
        Scope::QueueObject => false,
        Scope::All => true,
    };

    let mut findings = Vec::new();
    for &rule in RULES.iter().chain(&[&QUEUE_CONSTRAINT_RULE]) {
        if !is_in_scope(rule.scope) || !is_selected(rule) {
            continue;
        }
        let severity = review.namespace.get_severity(rule.doc.name).unwrap_or(rule.doc.get_default_severity());
        // Nothing is denied outside the managed namespaces, whatever the policy.
        let severity = if is_managed_namespace { severity } else { severity.min(Severity::Warn) };
        if severity != Severity::Ignore || rule.scope == Scope::Constrained {
            let new_findings = rule.run(review, severity);
            // Most rules find nothing, and the test is cheaper than the call.
            if !new_findings.is_empty() {
                findings.extend(new_findings);
            }
        }
    }
    findings
}
