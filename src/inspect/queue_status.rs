//! The Workload counts and quota usage in the status of a LocalQueue or a ClusterQueue.

use serde::Deserialize;

use crate::job::json::or_default;
use crate::job::quantity::Quantity;

#[derive(Deserialize)]
pub struct WithStatus<T: Default> {
    #[serde(default, deserialize_with = "or_default", bound = "T: Deserialize<'de>")]
    pub status: T,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct UsageStatus {
    pub pending_workloads: usize,
    pub reserving_workloads: usize,
    pub admitted_workloads: usize,
    #[serde(deserialize_with = "or_default")]
    pub flavors_reservation: FlavorTotals,
    #[serde(alias = "flavorUsage", deserialize_with = "or_default")]
    pub flavors_usage: FlavorTotals,
}

#[derive(Default, Deserialize)]
pub struct FlavorTotals(Vec<FlavorUsage>);

#[derive(Default, Deserialize)]
#[serde(default)]
struct FlavorUsage {
    name: String,
    #[serde(deserialize_with = "or_default")]
    resources: Vec<ResourceUsage>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ResourceUsage {
    name: String,
    total: Quantity,
}

impl FlavorTotals {
    /// Yields each flavor name and resource name, with its total.
    pub fn iter(&self) -> impl Iterator<Item = ((&str, &str), Quantity)> {
        self.0.iter().flat_map(|flavor| {
            flavor.resources.iter().map(|resource| ((&*flavor.name, &*resource.name), resource.total))
        })
    }

    pub fn get_total(&self, flavor: &str, resource: &str) -> Quantity {
        self.iter().find(|(key, _)| *key == (flavor, resource)).unwrap_or_default().1
    }
}
