//! Why a queue is inactive. The reason is computed from the objects, because a status lags and names no root cause.

use std::fmt::Display;

use super::dependencies::{Dependency, DependencyKind, list_dependencies};
use super::typed_lookup::get_record;
use crate::engine::lookup::{Lookup, LookupResult};
use crate::engine::records::{AdmissionCheck, ClusterQueue, Record, StopPolicy};
use crate::engine::resource::{ObjectKey, ObjectRef};
use crate::job::keys::PROVISIONING_CONTROLLER;
use crate::text::{escape_line, format_suggestion, quote};

/// Only one reason is reported, and computing each suggestion compares the names of all ResourceFlavors.
const MAX_FLAVOR_REASONS: usize = 64;

#[derive(Debug, Clone, Default)]
pub struct InactiveReason {
    /// The root cause, as a clause.
    pub cause: String,
    /// The fix, as a sentence.
    pub fix: String,
    /// The objects whose absence is the cause. The cache may be stale, so callers confirm each.
    pub missing: Vec<ObjectKey>,
    /// Whether the reason applies only with the `TopologyAwareScheduling` feature gate.
    pub(super) requires_topology_gate: bool,
    /// The object in which the cause can be corrected. None if it is a `stopPolicy` or a cycle.
    pub(super) origin: Option<ObjectKey>,
}

impl InactiveReason {
    fn new(cause: String, fix: &str) -> InactiveReason {
        InactiveReason { cause, fix: fix.to_owned(), ..InactiveReason::default() }
    }

    /// Keeps an origin that is already set, which is nearer to the cause.
    fn with_origin(self, origin: Dependency) -> InactiveReason {
        InactiveReason { origin: self.origin.or_else(|| origin.to_key()), ..self }
    }

    /// `referrer` references `dependency`, which does not exist.
    pub(super) fn from_missing(lookup: &dyn Lookup, referrer: impl Display, dependency: Dependency) -> InactiveReason {
        let resource = dependency.kind.to_resource();
        let existing_names = resource.iter().flat_map(|resource| lookup.list(resource, "")).map(|(name, _)| name);
        let suggestion = format_suggestion(dependency.name, existing_names);
        InactiveReason {
            cause: format!("{referrer} uses {dependency}, which does not exist"),
            fix: if suggestion.is_empty() { "Create it." } else { suggestion.trim_start() }.to_owned(),
            missing: resource.iter().map(|resource| ObjectRef::new(resource, "", dependency.name).to_key()).collect(),
            requires_topology_gate: dependency.kind == DependencyKind::Topology,
            origin: None,
        }
    }

    pub(super) fn from_stop_policy(queue: impl Display, policy: StopPolicy) -> Option<InactiveReason> {
        if policy == StopPolicy::None {
            return None;
        }
        let cause = format!("{queue} is stopped (stopPolicy: {policy:?})");
        Some(InactiveReason::new(cause, "Have it resumed, or use another queue."))
    }
}

/// An existing AdmissionCheck of a ClusterQueue.
struct QueueCheck<'a> {
    dependency: Dependency<'a>,
    check: &'a AdmissionCheck,
    /// Empty if the check applies to all flavors.
    on_flavors: &'a [String],
}

/// Returns the reasons why the ClusterQueue `name` is inactive, in reporting order.
pub(super) fn list_inactive_reasons(
    lookup: &dyn Lookup,
    name: &str,
    queue: &ClusterQueue,
    is_in_cycle: bool,
) -> Vec<InactiveReason> {
    let root = DependencyKind::ClusterQueue.with_name(name);
    let mut reasons = Vec::from_iter(InactiveReason::from_stop_policy(root, queue.spec.stop_policy));
    let mut checks = Vec::new();
    for (name, on_flavors) in queue.list_admission_checks() {
        let dependency = DependencyKind::AdmissionCheck.with_name(name);
        match get_record(lookup, name) {
            LookupResult::Known(check) => checks.push(QueueCheck { dependency, check, on_flavors }),
            LookupResult::Absent => {
                reasons.push(InactiveReason::from_missing(lookup, root, dependency).with_origin(root))
            }
            LookupResult::Unknown => {}
        }
    }
    // A MultiKueue manager needs no Topology, and an unknown AdmissionCheck could be a MultiKueue check.
    let requires_topology = checks.len() == queue.list_admission_checks().count()
        && !checks.iter().any(|entry| entry.check.is_multikueue());
    let walk = DependencyWalk { lookup, requires_topology };
    let flavors = queue.list_flavors().map(|flavor| DependencyKind::ResourceFlavor.with_name(&flavor.name));
    reasons.extend(flavors.filter_map(|flavor| walk.find_reason(root, flavor)).take(MAX_FLAVOR_REASONS));
    reasons.extend(checks.iter().filter_map(|entry| walk.find_reason(root, entry.dependency)));

    if let Some((conflict, fix)) = find_multikueue_conflict(queue, &checks) {
        reasons.push(InactiveReason::new(format!("{root} {conflict}"), fix).with_origin(root));
    }
    reasons.extend(checks.iter().filter_map(|entry| find_unactivated_check(queue, entry)));
    if is_in_cycle {
        let cause = format!("{root} is in cohort {}, whose parents form a cycle", quote(&queue.spec.cohort_name));
        reasons.push(InactiveReason::new(cause, "Correct their parentName."));
    }
    reasons
}

/// A check that no controller has marked as active. A manifest has no status either, so that is reported only if the
/// parameters rule it out, or if Kueue has named the check in the ClusterQueue's status.
fn find_unactivated_check(
    queue: &ClusterQueue,
    QueueCheck { dependency, check, .. }: &QueueCheck,
) -> Option<InactiveReason> {
    if check.status.has_true_condition("Active") {
        return None;
    }
    let has_config = check.spec.parameters.as_ref().is_some_and(|config| config.kind == "ProvisioningRequestConfig");
    if check.spec.controller_name == PROVISIONING_CONTROLLER && !has_config {
        let cause = format!("{dependency} names no ProvisioningRequestConfig");
        return Some(InactiveReason::new(cause, "Set its spec.parameters.").with_origin(*dependency));
    }
    let (_, names) = queue.status.find_false_condition("Active")?.message.split_once("inactive AdmissionCheck(s): ")?;
    let mut names = names.split(' ').next()?.trim_end_matches('.').split(',');
    names.any(|name| name == dependency.name).then(|| {
        let fix = format!("Have its controller {} started.", quote(&check.spec.controller_name));
        InactiveReason::new(format!("{dependency} has not been marked as active"), &fix).with_origin(*dependency)
    })
}

/// Returns the cause and the fix if Kueue rejects this combination of AdmissionChecks.
fn find_multikueue_conflict(queue: &ClusterQueue, checks: &[QueueCheck]) -> Option<(&'static str, &'static str)> {
    let mut multikueue_checks = checks.iter().filter(|entry| entry.check.is_multikueue());
    let on_flavors = multikueue_checks.next()?.on_flavors;
    if multikueue_checks.next().is_some() {
        Some(("has more than one MultiKueue admission check", "Keep only one."))
    } else if checks.iter().any(|entry| entry.check.spec.controller_name == PROVISIONING_CONTROLLER) {
        Some(("combines MultiKueue with a provisioning admission check", "Keep only one of them."))
    } else if !on_flavors.is_empty() && queue.list_flavors().any(|flavor| !on_flavors.contains(&flavor.name)) {
        Some(("applies MultiKueue to only some flavors", "Remove its onFlavors."))
    } else {
        None
    }
}

/// For a check of one of Kueue's own controllers, the kind that its `parameters` must name, and the name that they do.
fn get_required_config(check: &AdmissionCheck) -> Option<(DependencyKind, Option<&str>)> {
    if check.is_multikueue() {
        Some((DependencyKind::MultiKueueConfig, check.get_multikueue_config()))
    } else if check.spec.controller_name == PROVISIONING_CONTROLLER {
        Some((DependencyKind::ProvisioningRequestConfig, check.get_provisioning_config()))
    } else {
        None
    }
}

/// A depth-first search of the dependency graph for a missing or inactive object.
struct DependencyWalk<'a> {
    lookup: &'a dyn Lookup,
    requires_topology: bool,
}

impl DependencyWalk<'_> {
    /// An object without a status is assumed to be active: manifests and new objects have none.
    fn find_reason(&self, referrer: Dependency, dependency: Dependency) -> Option<InactiveReason> {
        let record = match dependency.get_record(self.lookup) {
            LookupResult::Known(record) => record,
            LookupResult::Absent => {
                return Some(InactiveReason::from_missing(self.lookup, referrer, dependency).with_origin(referrer));
            }
            LookupResult::Unknown => return None,
        };
        match record {
            Record::ResourceFlavor(_) if self.requires_topology => self.find_dependency_reason(dependency, record),
            Record::AdmissionCheck(check) => {
                if let Some((kind, name)) = get_required_config(check) {
                    if name.is_none() {
                        let cause = format!("{dependency} names no {kind:?}");
                        return Some(InactiveReason::new(cause, "Set its spec.parameters.").with_origin(dependency));
                    }
                    if let Some(reason) = self.find_dependency_reason(dependency, record) {
                        return Some(reason);
                    }
                }
                let message = escape_line(&check.status.find_false_condition("Active")?.message, 80);
                let cause = format!("{dependency} is not active ({message})");
                Some(InactiveReason::new(cause, "Have its controller looked at.").with_origin(dependency))
            }
            Record::MultiKueueConfig(config) => {
                let mut reason = self.find_dependency_reason(dependency, record)?;
                if config.spec.clusters.len() > 1 {
                    reason.cause.push_str(", and no other usable cluster");
                }
                Some(reason)
            }
            Record::MultiKueueCluster(cluster) => {
                let message = escape_line(&cluster.status.find_false_condition("Active")?.message, 60);
                let cause = format!("{referrer} uses {dependency}, which is not active ({message})");
                Some(InactiveReason::new(cause, "Check its kubeconfig.").with_origin(referrer))
            }
            _ => None,
        }
    }

    /// Returns a reason only if every dependency of `record` has one: a MultiKueueConfig needs one usable cluster.
    fn find_dependency_reason(&self, referrer: Dependency, record: &Record) -> Option<InactiveReason> {
        let mut dependencies = list_dependencies(record).into_iter();
        let mut reason = self.find_reason(referrer, dependencies.next()?)?;
        for dependency in dependencies {
            reason.missing.extend(self.find_reason(referrer, dependency)?.missing);
        }
        Some(reason)
    }
}
