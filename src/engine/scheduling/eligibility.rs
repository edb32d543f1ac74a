//! Which flavors a pod set may get, whatever their quota.

use super::mismatch::Mismatch;
use super::nodes::Placement;
use super::requests::PodSetRequests;
use super::topology::{QueueTopology, TopologyRequest};
use crate::engine::context::Context;
use crate::engine::lookup::LookupRequirement::Optional;
use crate::engine::records::{FlavorSpec, ResourceFlavor, ResourceGroup};
use crate::job::quantity::Quantity;

/// A pod set, or the pod sets with one `podset-group-name`, which get their flavors together.
pub struct AssignmentUnit<'a, 'd> {
    context: &'d Context<'a>,
    topology: &'d QueueTopology<'a, 'd>,
    first: Member<'a, 'd>,
    others: Vec<Member<'a, 'd>>,
}

struct Member<'a, 'd> {
    placement: Placement<'a, 'd>,
    topology_request: TopologyRequest<'a>,
}

pub fn list_assignment_units<'a, 'd>(
    context: &'d Context<'a>,
    topology: &'d QueueTopology<'a, 'd>,
    pod_sets: &'d [PodSetRequests<'a>],
    runtime_class_index: Option<usize>,
) -> Vec<AssignmentUnit<'a, 'd>> {
    let mut units: Vec<AssignmentUnit> = Vec::with_capacity(pod_sets.len());
    for (index, pod_set) in pod_sets.iter().enumerate().filter(|(_, pod_set)| pod_set.count != 0) {
        let placement = Placement::new(pod_set, runtime_class_index == Some(index));
        let member = Member { placement, topology_request: topology.get_request(&pod_set.set) };
        let group = member.topology_request.get_group();
        match units.iter_mut().find(|unit| group.is_some() && unit.first.topology_request.get_group() == group) {
            Some(unit) => unit.others.push(member),
            None => units.push(AssignmentUnit { context, topology, first: member, others: Vec::new() }),
        }
    }
    units
}

impl<'a, 'd> AssignmentUnit<'a, 'd> {
    fn list_members(&self) -> impl Iterator<Item = &Member<'a, 'd>> {
        [&self.first].into_iter().chain(&self.others)
    }

    /// The member with the most Pods, at which findings are reported.
    pub fn get_largest_member(&self) -> &'d PodSetRequests<'a> {
        let largest = self.list_members().max_by_key(|member| member.placement.requests.count);
        largest.unwrap_or(&self.first).placement.requests
    }

    /// None for a group.
    pub fn get_pod_set_name(&self) -> Option<&'a str> {
        self.others.is_empty().then_some(self.first.placement.requests.set.name)
    }

    pub fn uses_group(&self, group: &ResourceGroup) -> bool {
        self.list_members().any(|member| member.placement.requests.uses_group(group))
    }

    pub fn sum_requests(&self, resource: &str) -> Quantity {
        let amounts = self.list_members().filter_map(|member| member.placement.requests.get_amount(resource));
        amounts.fold(Quantity::ZERO, Quantity::saturating_add)
    }

    /// An unknown flavor is assumed to be eligible.
    pub fn is_eligible(&self, group: &ResourceGroup, flavor: &str) -> bool {
        let Some(flavor) = self.get_flavor(flavor) else { return true };
        self.list_members().all(|Member { placement, topology_request }| {
            self.topology.find_conflict(placement.requests, topology_request, group, flavor).is_none()
                && placement.matches_flavor(flavor)
        })
    }

    /// Empty exactly if the flavor is eligible.
    pub fn list_mismatches(&self, group: &ResourceGroup, flavor: &str) -> Vec<Mismatch> {
        let Some(flavor) = self.get_flavor(flavor) else { return Vec::new() };
        let mut mismatches = Vec::new();
        for Member { placement, topology_request } in self.list_members() {
            let conflict = self.topology.find_conflict(placement.requests, topology_request, group, flavor);
            mismatches.extend(conflict.map(|conflict| self.topology.describe_conflict(placement.requests, conflict)));
            mismatches.extend(placement.list_mismatches(flavor));
        }
        mismatches
    }

    fn get_flavor(&self, name: &str) -> Option<&'a FlavorSpec> {
        Some(&self.context.reader.get::<ResourceFlavor>(name, Optional).known()?.spec)
    }
}
