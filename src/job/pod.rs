//! The fields of a Pod's spec that determine its role hash, its resource requests and whether a Workload can hold it.

use serde::Deserialize;

use super::json::{Entries, List, Raw, Section, Text};
use super::keys::{ADMISSION_GATE, ELASTIC_GATE, TOPOLOGY_GATE};
use super::metadata::ObjectMetadata;
use super::quantity::{Quantity, RawQuantity};

pub type Amounts<'a> = Section<Entries<'a, RawQuantity<'a>>>;

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, bound = "'de: 'a")]
pub struct PodTemplate<'a> {
    pub metadata: Section<ObjectMetadata<'a>>,
    pub spec: Section<PodSpec<'a>>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
pub struct PodSpec<'a> {
    pub containers: List<Container<'a>>,
    pub init_containers: List<Container<'a>>,
    pub resources: Section<Resources<'a>>,
    pub overhead: Amounts<'a>,
    pub scheduling_gates: List<Gate<'a>>,
    pub node_name: Text<'a>,
    pub priority_class_name: Text<'a>,
    pub runtime_class_name: Raw<'a>,
    pub priority: Raw<'a>,
    pub affinity: Raw<'a>,
    pub node_selector: Raw<'a>,
    pub tolerations: Raw<'a>,
    pub resource_claims: Raw<'a>,
    pub topology_spread_constraints: Raw<'a>,
    pub volumes: Raw<'a>,
    pub host_aliases: Raw<'a>,
    pub image_pull_secrets: Raw<'a>,
    pub ephemeral_containers: Raw<'a>,
    /// Whether Kueue copies only some fields into the Workload, and the parser has cleared others that the Pods have.
    #[serde(skip)]
    pub is_partial: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a", expecting = "a container")]
pub struct Container<'a> {
    pub name: Text<'a>,
    pub resources: Section<Resources<'a>>,
    pub ports: Raw<'a>,
    pub restart_policy: Text<'a>,
    pub restart_policy_rules: Raw<'a>,
    pub volume_mounts: Raw<'a>,
    pub volume_devices: Raw<'a>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, bound = "'de: 'a")]
pub struct Resources<'a> {
    pub requests: Amounts<'a>,
    pub limits: Amounts<'a>,
    pub claims: Raw<'a>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, bound = "'de: 'a", expecting = "a scheduling gate")]
pub struct Gate<'a> {
    pub name: Text<'a>,
}

impl<'a> PodSpec<'a> {
    pub fn get_runtime_class_name(&self) -> Option<Text<'a>> {
        self.runtime_class_name.parse::<Text>().filter(|name| !name.is_empty())
    }

    pub fn has_gate(&self, name: &str) -> bool {
        self.scheduling_gates.iter().any(|gate| &*gate.name == name)
    }

    /// Kueue's scheduling gates that `old` has and this spec lacks.
    pub fn list_removed_gates(&self, old: &PodSpec) -> impl Iterator<Item = &'static str> {
        [ADMISSION_GATE, TOPOLOGY_GATE, ELASTIC_GATE]
            .into_iter()
            .filter(|name| old.has_gate(name) && !self.has_gate(name))
    }

    pub fn is_resized(&self, old: &PodSpec<'a>) -> bool {
        fn list_resources<'s, 'a>(spec: &'s PodSpec<'a>) -> impl Iterator<Item = &'s Section<Resources<'a>>> {
            let containers = spec.init_containers.iter().chain(spec.containers.iter());
            containers.map(|container| &container.resources).chain([&spec.resources])
        }
        !list_resources(self).eq(list_resources(old))
    }

    /// Init containers, then the others, each with its field name.
    pub fn list_containers(&self) -> [(&'static str, &[Container<'a>]); 2] {
        [("initContainers", &self.init_containers), ("containers", &self.containers)]
    }
}

impl Container<'_> {
    /// A container that an operator adds to a Pod.
    pub fn new(name: &'static str, requests: &[(&'static str, Quantity)], limits: &[(&'static str, Quantity)]) -> Self {
        let mut container = Container { name: Text(name.into()), ..Container::default() };
        let Resources { requests: own_requests, limits: own_limits, .. } = &mut *container.resources;
        requests.iter().for_each(|&(name, amount)| set_amount(own_requests, Text(name.into()), amount));
        limits.iter().for_each(|&(name, amount)| set_amount(own_limits, Text(name.into()), amount));
        container
    }
}

pub fn set_amount<'a>(amounts: &mut Amounts<'a>, name: Text<'a>, amount: Quantity) {
    amounts.0.retain(|(existing, _)| *existing != name);
    amounts.0.push((name, RawQuantity { amount, raw: Raw::default() }));
}
