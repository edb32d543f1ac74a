//! What the rest of the program knows about a kind. `integrations` has one descriptor for each.

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::field_path::FieldPath;
use super::json::{LIST_LIMIT_MESSAGE, Raw, Section, with_list_limit};
use super::json_reader::{JsonReader, ParseError};
use super::metadata::ObjectMetadata;
use super::patch::Patch;
use super::version::{Behavior, KueueVersion};
use super::view::JobView;

pub type Registry = &'static [&'static Descriptor];
pub type Parser = for<'a> fn(&mut JsonReader<'a>, ParseOptions) -> Result<JobView<'a>, ParseError>;

#[derive(Debug, Clone, Copy)]
pub struct ParseOptions {
    pub descriptor: &'static Descriptor,
    /// Kueue's versions compute some pod sets differently.
    pub version: KueueVersion,
}

#[derive(Debug, Clone, Copy)]
pub struct Descriptor {
    pub api: ApiType,
    /// Its name in `integrations.frameworks` of Kueue's Configuration.
    pub framework: Option<&'static str>,
    pub release_default: ReleaseDefault,
    pub role: Role,
    pub suspension: Suspension,
    pub managed_by: Option<ManagedBy>,
    pub capabilities: &'static [Capability],
    /// The path of its Pod template, if it has exactly one at a fixed path.
    pub template_path: Option<&'static FieldPath>,
    /// Otherwise, the paths of templates of which every job has at least one; all of them for a serving workload.
    pub other_template_paths: &'static [&'static FieldPath],
    pub topology_validation: TopologyValidation,
    /// Every field that its pod sets and violations are parsed from. An update that changes none of them, no Kueue key, no controller
    /// and no suspension is not sent to the server.
    pub pod_set_fields: &'static [&'static FieldPath],
    /// What messages call one of its pod sets, at the start of a sentence.
    pub pod_set_noun: &'static str,
    /// The field that its `scale` subresource sets, if a rule reads that field.
    pub scale_path: Option<&'static FieldPath>,
    /// What its controller creates for admitted work, which is allowed during an outage.
    pub children: &'static [&'static Descriptor],
    /// Set if its user chooses the labels of its child Jobs: a label that its controller adds to each of them.
    pub child_job_label: Option<&'static str>,
    /// The users that its controller usually runs as, who need no call to the authorizer.
    pub controller_users: &'static [&'static str],
    /// For a kind that the policy declares.
    pub custom_pod_sets: &'static [CustomPodSet],
    pub parse: Parser,
    /// The API server's defaults that rules read. A review has them already, and a manifest does not.
    pub get_api_defaults: fn(&JobView) -> Patch,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ApiType {
    pub api_version: &'static str,
    pub kind: &'static str,
    pub plural: &'static str,
}

/// Whether Kueue's release manifest lists the framework.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ReleaseDefault {
    Enabled,
    EnabledBefore019,
    Disabled,
}

#[derive(Debug, Clone, Copy)]
pub enum Role {
    /// Mutated and validated here, in place of Kueue's webhooks.
    Job,
    /// Only its metadata is read. Kueue's webhook, or an external framework's, still mutates it.
    MetadataOnly,
    /// Not queued itself; its template of this kind is validated.
    Wrapper(&'static Descriptor),
    /// Holds a copy of its owner's template; the walk up the owner references passes through it. Only the policy's
    /// constraints apply to it, as to an owner of this kind.
    OwnerLink(&'static Descriptor),
}

/// How a job waits for quota.
#[derive(Debug, Clone, Copy)]
pub enum Suspension {
    None,
    /// A boolean field.
    Field(&'static FieldPath),
    /// The object is a Pod, and gets Kueue's scheduling gate.
    SchedulingGate,
    /// Its Pods are gated, since its templates get this value for the `pod-suspending-parent` annotation.
    PodTemplates(&'static str),
}

#[derive(Debug, Clone, Copy)]
pub struct ManagedBy {
    pub path: &'static FieldPath,
    /// The local controller's name, which MultiKueue's may replace.
    pub default: &'static str,
}

/// Whether Kueue's webhook validates the topology annotations of its templates. If not, findings only warn.
#[derive(Debug, Clone, Copy)]
pub enum TopologyValidation {
    Always,
    Since(Behavior),
    Never,
}

/// One entry of `podSets` in the policy's `customKinds`.
#[derive(Debug, Clone, PartialEq)]
pub struct CustomPodSet {
    pub name: Option<String>,
    /// A list or a map. If it is set, the other paths are relative to each item.
    pub for_each: Option<FieldPath>,
    pub name_path: Option<FieldPath>,
    pub template_path: FieldPath,
    pub count_path: Option<FieldPath>,
}

/// Optional behaviour of a kind. A rule or mutation that needs one runs only for the kinds that have it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Capability {
    /// It may be resized while it runs, with the `elastic-job` annotation.
    Elastic,
    /// When it is elastic, its own templates get the `elastic-job` scheduling gate.
    ElasticGate,
    /// It cannot name a prebuilt Workload.
    NoPrebuiltWorkload,
    /// Kueue's webhook validates an update only if the job is queued.
    QueuedUpdatesOnly,
    /// If a field has an unexpected type, only its metadata and its suspension are parsed, and nothing is denied.
    PartialParsing,
    /// Its children may have its queue label.
    CopiesLabels,
    /// Each of its groups of Pods has a Workload of its own, and a fixed size.
    WorkloadPerGroup,
    /// It has `parallelism` and `completions`, so it can be admitted in part.
    Parallelism,
    /// Kueue stops it in several steps, during which it has the `stopping` annotation.
    StoppingAnnotation,
    /// As a child, it names its ancestor's Workload in the `parent-workload` annotation.
    ParentWorkloadAnnotation,
    /// The `parent-workload` annotation of its child jobs names its Workload.
    ParentOfJobs,
    /// Its Workload counts the objects that its Pods own.
    PodsOwnChildren,
    /// Its pod sets are validated as members of topology groups.
    PodSetGroups,
    /// Each of its Pods has a Workload of its own.
    WorkloadPerPod,
    /// Its pod sets cannot change while it is queued.
    ImmutablePodSets,
    /// It is part of another job if its template names another suspending parent.
    DelegatesToParent,
    /// Enabling it enables Kueue's Pod controller for its Pods.
    ImpliesPods,
}

impl Descriptor {
    /// A kind of which only the metadata is read. Other descriptors take the fields that they leave out from this one.
    pub const METADATA_ONLY: Descriptor = Descriptor {
        api: ApiType { api_version: "", kind: "", plural: "" },
        framework: None,
        release_default: ReleaseDefault::Disabled,
        role: Role::MetadataOnly,
        suspension: Suspension::None,
        managed_by: None,
        capabilities: &[Capability::ParentOfJobs],
        template_path: None,
        pod_set_fields: &[],
        pod_set_noun: "Pod set",
        scale_path: None,
        other_template_paths: &[],
        topology_validation: TopologyValidation::Always,
        children: &[],
        child_job_label: None,
        controller_users: &[],
        custom_pod_sets: &[],
        parse: parse_metadata,
        get_api_defaults: |_| Patch::default(),
    };

    /// A kind in `integrations.externalFrameworks`.
    pub const EXTERNAL: Descriptor = Descriptor {
        capabilities: &[Capability::ParentOfJobs, Capability::PodsOwnChildren],
        ..Descriptor::METADATA_ONLY
    };

    pub fn has(&self, capability: Capability) -> bool {
        self.capabilities.contains(&capability)
    }

    pub fn is_pod(&self) -> bool {
        matches!(self.suspension, Suspension::SchedulingGate)
    }

    /// Whether it is a serving workload, which is queued through its Pods.
    pub fn is_serving(&self) -> bool {
        matches!(self.suspension, Suspension::PodTemplates(_))
    }

    pub fn is_metadata_only(&self) -> bool {
        matches!(self.role, Role::MetadataOnly)
    }

    pub fn get_suspend_path(&self) -> Option<&'static FieldPath> {
        if let Suspension::Field(path) = self.suspension { Some(path) } else { None }
    }

    /// The field that holds its pod sets, at which findings about their number are reported.
    pub fn get_pod_sets_path(&self) -> FieldPath {
        self.pod_set_fields.first().map_or_default(|path| (*path).clone())
    }

    pub fn list_template_paths(&self) -> impl Iterator<Item = &'static FieldPath> {
        self.template_path.into_iter().chain(self.other_template_paths.iter().copied())
    }

    /// Parses the next value of `reader`.
    pub fn read_view<'a>(
        &'static self,
        reader: &mut JsonReader<'a>,
        version: KueueVersion,
    ) -> Result<JobView<'a>, ParseError> {
        let start = *reader;
        let view = match with_list_limit(|| (self.parse)(reader, ParseOptions { descriptor: self, version })) {
            Err(error) if self.has(Capability::PartialParsing) && error.message != LIST_LIMIT_MESSAGE => {
                *reader = start;
                let view = with_list_limit(|| self.parse_suspension(reader.read_raw()?))?;
                JobView { has_unknown_pod_sets: true, parse_error: Some(Box::new(error)), ..view }
            }
            result => result?,
        };
        Ok(JobView { raw: reader.get_value_since(start), ..view })
    }

    /// Parses only the metadata and the fields that mutations set.
    pub fn parse_suspension<'a>(&self, object: Raw<'a>) -> Result<JobView<'a>, ParseError> {
        let metadata = KubernetesObject::<IgnoredAny>::read(&mut JsonReader::new(object.json()))?.metadata;
        let Some(suspend) = self.get_suspend_path().map(|path| object.resolve(path)) else {
            return Ok(JobView { metadata, is_suspended: true, ..JobView::default() });
        };
        let managed_by = self.managed_by.and_then(|field| object.resolve(field.path).value.parse());
        Ok(JobView { managed_by, ..JobView::new(metadata, suspend.value.parse(), suspend.parent_depth) })
    }
}

impl ApiType {
    /// Whether the API server itself defines and validates the kind. The group of a custom resource has a dot.
    pub fn is_built_in(&self) -> bool {
        !self.api_version.is_empty() && !self.api_version.contains('.')
    }

    pub fn is(&self, api_version: &str, kind: &str) -> bool {
        self.kind == kind && self.api_version == api_version
    }
}

/// An object whose `spec` is an `S` and whose `status` is a `T`.
#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a, S: Deserialize<'de> + Default, T: Deserialize<'de> + Default")]
#[serde(expecting = "a Kubernetes object")]
pub struct KubernetesObject<'a, S, T = IgnoredAny> {
    pub metadata: Section<ObjectMetadata<'a>>,
    pub spec: S,
    pub status: T,
}

impl<'a, S: Deserialize<'a> + Default, T: Deserialize<'a> + Default> KubernetesObject<'a, S, T> {
    pub fn read(reader: &mut JsonReader<'a>) -> Result<Self, ParseError> {
        Ok(reader.read::<Section<Self>>()?.value)
    }
}

fn parse_metadata<'a>(reader: &mut JsonReader<'a>, _: ParseOptions) -> Result<JobView<'a>, ParseError> {
    let object = KubernetesObject::<IgnoredAny>::read(reader)?;
    Ok(JobView { metadata: object.metadata, is_suspended: true, has_unknown_pod_sets: true, ..JobView::default() })
}
