//! A pod set with a topology request must get exactly one flavor with a Topology, across all resource groups.

use super::limits::LimitRanges;
use super::mismatch::format_alternatives;
use super::requests::{PodSetRequests, get_request_path};
use super::topology::{QueueTopology, TopologyRequest};
use crate::engine::context::Context;
use crate::engine::records::ResourceGroup;
use crate::job::FieldPath;
use crate::text::escape;

pub struct TopologyFlavorError<'a> {
    pub field: FieldPath,
    pub pod_set: &'a str,
    /// A predicate whose subject is the pod set. The ClusterQueue's name follows it.
    pub problem: String,
    pub fix: String,
}

pub fn find_topology_flavor_error<'a>(
    context: &Context<'a>,
    topology: &QueueTopology<'a, '_>,
    pod_sets: &[PodSetRequests<'a>],
) -> Option<TopologyFlavorError<'a>> {
    pod_sets.iter().filter(|pod_set| pod_set.count > 0).find_map(|pod_set| {
        let request = topology.get_request(&pod_set.set);
        if matches!(request, TopologyRequest::Unknown | TopologyRequest::Absent) {
            return None;
        }
        let mut groups = topology.list_required_groups(pod_set, &request);
        if let Some((first, second)) = groups.next().zip(groups.next()) {
            return build_two_flavors_error(pod_set, [first, second]);
        }
        let may_get_flavor = |pod_set| topology.may_assign_topology(pod_set) || !has_known_requests(context, pod_set);
        // A member of a group that requests nothing takes the group's flavor. A Pod's partner is not in this review.
        let may_share_flavor = || {
            let is_member =
                |other: &&PodSetRequests<'a>| topology.get_request(&other.set).get_group() == request.get_group();
            request.get_group().is_some()
                && (context.job_type.is_pod() || pod_sets.iter().filter(is_member).any(may_get_flavor))
        };
        (!may_get_flavor(pod_set) && !may_share_flavor()).then(|| build_no_flavor_error(topology, pod_set, &request))
    })
}

/// False if Kueue may count a resource that is missing from `pod_set`.
fn has_known_requests(context: &Context, pod_set: &PodSetRequests) -> bool {
    let spec = pod_set.set.spec;
    spec.resource_claims.is_null()
        && (spec.runtime_class_name.is_null() || pod_set.runtime_class.is_some())
        && pod_set.set.derivation.is_none()
        && !context.config.resources.has_device_class_mappings()
        && LimitRanges::of_namespace(context).is_some()
}

fn build_two_flavors_error<'a>(
    pod_set: &PodSetRequests<'a>,
    groups: [&ResourceGroup; 2],
) -> Option<TopologyFlavorError<'a>> {
    let [first, second] =
        groups.map(|group| group.covered_resources.iter().find(|name| pod_set.get_amount(name).is_some()));
    let (first, second) = (first?, second?);
    Some(TopologyFlavorError {
        field: get_request_path(&pod_set.set, second),
        pod_set: pod_set.set.name,
        problem: format!("needs {} and {} from two topology flavors of", escape(first), escape(second)),
        fix: "Use another queue, or have both resources moved into one resource group.".to_owned(),
    })
}

fn build_no_flavor_error<'a>(
    topology: &QueueTopology,
    pod_set: &PodSetRequests<'a>,
    request: &TopologyRequest,
) -> TopologyFlavorError<'a> {
    let resources = format_alternatives(topology.list_topology_resources());
    let (field, problem, fix) = match request {
        TopologyRequest::Explicit(request) if resources.is_empty() => (
            request.entry.get_path(),
            "has a topology request, but no flavor has a topologyName in",
            "Remove the topology annotations, or use another queue.".to_owned(),
        ),
        _ => (
            pod_set.set.get_spec_path("containers"),
            "needs a topology flavor, but requests no resource that has one in",
            format!("Request {resources}, or use another queue."),
        ),
    };
    TopologyFlavorError { field, pod_set: pod_set.set.name, problem: problem.to_owned(), fix }
}
