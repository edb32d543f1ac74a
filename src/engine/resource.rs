//! The kinds of cluster objects that the engine reads, and references to single objects.

use std::sync::Arc;

use crate::job::names::split_api_version;
use crate::settings::JobType;

pub const KUEUE_GROUP: &str = "kueue.x-k8s.io";
const TRAINER_GROUP: &str = "trainer.kubeflow.org";

/// A kind of object that the engine can look up.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Resource {
    Namespace,
    LimitRange,
    PriorityClass,
    RuntimeClass,
    WorkloadPriorityClass,
    Topology,
    ResourceFlavor,
    MultiKueueCluster,
    MultiKueueConfig,
    ProvisioningRequestConfig,
    AdmissionCheck,
    Cohort,
    ClusterQueue,
    LocalQueue,
    ClusterTrainingRuntime,
    TrainingRuntime,
    Workload,
    Owner(Arc<JobType>),
    /// A job's whole JSON, for a request to a subresource that carries only part of it.
    Manifest(Arc<JobType>),
    /// A SubjectAccessReview: it exists if it is allowed. An empty namespace or name means every one.
    Access(Arc<AccessRequest>),
}

/// A permission of a requester.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct AccessRequest {
    /// The AdmissionReview's `userInfo`, in JSON.
    pub user_info: String,
    pub verb: &'static str,
    pub api_version: String,
    pub kind: String,
    /// None if only discovery knows it.
    pub plural: Option<&'static str>,
    pub subresource: Option<&'static str>,
}

impl Resource {
    /// The kinds that a job may take its Pod templates from.
    pub const POD_SET_SOURCES: [Resource; 2] = [Resource::ClusterTrainingRuntime, Resource::TrainingRuntime];

    /// The resources that an administrator configures: all but Workloads and owners, which are created per job.
    pub const ADMINISTERED: [Resource; 16] = {
        use Resource::*;
        [
            Namespace,
            LimitRange,
            PriorityClass,
            RuntimeClass,
            WorkloadPriorityClass,
            Topology,
            ResourceFlavor,
            MultiKueueCluster,
            MultiKueueConfig,
            ProvisioningRequestConfig,
            AdmissionCheck,
            Cohort,
            ClusterQueue,
            LocalQueue,
            ClusterTrainingRuntime,
            TrainingRuntime,
        ]
    };

    /// The kinds of Kueue that `serve` warns about.
    pub const REVIEWED: [Resource; 6] = {
        use Resource::*;
        [ClusterQueue, LocalQueue, Cohort, ResourceFlavor, AdmissionCheck, MultiKueueConfig]
    };

    /// Its API group, kind and plural. The plural of an external framework is not known.
    pub fn get_api_names(&self) -> (&str, &str, Option<&str>) {
        let (group, kind, plural) = match self {
            Resource::Namespace => ("", "Namespace", "namespaces"),
            Resource::LimitRange => ("", "LimitRange", "limitranges"),
            Resource::PriorityClass => ("scheduling.k8s.io", "PriorityClass", "priorityclasses"),
            Resource::RuntimeClass => ("node.k8s.io", "RuntimeClass", "runtimeclasses"),
            Resource::WorkloadPriorityClass => (KUEUE_GROUP, "WorkloadPriorityClass", "workloadpriorityclasses"),
            Resource::Topology => (KUEUE_GROUP, "Topology", "topologies"),
            Resource::ResourceFlavor => (KUEUE_GROUP, "ResourceFlavor", "resourceflavors"),
            Resource::MultiKueueCluster => (KUEUE_GROUP, "MultiKueueCluster", "multikueueclusters"),
            Resource::MultiKueueConfig => (KUEUE_GROUP, "MultiKueueConfig", "multikueueconfigs"),
            Resource::ProvisioningRequestConfig => {
                (KUEUE_GROUP, "ProvisioningRequestConfig", "provisioningrequestconfigs")
            }
            Resource::AdmissionCheck => (KUEUE_GROUP, "AdmissionCheck", "admissionchecks"),
            Resource::Cohort => (KUEUE_GROUP, "Cohort", "cohorts"),
            Resource::ClusterQueue => (KUEUE_GROUP, "ClusterQueue", "clusterqueues"),
            Resource::LocalQueue => (KUEUE_GROUP, "LocalQueue", "localqueues"),
            Resource::ClusterTrainingRuntime => (TRAINER_GROUP, "ClusterTrainingRuntime", "clustertrainingruntimes"),
            Resource::TrainingRuntime => (TRAINER_GROUP, "TrainingRuntime", "trainingruntimes"),
            Resource::Workload => (KUEUE_GROUP, "Workload", "workloads"),
            Resource::Access(_) => ("authorization.k8s.io", "SubjectAccessReview", "subjectaccessreviews"),
            Resource::Owner(owner) | Resource::Manifest(owner) => {
                return (split_api_version(&owner.api_version).0, &owner.kind, owner.plural);
            }
        };
        (group, kind, Some(plural))
    }

    pub fn kind(&self) -> &str {
        self.get_api_names().1
    }

    /// The API versions that it can be read in, in order of preference.
    pub fn list_versions(&self) -> Vec<&str> {
        match self {
            Resource::Owner(owner) | Resource::Manifest(owner) => {
                vec![split_api_version(&owner.api_version).1]
            }
            _ if self.get_api_names().0 == KUEUE_GROUP => vec!["v1beta2", "v1beta1", "v1alpha1"],
            Resource::ClusterTrainingRuntime | Resource::TrainingRuntime => vec!["v1alpha1"],
            _ => vec!["v1"],
        }
    }

    pub fn is_namespaced(&self) -> bool {
        use Resource::*;
        matches!(self, LimitRange | LocalQueue | TrainingRuntime | Workload | Owner(_) | Manifest(_) | Access(_))
    }
}

/// One object. The namespace is empty for a cluster-scoped one, and only owners have a uid.
#[derive(Debug, Clone, Copy)]
pub struct ObjectRef<'a> {
    pub resource: &'a Resource,
    pub namespace: &'a str,
    pub name: &'a str,
    pub uid: &'a str,
}

/// The owned form of [`ObjectRef`].
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct ObjectKey {
    pub resource: Resource,
    pub namespace: String,
    pub name: String,
    pub uid: String,
}

impl<'a> ObjectRef<'a> {
    pub fn new(resource: &'a Resource, namespace: &'a str, name: &'a str) -> Self {
        ObjectRef { resource, namespace: if resource.is_namespaced() { namespace } else { "" }, name, uid: "" }
    }

    pub fn to_key(self) -> ObjectKey {
        let ObjectRef { resource, namespace, name, uid } = self;
        ObjectKey { resource: resource.clone(), namespace: namespace.into(), name: name.into(), uid: uid.into() }
    }
}

impl ObjectKey {
    pub fn as_ref(&self) -> ObjectRef<'_> {
        ObjectRef { resource: &self.resource, namespace: &self.namespace, name: &self.name, uid: &self.uid }
    }
}
