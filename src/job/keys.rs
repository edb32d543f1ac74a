//! The one table of Kueue's label and annotation keys.

use std::fmt;

pub const PREFIX: &str = "kueue.x-k8s.io/";
/// Annotations under this prefix are passed to ProvisioningRequests, whatever their names.
pub const PROVISIONING_PREFIX: &str = "provreq.kueue.x-k8s.io/";

pub const ADMISSION_GATE: &str = "kueue.x-k8s.io/admission";
pub const TOPOLOGY_GATE: &str = "kueue.x-k8s.io/topology";
pub const ELASTIC_GATE: &str = "kueue.x-k8s.io/elastic-job";
pub const FINALIZER: &str = "kueue.x-k8s.io/managed";
pub const MULTIKUEUE_CONTROLLER: &str = "kueue.x-k8s.io/multikueue";
pub const PROVISIONING_CONTROLLER: &str = "kueue.x-k8s.io/provisioning-request";

/// One of an object's two string maps.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Map {
    Label,
    Annotation,
}

impl Map {
    pub const BOTH: [Map; 2] = [Map::Label, Map::Annotation];

    pub fn field(self) -> &'static str {
        match self {
            Map::Label => "labels",
            Map::Annotation => "annotations",
        }
    }
}

impl fmt::Display for Map {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.field().trim_end_matches('s'))
    }
}

/// Where Kueue reads a key.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum KeyScope {
    /// Any top-level object, a bare Pod included.
    Job,
    BatchJob,
    /// A Pod or a Pod template.
    Pod,
    Workload,
    ClusterQueue,
    /// Kueue sets it, so its location is never reported.
    Kueue,
}

macro_rules! keys {
    (@map Either) => { None };
    (@map $map:ident) => { Some(Map::$map) };
    ($($key:ident $name:literal $map:ident $scope:ident;)*) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Key { $($key),* }

        impl Key {
            pub const ALL: &[Key] = &[$(Key::$key),*];

            /// The key whose name after the prefix is `name`.
            pub fn from_name(name: &str) -> Option<Key> {
                match name { $($name => Some(Key::$key),)* _ => None }
            }

            pub fn name(self) -> &'static str {
                match self { $(Key::$key => $name),* }
            }

            /// The name with its prefix.
            pub fn as_str(self) -> &'static str {
                match self { $(Key::$key => concat!("kueue.x-k8s.io/", $name)),* }
            }

            /// The map that Kueue reads it from; None if it reads both.
            pub fn map(self) -> Option<Map> {
                match self { $(Key::$key => keys!(@map $map)),* }
            }

            pub fn scope(self) -> KeyScope {
                match self { $(Key::$key => KeyScope::$scope),* }
            }
        }
    };
}

keys! {
    QueueName "queue-name" Label Job;
    PriorityClass "priority-class" Label Job;
    MaxExecTime "max-exec-time-seconds" Label Job;
    PrebuiltWorkload "prebuilt-workload-name" Either Job;
    AdmissionGatedBy "admission-gated-by" Annotation Job;
    ElasticJob "elastic-job" Annotation Job;
    ElasticScaleUpStrategy "elastic-job-scale-up-strategy" Annotation Job;
    WaitForPodsReady "wait-for-pods-ready" Annotation Job;

    MinParallelism "job-min-parallelism" Annotation BatchJob;
    CompletionsEqualParallelism "job-completions-equal-parallelism" Annotation BatchJob;
    ParentWorkload "parent-workload" Annotation BatchJob;

    RequiredTopology "podset-required-topology" Annotation Pod;
    PreferredTopology "podset-preferred-topology" Annotation Pod;
    UnconstrainedTopology "podset-unconstrained-topology" Annotation Pod;
    SliceTopology "podset-slice-required-topology" Annotation Pod;
    SliceSize "podset-slice-size" Annotation Pod;
    SliceConstraints "podset-slice-required-topology-constraints" Annotation Pod;
    PodSetGroup "podset-group-name" Annotation Pod;
    TopologySpreading "podset-topology-spreading" Annotation Pod;
    RetriableInGroup "retriable-in-group" Annotation Pod;
    SafeToDelete "safe-to-forcefully-delete" Annotation Pod;
    PodGroupName "pod-group-name" Either Pod;
    PodGroupTotalCount "pod-group-total-count" Annotation Pod;
    PodGroupMaxNotReadyCount "pod-group-max-not-ready-count" Annotation Pod;
    PodGroupFastAdmission "pod-group-fast-admission" Annotation Pod;
    PodGroupServing "pod-group-serving" Annotation Pod;
    PodIndexLabel "pod-group-pod-index-label" Annotation Pod;
    PodIndex "pod-group-pod-index" Label Pod;
    RoleHash "role-hash" Annotation Pod;

    Managed "managed" Label Kueue;
    PodSet "podset" Label Kueue;
    LocalQueueName "local-queue-name" Label Kueue;
    ClusterQueueName "cluster-queue-name" Label Kueue;
    WorkerWorkloadPod "multikueue-worker-workload-pod" Label Kueue;
    SuspendingParent "pod-suspending-parent" Annotation Kueue;
    Workload "workload" Annotation Kueue;
    WorkloadSliceName "workload-slice-name" Annotation Kueue;
    PodIndexOffset "pod-index-offset" Annotation Kueue;
    MultiKueueOrigin "multikueue-origin" Label Kueue;
    MultiKueueOriginUid "multikueue-origin-uid" Annotation Kueue;
    Stopping "stopping" Annotation Kueue;
    RayReplicaSizes "raycluster-podset-replica-sizes" Annotation Kueue;
    RayGeneration "raycluster-generation" Annotation Kueue;

    JobUid "job-uid" Label Workload;
    ConcurrentAdmissionParent "concurrent-admission-parent" Label Workload;
    JobOwnerGvk "job-owner-gvk" Annotation Workload;
    JobOwnerName "job-owner-name" Annotation Workload;
    ComponentIndex "component-workload-index" Annotation Workload;
    IsGroupWorkload "is-group-workload" Annotation Workload;
    PriorityBoost "priority-boost" Annotation Workload;
    SliceReplacementFor "workload-slice-replacement-for" Annotation Workload;
    AllowedFlavors "workload-allowed-resource-flavors" Annotation Workload;

    PreemptionConfigName "preemption-config-name" Annotation ClusterQueue;
}

impl Key {
    pub fn parse(key: &str) -> Option<Key> {
        Key::from_name(key.strip_prefix(PREFIX)?)
    }

    pub fn is_new_in_0_20(self) -> bool {
        use Key::*;
        matches!(
            self,
            ElasticScaleUpStrategy
                | WaitForPodsReady
                | TopologySpreading
                | PodGroupMaxNotReadyCount
                | PreemptionConfigName
        )
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.as_str())
    }
}
