//! The maximum quota that a ClusterQueue can use, including borrowing, when its cohort tree is otherwise idle.

use foldhash::HashMap;

use super::typed_lookup::list_records;
use crate::engine::lookup::Lookup;
use crate::engine::records::{ClusterQueue, Cohort, Quota, ResourceGroup};
use crate::engine::resource::Resource;
use crate::job::quantity::Quantity;

/// A flavor name and a resource name.
type FlavorResource<'a> = (&'a str, &'a str);

/// The quota of a ClusterQueue or cohort for one [`FlavorResource`].
#[derive(Clone, Copy, Default)]
struct NodeQuota {
    /// The nominal quota plus the quota that the children lend.
    total: Quantity,
    borrowing_limit: Option<Quantity>,
    lending_limit: Option<Quantity>,
}

impl NodeQuota {
    fn new((_, resource): FlavorResource, quota: &Quota) -> NodeQuota {
        let round_up = |amount: Quantity| amount.round_up_for(resource);
        let (borrowing_limit, lending_limit) = (quota.borrowing_limit.map(round_up), quota.lending_limit.map(round_up));
        NodeQuota { total: round_up(quota.nominal_quota), borrowing_limit, lending_limit }
    }

    fn get_lendable(self) -> Quantity {
        self.total.min(self.lending_limit.unwrap_or(Quantity::MAX))
    }

    /// `parent_max` is the maximum quota of the parent cohort.
    fn get_max_quota(self, parent_max: Quantity) -> Quantity {
        let borrowing_max = self.borrowing_limit.map_or(Quantity::MAX, |limit| self.total.saturating_add(limit));
        self.total.saturating_sub(self.get_lendable()).saturating_add(parent_max).min(borrowing_max)
    }
}

fn list_quotas(groups: &[ResourceGroup]) -> impl Iterator<Item = (FlavorResource<'_>, NodeQuota)> {
    let flavors = groups.iter().flat_map(|group| &group.flavors);
    let quotas = flavors.flat_map(|flavor| flavor.resources.iter().map(|quota| ((&*flavor.name, &*quota.name), quota)));
    quotas.map(|(key, quota)| (key, NodeQuota::new(key, quota)))
}

#[derive(Default)]
struct CohortNode<'a> {
    parent: Option<&'a str>,
    quotas: HashMap<FlavorResource<'a>, NodeQuota>,
    /// Whether the chain of parents never reaches a root.
    is_in_cycle: bool,
}

pub struct CohortTree<'a> {
    cohorts: HashMap<&'a str, CohortNode<'a>>,
    is_complete: bool,
}

impl<'a> CohortTree<'a> {
    pub fn new(lookup: &'a dyn Lookup) -> Self {
        let build_node = |cohort: &'a Cohort| CohortNode {
            parent: Some(&*cohort.spec.parent_name).filter(|name| !name.is_empty()),
            quotas: list_quotas(&cohort.spec.resource_groups).collect(),
            is_in_cycle: true,
        };
        let mut tree = CohortTree {
            cohorts: list_records::<Cohort>(lookup).map(|(name, cohort)| (name, build_node(cohort))).collect(),
            is_complete: lookup.is_complete(&Resource::Cohort) && lookup.is_complete(&Resource::ClusterQueue),
        };
        let parents_first = tree.traverse_from_roots();
        for (_, queue) in list_records::<ClusterQueue>(lookup).filter(|(_, queue)| !queue.spec.cohort_name.is_empty()) {
            tree.add_lendable_quotas(&queue.spec.cohort_name, list_quotas(&queue.spec.resource_groups));
        }
        for name in parents_first.into_iter().rev() {
            if let Some(CohortNode { parent: Some(parent), quotas, .. }) = tree.cohorts.get(name) {
                tree.add_lendable_quotas(parent, quotas.clone());
            }
        }
        tree
    }

    /// Returns the cohorts that are reachable from a root, parents first, and clears their `is_in_cycle`.
    fn traverse_from_roots(&mut self) -> Vec<&'a str> {
        let mut children: HashMap<Option<&str>, Vec<&str>> = HashMap::default();
        for (&name, node) in &self.cohorts {
            children.entry(node.parent.filter(|parent| self.cohorts.contains_key(parent))).or_default().push(name);
        }
        let (mut visited, mut pending) = (Vec::new(), children.remove(&None).unwrap_or_default());
        while let Some(name) = pending.pop() {
            self.cohorts.entry(name).and_modify(|node| node.is_in_cycle = false);
            pending.extend(children.remove(&Some(name)).unwrap_or_default());
            visited.push(name);
        }
        visited
    }

    fn add_lendable_quotas(
        &mut self,
        cohort: &'a str,
        quotas: impl IntoIterator<Item = (FlavorResource<'a>, NodeQuota)>,
    ) {
        // A cohort without a Cohort object is a root without nominal quota.
        let node = self.cohorts.entry(cohort).or_default();
        for (key, quota) in quotas {
            let total = &mut node.quotas.entry(key).or_default().total;
            *total = total.saturating_add(quota.get_lendable());
        }
    }

    /// Returns the path from `cohort` to its root, or an empty path if the parents form a cycle.
    fn get_path_to_root(&self, cohort: &str) -> Vec<&CohortNode<'a>> {
        let first = self.cohorts.get(cohort).filter(|node| !node.is_in_cycle);
        std::iter::successors(first, |node| self.cohorts.get(node.parent?)).collect()
    }

    pub fn is_in_cycle(&self, queue: &ClusterQueue) -> bool {
        self.cohorts.get(&*queue.spec.cohort_name).is_some_and(|node| node.is_in_cycle)
    }

    /// Returns the maximum quota by flavor name and resource name.
    pub fn compute_max_quotas(&self, queue: &'a ClusterQueue) -> HashMap<String, HashMap<String, Quantity>> {
        let path = self.get_path_to_root(&queue.spec.cohort_name);
        let mut max_quotas: HashMap<String, HashMap<_, _>> = HashMap::default();
        for (key, queue_quota) in list_quotas(&queue.spec.resource_groups) {
            let ancestor_quotas = path.iter().rev().map(|node| node.quotas.get(&key).copied().unwrap_or_default());
            let mut from_root = ancestor_quotas.chain([queue_quota]);
            let root = from_root.next().unwrap_or(queue_quota).total;
            let root = if path.is_empty() || self.is_complete { root } else { Quantity::MAX };
            let max_quota = from_root.fold(root, |parent_max, quota| quota.get_max_quota(parent_max));
            max_quotas.entry(key.0.to_owned()).or_default().entry(key.1.to_owned()).or_insert(max_quota);
        }
        max_quotas
    }
}
