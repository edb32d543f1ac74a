//! Cluster objects, trimmed to what the rules read. Each reads every API version from Kueue 0.6 to 0.19.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::resource::{KUEUE_GROUP, ObjectRef, Resource};
use crate::job::descriptor::KubernetesObject;
use crate::job::json::{Raw, or_default};
use crate::job::json_reader::{ParseError, parse_json};
use crate::job::keys::{Key, MULTIKUEUE_CONTROLLER};
use crate::job::metadata::{ObjectMetadata, OwnerReference};
use crate::job::quantity::Quantity;
use crate::job::selector::Selector;

pub type Amounts = BTreeMap<String, Quantity>;

/// A record type that is looked up by name.
pub trait TypedRecord {
    const RESOURCE: &'static Resource;
    fn from_record(record: &Record) -> Option<&Self>;
}

macro_rules! records {
    ($($kind:ident),*) => {
        #[derive(Debug, Clone, PartialEq)]
        pub enum Record {
            $($kind(Box<$kind>),)*
            Owner(Box<Owner>),
            Manifest(Box<str>),
            /// The JSON of the `spec` of an object that holds Pod templates.
            Spec(Box<str>),
            /// An object of which only the name matters.
            Exists,
            /// The object exists but cannot be decoded, so no rule reports on its content.
            Unreadable,
        }

        $(impl TypedRecord for $kind {
            const RESOURCE: &'static Resource = &Resource::$kind;
            fn from_record(record: &Record) -> Option<&Self> {
                if let Record::$kind(inner) = record { Some(inner) } else { None }
            }
        })*

        impl Record {
            pub fn decode(resource: &Resource, json: &str) -> Result<Record, ParseError> {
                Ok(match resource {
                    $(Resource::$kind => Record::$kind(parse_json(json)?),)*
                    Resource::Owner(_) => Record::Owner(parse_json(json)?),
                    Resource::ClusterTrainingRuntime | Resource::TrainingRuntime => {
                        Record::Spec(parse_json::<KubernetesObject<Raw>>(json)?.spec.json().into())
                    }
                    Resource::Manifest(_) => Record::Manifest(json.into()),
Resource::WorkloadPriorityClass | Resource::ProvisioningRequestConfig | Resource::Access(_) => Record::Exists,
                })
            }
        }
    };
}

records!(
    Namespace,
    LimitRange,
    PriorityClass,
    RuntimeClass,
    Topology,
    ResourceFlavor,
    MultiKueueCluster,
    MultiKueueConfig,
    AdmissionCheck,
    Cohort,
    ClusterQueue,
    LocalQueue,
    Workload
);

impl Record {
    /// Whether this record has the uid of `object`, and is not another object of the same name.
    pub fn matches_uid(&self, object: ObjectRef) -> bool {
        !matches!(self, Record::Owner(owner) if &*owner.uid != object.uid)
    }
}

/// Declares a struct whose fields are camel-cased and may be missing or null.
macro_rules! define_struct {
    ($(#[$outer:meta])* $name:ident { $($(#[$inner:meta])* $vis:vis $field:ident: $type:ty),* $(,)? }) => {
        $(#[$outer])*
        #[derive(Debug, Clone, Default, PartialEq, Deserialize)]
        #[serde(default, rename_all = "camelCase", expecting = "a map")]
        pub struct $name { $($(#[$inner])* #[serde(deserialize_with = "or_default")] $vis $field: $type,)* }
    };
}

define_struct!(Namespace { metadata: NamespaceMetadata });
define_struct!(NamespaceMetadata { labels: BTreeMap<String, Option<String>>, annotations: NamespaceAnnotations, });
define_struct!(NamespaceAnnotations {
    #[serde(rename = "scheduler.alpha.kubernetes.io/defaultTolerations")]
    default_tolerations: String,
});

impl Namespace {
    /// Whether the PodTolerationRestriction admission plugin is configured to add tolerations to its Pods.
    pub fn has_default_tolerations(&self) -> bool {
        !matches!(self.metadata.annotations.default_tolerations.trim(), "" | "[]")
    }

    pub fn list_labels(&self) -> impl Iterator<Item = (&str, &str)> {
        self.metadata.labels.iter().map(|(key, value)| (&**key, value.as_deref().unwrap_or_default()))
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self.metadata.labels.get(key).map(|value| value.as_deref().unwrap_or_default())
    }
}

define_struct!(LimitRange { pub spec: LimitRangeSpec, });
define_struct!(LimitRangeSpec { pub limits: Vec<Limits>, });
define_struct!(Limits {
    pub r#type: String,
    pub min: Amounts,
    pub max: Amounts,
    pub default: Amounts,
    pub default_request: Amounts,
    pub max_limit_request_ratio: Amounts,
});

define_struct!(PriorityClass { pub value: i64, pub global_default: bool, });

define_struct!(RuntimeClass { pub overhead: Overhead, pub scheduling: Scheduling, });
define_struct!(Overhead { pub pod_fixed: Amounts, });
define_struct!(Scheduling { pub node_selector: BTreeMap<String, String>, pub tolerations: Vec<Toleration>, });

impl Scheduling {
    /// An entry of `nodeSelector` whose key has another value in `labels`.
    pub fn find_conflict(&self, labels: &BTreeMap<String, String>) -> Option<(&str, &str)> {
        let mut entries = self.node_selector.iter().map(|(key, value)| (&**key, &**value));
        entries.find(|(key, value)| labels.get(*key).is_some_and(|actual| actual != value))
    }
}

define_struct!(Topology { spec: TopologySpec });
define_struct!(TopologySpec { levels: Vec<TopologyLevel>, });
define_struct!(TopologyLevel { node_label: String });

impl Topology {
    /// From the highest level to the lowest.
    pub fn list_levels(&self) -> impl Iterator<Item = &str> + Clone {
        self.spec.levels.iter().map(|level| &*level.node_label)
    }

    pub fn get_level_index(&self, name: &str) -> Option<usize> {
        self.list_levels().position(|level| level == name)
    }
}

define_struct!(ResourceFlavor { pub spec: FlavorSpec, });
define_struct!(FlavorSpec {
    pub node_labels: BTreeMap<String, String>,
    pub node_taints: Vec<Taint>,
    pub tolerations: Vec<Toleration>,
    pub topology_name: Option<String>,
});
define_struct!(Taint { pub key: String, pub value: String, pub effect: String, });
define_struct!(Toleration { pub key: String, pub operator: String, pub value: String, pub effect: String, });

define_struct!(Status { conditions: Vec<Condition>, });
define_struct!(Condition { r#type: String, status: String, pub message: String, });

impl Status {
    pub fn has_true_condition(&self, condition: &str) -> bool {
        self.conditions.iter().any(|found| found.r#type == condition && found.status == "True")
    }

    /// The condition of this type, if it is known to be false.
    pub fn find_false_condition(&self, condition: &str) -> Option<&Condition> {
        self.conditions.iter().find(|found| found.r#type == condition && found.status == "False")
    }
}

define_struct!(MultiKueueCluster { spec: MultiKueueClusterSpec, pub status: Status, });
define_struct!(MultiKueueClusterSpec { kube_config: Option<KubeConfig>, cluster_source: ClusterSource, });
define_struct!(ClusterSource { kube_config: Option<KubeConfig>, });
define_struct!(KubeConfig { location: String, location_type: String });

impl MultiKueueCluster {
    /// The name of the Secret that holds its kubeconfig.
    pub fn get_secret_name(&self) -> Option<&str> {
        let config = self.spec.cluster_source.kube_config.as_ref().or(self.spec.kube_config.as_ref())?;
        matches!(&*config.location_type, "" | "Secret").then_some(&config.location)
    }
}

define_struct!(MultiKueueConfig { pub spec: MultiKueueConfigSpec, });
define_struct!(MultiKueueConfigSpec { pub clusters: Vec<String>, });

define_struct!(AdmissionCheck { pub spec: CheckSpec, pub status: Status, });
define_struct!(CheckSpec { pub controller_name: String, pub parameters: Option<Parameters>, });
define_struct!(Parameters { api_group: Option<String>, pub kind: String, pub name: String, });

impl AdmissionCheck {
    pub fn is_multikueue(&self) -> bool {
        self.spec.controller_name == MULTIKUEUE_CONTROLLER
    }

    pub fn get_multikueue_config(&self) -> Option<&str> {
        self.get_parameters_name("MultiKueueConfig")
    }

    pub fn get_provisioning_config(&self) -> Option<&str> {
        self.get_parameters_name("ProvisioningRequestConfig")
    }

    fn get_parameters_name(&self, kind: &str) -> Option<&str> {
        let parameters = self.spec.parameters.as_ref().filter(|parameters| parameters.kind == kind)?;
        parameters.api_group.as_ref().is_none_or(|group| group == KUEUE_GROUP).then_some(&parameters.name)
    }
}

define_struct!(Cohort { pub spec: CohortSpec, });
define_struct!(CohortSpec {
    #[serde(alias = "parent")]
    pub parent_name: String,
    pub resource_groups: Vec<ResourceGroup>,
});

define_struct!(ClusterQueue { pub spec: ClusterQueueSpec, pub status: Status, });
define_struct!(ClusterQueueSpec {
    #[serde(alias = "cohort")]
    pub cohort_name: String,
    pub resource_groups: Vec<ResourceGroup>,
    /// Unset selects no namespace.
    pub namespace_selector: Option<Selector>,
    pub stop_policy: StopPolicy,
    pub admission_checks: Vec<String>,
    admission_checks_strategy: CheckStrategy,
});
define_struct!(CheckStrategy { admission_checks: Vec<CheckRule>, });
define_struct!(CheckRule { name: String, on_flavors: Vec<String>, });
define_struct!(ResourceGroup { pub covered_resources: Vec<String>, pub flavors: Vec<FlavorQuotas>, });
define_struct!(FlavorQuotas { pub name: String, pub resources: Vec<Quota>, });
define_struct!(Quota {
    pub name: String,
    pub nominal_quota: Quantity,
    pub borrowing_limit: Option<Quantity>,
    pub lending_limit: Option<Quantity>,
});

impl ClusterQueue {
    /// Its admission checks, each with the flavors that it is limited to, if any.
    pub fn list_admission_checks(&self) -> impl Iterator<Item = (&str, &[String])> {
        let unrestricted = self.spec.admission_checks.iter().map(|name| (&**name, &[][..]));
        let rules = &self.spec.admission_checks_strategy.admission_checks;
        unrestricted.chain(rules.iter().map(|rule| (&*rule.name, &*rule.on_flavors)))
    }

    pub fn list_flavors(&self) -> impl Iterator<Item = &FlavorQuotas> {
        self.spec.resource_groups.iter().flat_map(|group| &group.flavors)
    }
}

define_struct!(LocalQueue { pub spec: LocalQueueSpec, });
define_struct!(LocalQueueSpec { pub cluster_queue: String, pub stop_policy: StopPolicy, });

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
pub enum StopPolicy {
    Hold,
    HoldAndDrain,
    #[default]
    #[serde(other)]
    None,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a, P: Deserialize<'de> + Default, S: Deserialize<'de> + Default")]
struct ObjectFields<'a, P, S> {
    metadata: ObjectMetadata<'a>,
    #[serde(deserialize_with = "or_default")]
    spec: P,
    #[serde(deserialize_with = "or_default")]
    status: S,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Workload {
    /// The uids of its job and of its owners.
    pub job_uids: Vec<String>,
    pub queue: String,
    /// Empty if it has none.
    pub priority_class: String,
    pub max_exec_seconds: Option<i64>,
    /// Whether its QuotaReserved condition is False: it is on hold, or pending.
    pub is_unreserved: bool,
    pub is_evicted: bool,
    /// The size of its first pod set, which for a StatefulSet is the only one.
    pub pod_count: Option<i32>,
    /// The quota that it holds for each pod set. None unless it is admitted, and neither evicted nor finished.
    pub admission: Option<Vec<PodSetAssignment>>,
}

define_struct!(WorkloadSpec {
    pod_sets: Vec<WorkloadPodSet>,
    active: Option<bool>,
    queue_name: String,
    priority_class_ref: Option<Parameters>,
    /// In v1beta1.
    priority_class_name: String,
    maximum_execution_time_seconds: Option<i64>,
});
define_struct!(WorkloadPodSet { name: String, count: Option<i32>, });
define_struct!(WorkloadStatus { conditions: Vec<Condition>, admission: Admission, });
define_struct!(Admission { pod_set_assignments: Vec<PodSetAssignment>, });
define_struct!(PodSetAssignment {
    pub name: String,
    pub count: Option<i32>,
    /// The total for all Pods of the pod set.
    pub resource_usage: Amounts,
});

impl PodSetAssignment {
    /// Whether one Pod's share of the reserved `resource` is at least `amount`. None if none of it is reserved.
    pub fn covers_request(&self, resource: &str, amount: Quantity) -> Option<bool> {
        let pod_count = Quantity::units(self.count.unwrap_or(1).into());
        Some(amount.saturating_mul(pod_count) <= *self.resource_usage.get(resource)?)
    }
}

impl Workload {
    pub fn belongs_to(&self, uid: &str) -> bool {
        self.job_uids.iter().any(|job_uid| job_uid == uid)
    }
}

impl<'de> Deserialize<'de> for Workload {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let ObjectFields { metadata, spec, status } =
            ObjectFields::<WorkloadSpec, WorkloadStatus>::deserialize(deserializer)?;
        let owners = metadata.owner_references.iter().map(|owner| &*owner.uid);
        let mut assignments = status.admission.pod_set_assignments;
        for assignment in assignments.iter_mut().filter(|assignment| assignment.count.is_none()) {
            assignment.count = spec.pod_sets.iter().find(|set| set.name == assignment.name).and_then(|set| set.count);
        }
        let status = Status { conditions: status.conditions };
        let is_true = |name: &str| status.conditions.iter().any(|found| found.r#type == name && found.status == "True");
        let is_admitted =
            is_true("Admitted") && !is_true("Evicted") && !is_true("Finished") && spec.active != Some(false);
        Ok(Workload {
            job_uids: metadata.labels.get_non_empty(Key::JobUid).into_iter().chain(owners).map(str::to_owned).collect(),
            is_unreserved: status.find_false_condition("QuotaReserved").is_some(),
            is_evicted: is_true("Evicted"),
            queue: spec.queue_name,
            priority_class: spec.priority_class_ref.map_or(spec.priority_class_name, |class| class.name),
            max_exec_seconds: spec.maximum_execution_time_seconds,
            pod_count: spec.pod_sets.first().and_then(|set| set.count),
            admission: is_admitted.then_some(assignments),
        })
    }
}

/// A job as a target of owner references. Kept small, since one is cached for every Job in the cluster.
#[derive(Debug, Clone, PartialEq)]
pub struct Owner {
    pub uid: Box<str>,
    pub queue: Option<Box<str>>,
    /// Whether it is a Pod with a Workload of its own, and not one that its parent queues.
    pub is_standalone_pod: bool,
    pub elastic: bool,
    pub prebuilt_label: Option<Box<str>>,
    pub prebuilt_annotation: Option<Box<str>>,
    pub controller: Option<Box<OwnerLink>>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct OwnerLink {
    pub api_version: Box<str>,
    pub kind: Box<str>,
    pub name: Box<str>,
    pub uid: Box<str>,
}

impl<'de> Deserialize<'de> for Owner {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let metadata = ObjectFields::<IgnoredAny, IgnoredAny>::deserialize(deserializer)?.metadata;
        let link = |owner: &OwnerReference| {
            let [api_version, kind, name, uid] =
                [&owner.api_version, &owner.kind, &owner.name, &owner.uid].map(|text| (**text).into());
            Box::new(OwnerLink { api_version, kind, name, uid })
        };
        Ok(Owner {
            uid: (*metadata.uid).into(),
            queue: metadata.queue().map(Into::into),
            is_standalone_pod: metadata.labels.has(Key::Managed) && !metadata.annotations.has(Key::SuspendingParent),
            elastic: metadata.annotations.get(Key::ElasticJob) == Some("true"),
            prebuilt_label: metadata.labels.get_non_empty(Key::PrebuiltWorkload).map(Into::into),
            prebuilt_annotation: metadata.annotations.get_non_empty(Key::PrebuiltWorkload).map(Into::into),
            controller: metadata.controller().map(link),
        })
    }
}
