//! Whether a job's pod sets fit a ClusterQueue's flavors.
//!
//! One pass of Kueue's scheduler gives each pod set the first flavor that fits, but after a failure it tries again
//! from the next flavor. So a job is reported only if no assignment of flavors fits.

use super::eligibility::{AssignmentUnit, list_assignment_units};
use super::limits::LimitRanges;
use super::mismatch::ExcludedFlavor;
use super::requests::{PodCountBasis, PodSetRequests, find_explicit_request, get_pod_group_size, get_request_path};
use super::topology::QueueTopology;
use super::topology_flavor::{TopologyFlavorError, find_topology_flavor_error};
use crate::engine::context::Context;
use crate::engine::queues::ClusterQueueSummary;
use crate::engine::records::{ClusterQueue, ResourceGroup};
use crate::job::FieldPath;
use crate::job::keys::Key;
use crate::job::quantity::Quantity;

/// Maximum backtracking steps in flavor assignment. Above it, the job is assumed to fit.
const MAX_SEARCH_STEPS: usize = 4096;

pub enum FlavorAssignmentError<'a> {
    /// `is_default` if the request comes only from a LimitRange default.
    NotCovered {
        field: FieldPath,
        resource: &'a str,
        covered: Vec<&'a str>,
        is_default: bool,
    },
    /// `pod_set` is empty for a group. `flavors` starts with the one that the pod set was most likely meant for.
    NoFlavor {
        pod_set: &'a str,
        flavors: Vec<ExcludedFlavor<'a>>,
    },
    TopologyFlavor(TopologyFlavorError<'a>),
    /// `excluded_flavor` is a flavor with enough quota that the pod set could be changed to match.
    Exceeds {
        shortfall: QuotaShortfall<'a>,
        excluded_flavor: Option<ExcludedFlavor<'a>>,
    },
}

pub struct QuotaShortfall<'a> {
    pub field: FieldPath,
    pub resource: &'a str,
    pub needed: Quantity,
    pub available: Quantity,
    pub basis: PodCountBasis,
    /// The pod set that alone needs this much, if the job has several.
    pub pod_set: Option<&'a str>,
    /// The flavor that comes closest, if the queue has several.
    pub flavor: Option<&'a str>,
}

/// One unit's requests in a resource group, in the order of `coveredResources`, and its eligible flavors.
struct GroupRequest<'a, 'd> {
    unit: &'d AssignmentUnit<'a, 'd>,
    amounts: Vec<Quantity>,
    /// In ascending order.
    flavors: Vec<usize>,
}

/// `runtime_class_index` is a pod set for which the `nodeSelector` of its RuntimeClass counts, though Kueue ignores it.
pub fn assign_flavors<'a>(
    context: &Context<'a>,
    queue: &'a ClusterQueue,
    summary: &ClusterQueueSummary,
    pod_sets: &[PodSetRequests<'a>],
    runtime_class_index: Option<usize>,
) -> Option<FlavorAssignmentError<'a>> {
    let groups = &queue.spec.resource_groups;
    let covered = || groups.iter().flat_map(|group| &group.covered_resources).map(String::as_str);
    for pod_set_requests in pod_sets.iter().filter(|_| !context.config.ignores_undeclared_resources()) {
        let uncovered = pod_set_requests
            .total
            .iter()
            .find(|(name, amount)| **amount > Quantity::ZERO && !covered().any(|covered| covered == **name));
        if let Some((&resource, _)) = uncovered {
            return Some(FlavorAssignmentError::NotCovered {
                field: get_request_path(&pod_set_requests.set, resource),
                resource,
                covered: covered().collect(),
                is_default: find_explicit_request(&pod_set_requests.set, resource).is_none()
                    && LimitRanges::of_namespace(context)
                        .is_some_and(|ranges| ranges.default_requests.contains_key(resource)),
            });
        }
    }
    let topology = QueueTopology::new(context, queue, summary);
    let units = list_assignment_units(context, &topology, pod_sets, runtime_class_index);
    for group in groups.iter().filter(|group| !group.flavors.is_empty()) {
        let requests: Vec<_> = units.iter().filter_map(|unit| GroupRequest::new(unit, group)).collect();
        if let Some(request) = requests.iter().find(|request| request.flavors.is_empty()) {
            let (pod_set, flavors) =
                (request.unit.get_pod_set_name().unwrap_or_default(), request.list_excluded_flavors(group, summary));
            return Some(FlavorAssignmentError::NoFlavor { pod_set, flavors });
        }
        let shortfall = find_shortfall(group, summary, &requests, pod_sets.len() > 1)
            .or_else(|| find_pod_count_shortfall(context, group, summary, pod_sets.first()?));
        if let Some(shortfall) = shortfall {
            let excluded_flavor = find_excluded_flavor_with_quota(group, summary, &requests);
            return Some(FlavorAssignmentError::Exceeds { shortfall, excluded_flavor });
        }
    }
    find_topology_flavor_error(context, &topology, pod_sets).map(FlavorAssignmentError::TopologyFlavor)
}

impl<'a, 'd> GroupRequest<'a, 'd> {
    /// None if `unit` needs no flavor from `group`.
    fn new(unit: &'d AssignmentUnit<'a, 'd>, group: &ResourceGroup) -> Option<Self> {
        unit.uses_group(group).then(|| GroupRequest {
            unit,
            amounts: group.covered_resources.iter().map(|name| unit.sum_requests(name)).collect(),
            flavors: (0..group.flavors.len())
                .filter(|&index| unit.is_eligible(group, &group.flavors[index].name))
                .collect(),
        })
    }

    fn fits_flavor(&self, group: &ResourceGroup, summary: &ClusterQueueSummary, flavor: &str) -> bool {
        fits_quota(&self.amounts, &list_max_quotas(group, summary, flavor))
    }

    fn list_excluded_flavors(
        &self,
        group: &'a ResourceGroup,
        summary: &ClusterQueueSummary,
    ) -> Vec<ExcludedFlavor<'a>> {
        let describe_flavor = |name: &'a str| {
            ExcludedFlavor::new(name, self.unit.list_mismatches(group, name), self.fits_flavor(group, summary, name))
        };
        let mut flavors: Vec<_> = group.flavors.iter().filter_map(|flavor| describe_flavor(&flavor.name)).collect();
        flavors.sort_by_key(ExcludedFlavor::get_sort_key);
        flavors
    }
}

/// An excluded flavor with enough quota for a pod set that fits no eligible flavor.
fn find_excluded_flavor_with_quota<'a>(
    group: &'a ResourceGroup,
    summary: &ClusterQueueSummary,
    requests: &[GroupRequest<'a, '_>],
) -> Option<ExcludedFlavor<'a>> {
    requests
        .iter()
        .filter(|request| {
            !request.flavors.iter().any(|&index| request.fits_flavor(group, summary, &group.flavors[index].name))
        })
        .flat_map(|request| request.list_excluded_flavors(group, summary))
        .find(|flavor| flavor.has_quota && flavor.is_fixable())
}

fn list_max_quotas(group: &ResourceGroup, summary: &ClusterQueueSummary, flavor: &str) -> Vec<Quantity> {
    group.covered_resources.iter().map(|resource| summary.get_max_quota(flavor, resource)).collect()
}

/// Each role in a Pod group takes a flavor of its own, so only the `pods` of all flavors together bound its size.
fn find_pod_count_shortfall<'a>(
    context: &Context,
    group: &ResourceGroup,
    summary: &ClusterQueueSummary,
    pod_set_requests: &PodSetRequests,
) -> Option<QuotaShortfall<'a>> {
    let size = get_pod_group_size(context).filter(|_| group.covered_resources.iter().any(|name| name == "pods"))?;
    let available = group
        .flavors
        .iter()
        .fold(Quantity::ZERO, |sum, flavor| sum.saturating_add(summary.get_max_quota(&flavor.name, "pods")));
    let needed = Quantity::units(size);
    (needed > available).then(|| QuotaShortfall {
        field: pod_set_requests.set.metadata.annotation(Key::PodGroupTotalCount).get_path(),
        resource: "pods",
        needed,
        available,
        basis: PodCountBasis::Group(size),
        pod_set: None,
        flavor: None,
    })
}

/// The available quota, indexed by flavor and then by covered resource.
type AvailableQuota = Vec<Vec<Quantity>>;

fn fits_quota(amounts: &[Quantity], quota: &[Quantity]) -> bool {
    amounts.iter().zip(quota).all(|(amount, quota)| amount <= quota)
}

fn subtract_amounts(quota: &[Quantity], amounts: &[Quantity]) -> Vec<Quantity> {
    quota.iter().zip(amounts).map(|(quota, amount)| quota.saturating_sub(*amount)).collect()
}

fn can_assign(requests: &[GroupRequest], quota: &mut AvailableQuota, step_count: &mut usize) -> bool {
    let Some((request, rest)) = requests.split_first() else { return true };
    request.flavors.iter().any(|&flavor| {
        *step_count += 1;
        if *step_count > MAX_SEARCH_STEPS || !fits_quota(&request.amounts, &quota[flavor]) {
            return *step_count > MAX_SEARCH_STEPS;
        }
        let remaining = subtract_amounts(&quota[flavor], &request.amounts);
        let previous = std::mem::replace(&mut quota[flavor], remaining);
        let is_assigned = can_assign(rest, quota, step_count);
        quota[flavor] = previous;
        is_assigned
    })
}

fn find_shortfall<'a>(
    group: &'a ResourceGroup,
    summary: &ClusterQueueSummary,
    requests: &[GroupRequest<'a, '_>],
    has_multiple_pod_sets: bool,
) -> Option<QuotaShortfall<'a>> {
    let mut quota: AvailableQuota =
        group.flavors.iter().map(|flavor| list_max_quotas(group, summary, &flavor.name)).collect();
    if can_assign(requests, &mut quota, &mut 0) {
        return None;
    }
    let build_shortfall =
        |request: &GroupRequest<'a, '_>, i: usize, needed, available, pod_set, flavor: Option<usize>| QuotaShortfall {
            field: get_request_path(&request.unit.get_largest_member().set, &group.covered_resources[i]),
            resource: &group.covered_resources[i],
            needed,
            available,
            basis: request.unit.get_largest_member().basis,
            pod_set,
            flavor: flavor.filter(|_| group.flavors.len() > 1).map(|flavor| &*group.flavors[flavor].name),
        };
    // The simplest cause: the total of one resource exceeds the sum of its quota in all eligible flavors.
    let eligible: Vec<_> = (0..quota.len())
        .filter(|flavor| requests.iter().any(|request| request.flavors.binary_search(flavor).is_ok()))
        .collect();
    for i in (0..group.covered_resources.len()).filter(|_| requests.len() > 1) {
        let needed = requests.iter().fold(Quantity::ZERO, |sum, request| sum.saturating_add(request.amounts[i]));
        let available = eligible.iter().fold(Quantity::ZERO, |sum, &flavor| sum.saturating_add(quota[flavor][i]));
        if needed > available {
            let largest = requests.iter().max_by_key(|request| request.amounts[i])?;
            return Some(build_shortfall(
                largest,
                i,
                needed,
                available,
                None,
                eligible.first().copied().filter(|_| eligible.len() == 1),
            ));
        }
    }
    // Otherwise a pod set that is too large alone, or else the first that does not fit after the preceding ones.
    let too_large = requests
        .iter()
        .find(|request| request.flavors.iter().all(|&flavor| !fits_quota(&request.amounts, &quota[flavor])));
    let initial_quota = quota.clone();
    let unassigned = too_large.or_else(|| {
        requests.iter().find(|request| {
            let flavor = request.flavors.iter().find(|&&flavor| fits_quota(&request.amounts, &quota[flavor]));
            flavor.map(|&flavor| quota[flavor] = subtract_amounts(&quota[flavor], &request.amounts)).is_none()
        })
    })?;
    let get_quota_ratio = |flavor: usize, i: usize| quota[flavor][i].to_f64() / unassigned.amounts[i].to_f64();
    let find_scarcest_resource = |&flavor: &usize| {
        let insufficient = (0..unassigned.amounts.len()).filter(|&i| unassigned.amounts[i] > quota[flavor][i]);
        Some((flavor, insufficient.min_by(|&a, &b| get_quota_ratio(flavor, a).total_cmp(&get_quota_ratio(flavor, b)))?))
    };
    let (flavor, i) = unassigned
        .flavors
        .iter()
        .filter_map(find_scarcest_resource)
        .min_by(|a, b| get_quota_ratio(b.0, b.1).total_cmp(&get_quota_ratio(a.0, a.1)))?;
    let needed = unassigned.amounts[i].saturating_add(initial_quota[flavor][i].saturating_sub(quota[flavor][i]));
    let pod_set = unassigned.unit.get_pod_set_name().filter(|_| has_multiple_pod_sets && too_large.is_some());
    Some(build_shortfall(unassigned, i, needed, initial_quota[flavor][i], pod_set, Some(flavor)))
}
