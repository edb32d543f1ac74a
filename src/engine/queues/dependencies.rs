//! The graph of objects that a queue depends on.
//!
//! ```text
//! ClusterQueue ─┬─► ResourceFlavor ─► Topology
//!               └─► AdmissionCheck ─┬► MultiKueueConfig ─► MultiKueueCluster ─► Secret
//!                                  └► ProvisioningRequestConfig
//! ```

use std::fmt;

use crate::engine::lookup::{Lookup, LookupResult};
use crate::engine::records::Record;
use crate::engine::resource::{ObjectKey, ObjectRef, Resource};
use crate::text::quote;

/// Each variant has the name of its Kubernetes kind, which messages print with `Debug`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DependencyKind {
    ClusterQueue,
    ResourceFlavor,
    Topology,
    AdmissionCheck,
    MultiKueueConfig,
    MultiKueueCluster,
    ProvisioningRequestConfig,
    Secret,
}

impl DependencyKind {
    /// Returns None for Secrets, which are never read.
    pub(super) fn to_resource(self) -> Option<Resource> {
        match self {
            DependencyKind::ClusterQueue => Some(Resource::ClusterQueue),
            DependencyKind::ResourceFlavor => Some(Resource::ResourceFlavor),
            DependencyKind::Topology => Some(Resource::Topology),
            DependencyKind::AdmissionCheck => Some(Resource::AdmissionCheck),
            DependencyKind::MultiKueueConfig => Some(Resource::MultiKueueConfig),
            DependencyKind::MultiKueueCluster => Some(Resource::MultiKueueCluster),
            DependencyKind::ProvisioningRequestConfig => Some(Resource::ProvisioningRequestConfig),
            DependencyKind::Secret => None,
        }
    }

    pub fn with_name(self, name: &str) -> Dependency<'_> {
        Dependency { kind: self, name }
    }
}

/// A reference to an object in the graph. The object need not exist.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Dependency<'a> {
    pub kind: DependencyKind,
    pub name: &'a str,
}

impl Dependency<'_> {
    pub(super) fn get_record(self, lookup: &dyn Lookup) -> LookupResult<&Record> {
        match self.kind.to_resource() {
            Some(resource) => lookup.get(ObjectRef::new(&resource, "", self.name)),
            None => LookupResult::Unknown,
        }
    }

    pub(super) fn to_key(self) -> Option<ObjectKey> {
        Some(ObjectRef::new(&self.kind.to_resource()?, "", self.name).to_key())
    }

    /// Whether `target` is this object, or one of its direct or transitive dependencies.
    pub fn reaches(self, lookup: &dyn Lookup, target: Dependency) -> bool {
        if self == target {
            return true;
        }
        let dependencies = self.get_record(lookup).known().map_or_default(list_dependencies);
        dependencies.into_iter().any(|dependency| dependency.reaches(lookup, target))
    }
}

impl fmt::Display for Dependency<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:?} {}", self.kind, quote(self.name))
    }
}

/// Returns the objects that `record` references directly: the edges of the graph.
pub(super) fn list_dependencies(record: &Record) -> Vec<Dependency<'_>> {
    use DependencyKind::*;
    match record {
        Record::ClusterQueue(queue) => {
            let flavors = queue.list_flavors().map(|flavor| ResourceFlavor.with_name(&flavor.name));
            flavors.chain(queue.list_admission_checks().map(|(name, _)| AdmissionCheck.with_name(name))).collect()
        }
        Record::ResourceFlavor(flavor) => {
            flavor.spec.topology_name.iter().map(|name| Topology.with_name(name)).collect()
        }
        Record::AdmissionCheck(check) => {
            let provisioning = check.get_provisioning_config().map(|name| ProvisioningRequestConfig.with_name(name));
            Vec::from_iter(check.get_multikueue_config().map(|name| MultiKueueConfig.with_name(name)).or(provisioning))
        }
        Record::MultiKueueConfig(config) => {
            config.spec.clusters.iter().map(|name| MultiKueueCluster.with_name(name)).collect()
        }
        Record::MultiKueueCluster(cluster) => {
            Vec::from_iter(cluster.get_secret_name().map(|name| Secret.with_name(name)))
        }
        _ => Vec::new(),
    }
}
