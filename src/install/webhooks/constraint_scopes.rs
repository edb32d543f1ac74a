//! The requests that a denying constraint could match, which must fail during an outage. Every approximation here
//! matches more requests, never fewer.

use std::collections::{BTreeMap, BTreeSet};

use super::conditions::{KindConditions, is_exempt, matches_labels};
use super::namespace_partition::unite_selectors;
use crate::job::Role;
use crate::job::selector::Selector;
use crate::settings::{Constraint, Settings, Severity};

/// Each scope becomes at least one webhook.
const MAX_SCOPE_COUNT: usize = 8;

/// What several constraints have in common, apart from their namespaces.
#[derive(Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct ConstraintScope {
    /// None for every kind.
    pub kinds: Option<BTreeSet<String>>,
    /// Whether it includes jobs without a Kueue key. Those with a key match other webhooks that fail closed.
    pub includes_unqueued: bool,
    /// CEL expressions, all of which must hold.
    pub conditions: Vec<String>,
}

fn list_denying_constraints(settings: &Settings) -> impl Iterator<Item = &Constraint> {
    settings.policy.constraints.iter().filter(|constraint| constraint.get_severity() == Severity::Deny)
}

/// Each scope with its namespaces.
pub fn list_constraint_scopes(settings: &Settings) -> Vec<(ConstraintScope, Vec<Selector>)> {
    let mut scopes = BTreeMap::<_, Vec<_>>::new();
    for constraint in list_denying_constraints(settings) {
        scopes.entry(build_scope(settings, constraint)).or_default().push(&constraint.r#match.namespace_selector);
    }
    if scopes.len() > MAX_SCOPE_COUNT {
        for (scope, selectors) in std::mem::take(&mut scopes) {
            let widened = ConstraintScope { includes_unqueued: scope.includes_unqueued, ..ConstraintScope::default() };
            scopes.entry(widened).or_default().extend(selectors);
        }
    }
    let managed = &settings.kueue.managed_namespaces;
    scopes.into_iter().map(|(scope, selectors)| (scope, unite_selectors(managed, selectors))).collect()
}

/// The namespaces in which a request to the `scale` or `resize` subresource could violate a constraint.
pub fn list_size_limited_namespaces(settings: &Settings) -> Vec<Selector> {
    let constraints = list_denying_constraints(settings).filter(|constraint| constraint.limits_unqueued_requests());
    let selectors = constraints.map(|constraint| &constraint.r#match.namespace_selector);
    unite_selectors(&settings.kueue.managed_namespaces, selectors.collect())
}

fn build_scope(settings: &Settings, constraint: &Constraint) -> ConstraintScope {
    let (kinds, matched) = (KindConditions(&settings.kueue), &constraint.r#match);
    let mut conditions = Vec::new();
    if !constraint.exempt.users.is_empty() || !constraint.exempt.groups.is_empty() {
        conditions.push(format!("!{}", is_exempt(&constraint.exempt.users, &constraint.exempt.groups)));
    }
    if !matched.object_selector.0.is_empty() {
        let has_only_own_labels = kinds.is_kind(|job| matches!(job.role, Role::Job) && !job.is_serving());
        conditions.push(format!("(!{has_only_own_labels} || {})", matches_labels(&matched.object_selector)));
    }
    // A standard resource, or the output of a transformation, need not be in the object.
    let is_always_declared = |name: &String| {
        name.contains('/')
            && settings.kueue.resources.transformations.iter().all(|rule| !rule.outputs.contains_key(name))
    };
    if let Some(resources) = matched.requests.as_ref().filter(|names| names.iter().all(is_always_declared)) {
        conditions.push(kinds.may_request_any(resources));
    }
    let includes_unqueued = constraint.applies_to_unqueued_jobs();
    if includes_unqueued && !constraint.limits_unqueued_requests() {
        conditions
            .push(kinds.may_have_other_pod_class(constraint.allowed_priority_classes.as_deref().unwrap_or_default()));
    }
    ConstraintScope { kinds: matched.kinds.clone().map(BTreeSet::from_iter), includes_unqueued, conditions }
}
