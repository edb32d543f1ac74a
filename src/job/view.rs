//! [`JobView`]: what the engine knows about an object of any kind.

use super::field_path::{FieldPath, Segment};
use super::json::{List, Raw, Section, Text};
use super::json_reader::ParseError;
use super::keys::Key;
use super::metadata::ObjectMetadata;
use super::metadata_ref::MetadataRef;
use super::pod::{PodSpec, PodTemplate};
use super::violation::{Violation, ViolationType};
use crate::path;

#[derive(Debug, Clone, Default)]
pub struct JobView<'a> {
    /// The object that was sent, for a field that is rarely needed and expensive to keep.
    pub raw: Raw<'a>,
    /// Where the job is in the object that was sent. Not the root only inside a wrapper such as a CronJob.
    pub path: FieldPath,
    pub metadata: Section<ObjectMetadata<'a>>,
    pub wrapper_metadata: Option<Box<Section<ObjectMetadata<'a>>>>,
    /// How many of the maps on the way to the suspend and `managedBy` fields exist, so that a patch can add the rest.
    pub spec_depth: usize,
    pub suspend: Option<bool>,
    /// Whether none of its Pods may run, by Kueue's test for its kind.
    pub is_suspended: bool,
    pub managed_by: Option<Text<'a>>,
    pub parallelism: Option<Parallelism>,
    /// Of a serving workload.
    pub replicas: Option<Replicas>,
    /// Whether its controller has recorded a start, after which the API server rejects changes to its template.
    pub has_started: bool,
    pub pod_sets: Vec<PodSetSpec<'a>>,
    /// Whether `pod_sets` is empty only because they cannot be determined.
    pub has_unknown_pod_sets: bool,
    /// The object that its pod sets come from. The engine reads it, and fills in `pod_sets`.
    pub pod_set_source: Option<Box<PodSetSource<'a>>>,
    /// A PriorityClass that precedes those of the Pod templates, and its path.
    pub priority_class: Option<(Text<'a>, &'static FieldPath)>,
    /// The Pods in each of its groups, and the path of that number.
    pub group_size: Option<(i32, &'static FieldPath)>,
    /// Whether Kueue's controller skips this object, since it runs on the Pods of another.
    pub is_skipped: bool,
    pub missing_item: Option<MissingItem>,
    pub violations: Vec<Violation>,
    /// Why only its metadata and its suspension could be parsed.
    pub parse_error: Option<Box<ParseError>>,
}

/// A list item that a new job lacks, and without which Kueue's controller cannot resume it.
#[derive(Debug, Clone, Copy)]
pub struct MissingItem {
    pub list_path: &'static FieldPath,
    /// How many segments of `list_path` exist.
    pub existing_depth: usize,
    pub build_item: fn() -> serde_json::Value,
}

/// A job's reference to a cluster object that holds its Pod templates.
#[derive(Debug, Clone)]
pub struct PodSetSource<'a> {
    pub group: Text<'a>,
    pub kind: Text<'a>,
    pub name: Text<'a>,
    /// The path of the reference.
    pub path: &'static FieldPath,
    /// The job's fields that modify the templates.
    pub overrides: [Raw<'a>; 2],
    /// Applies `overrides` to the object's `spec`. None if either has an unexpected shape.
    pub merge: fn([Raw; 2], &str) -> Option<String>,
    /// Parses the result of `merge`.
    pub parse: for<'b> fn(&'b str) -> Result<Vec<PodSetSpec<'b>>, ParseError>,
}

impl PartialEq for PodSetSource<'_> {
    fn eq(&self, other: &Self) -> bool {
        (&self.group, &self.kind, &self.name, self.overrides)
            == (&other.group, &other.kind, &other.name, other.overrides)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Parallelism {
    pub parallelism: i32,
    pub completions: Option<i32>,
    pub is_indexed: bool,
}

#[derive(Debug, Clone, Copy)]
pub struct Replicas {
    pub desired: i32,
    /// The Pods that exist, according to the status.
    pub current: i32,
}

/// Pods that share a template, as an integration parses them.
#[derive(Debug, Clone, Default)]
pub struct PodSetSpec<'a> {
    /// Empty where a job has only one pod set.
    pub name: Text<'a>,
    /// The path of the template. For a Pod it is the root, and the template's metadata is not used.
    pub path: FieldPath,
    /// How many of the last segments of `path` do not exist in the object.
    pub missing_depth: usize,
    pub template: PodTemplate<'a>,
    /// The path and metadata of the job template that holds the Pod template, if there is one.
    pub job_template: Option<Box<(FieldPath, Section<ObjectMetadata<'a>>)>>,
    /// The copies of its job template; 1 without one.
    pub replicas: i64,
    pub pods_per_replica: i64,
    /// The replicas that have finished, or with [`JobView::parallelism`] the Pods.
    pub finished_count: i64,
    /// Its Pod count in the versions of Kueue that clamp it, if that is lower.
    pub clamped_count: Option<i64>,
    /// Set if the object has no Pod template at `path`.
    pub derivation: Option<Box<Derivation>>,
    /// Whether the operator adds these Pods to run the others. Kueue only parses their topology request.
    pub is_auxiliary: bool,
    /// Whether its Pod indexes start at 1, because another pod set has index 0.
    pub needs_index_offset: bool,
}

/// For a Pod template that is computed from other fields. Its labels and annotations are directly below its path.
#[derive(Debug, Clone)]
pub struct Derivation {
    /// The field at which findings about its Pod spec are reported.
    pub spec_path: FieldPath,
}

/// A [`PodSetSpec`] with its metadata resolved.
#[derive(Debug, Clone, Copy)]
pub struct PodSet<'a> {
    pub name: &'a str,
    pub metadata: MetadataRef<'a>,
    /// The metadata of the job template around it, if there is one.
    pub job_metadata: Option<MetadataRef<'a>>,
    pub spec: &'a Section<PodSpec<'a>>,
    pub replicas: i64,
    pub pods_per_replica: i64,
    pub finished_count: i64,
    pub clamped_count: Option<i64>,
    pub derivation: Option<&'a Derivation>,
    pub is_auxiliary: bool,
    pub needs_index_offset: bool,
}

impl<'a> PodSetSpec<'a> {
    /// `pod_count` Pods of the template at `path`, whose parent exists.
    pub fn new(path: FieldPath, template: Section<PodTemplate<'a>>, pod_count: i64) -> Self {
        let missing_depth = usize::from(!template.present);
        PodSetSpec {
            path,
            missing_depth,
            template: template.value,
            replicas: 1,
            pods_per_replica: pod_count,
            ..Default::default()
        }
    }

    pub fn with_name(self, name: Text<'a>) -> Self {
        PodSetSpec { name, ..self }
    }

    fn differs_from(&self, old: &PodSetSpec<'a>) -> bool {
        let (spec, old_spec) = (&self.template.spec, &old.template.spec);
        // The other fields of a Pod that can change do not alter what it uses.
        if self.path.is_root() {
            return spec.list_removed_gates(old_spec).next().is_some() || spec.is_resized(old_spec);
        }
        (&self.name, self.replicas, self.pods_per_replica, &self.template, &self.job_template)
            != (&old.name, old.replicas, old.pods_per_replica, &old.template, &old.job_template)
    }
}

impl PodSet<'_> {
    pub fn count(&self) -> i64 {
        self.replicas.saturating_mul(self.pods_per_replica)
    }

    /// The path of a field of its Pod spec.
    pub fn get_spec_path(&self, field: &'static str) -> FieldPath {
        self.extend_spec_path([Segment::Field(field.into())])
    }

    pub fn extend_spec_path(&self, segments: impl IntoIterator<Item = Segment>) -> FieldPath {
        match self.derivation {
            Some(derivation) => derivation.spec_path.clone(),
            None => self.metadata.path.extend([Segment::Field("spec".into())].into_iter().chain(segments)),
        }
    }
}

impl Parallelism {
    pub fn get_pod_count(self) -> i64 {
        self.parallelism.min(self.completions.unwrap_or(i32::MAX)).into()
    }
}

impl<'a> JobView<'a> {
    /// Sets the fields that a kind with a suspend field has. `spec_depth` parents of that field exist.
    pub fn new(metadata: Section<ObjectMetadata<'a>>, suspend: Option<bool>, spec_depth: usize) -> Self {
        JobView { metadata, spec_depth, suspend, is_suspended: suspend == Some(true), ..JobView::default() }
    }

    /// The PriorityClass that Kueue uses if the job has no priority class label, and its path.
    pub fn get_pod_priority_class(&self) -> Option<(&str, FieldPath)> {
        if let Some((name, path)) = &self.priority_class {
            return Some((name, (*path).clone()));
        }
        let set = self.list_pod_sets().find(|set| !set.spec.priority_class_name.is_empty())?;
        Some((&set.spec.priority_class_name, set.get_spec_path("priorityClassName")))
    }

    /// The metadata of the object that was sent: the wrapper's, if there is one.
    pub fn get_object_metadata(&self) -> &ObjectMetadata<'a> {
        self.wrapper_metadata.as_deref().unwrap_or(&self.metadata)
    }

    /// Whether a mutating webhook added the label. The API server records the requester's fields before admission.
    pub fn is_label_from_webhook(&self, key: Key) -> bool {
        let managers = self.raw.resolve(&self.path.join(path!["metadata", "managedFields"])).value;
        let managers = managers.parse::<List<Raw>>().unwrap_or_default();
        let label_path = path!["fieldsV1", { "f:metadata" }, { "f:labels" }].key(&format!("f:{key}"));
        !managers.is_empty() && managers.iter().all(|manager| manager.resolve(&label_path).value.is_null())
    }

    pub fn metadata_ref(&self) -> MetadataRef<'_> {
        MetadataRef::new(&self.path, &self.metadata)
    }

    pub fn get_wrapper_metadata(&self) -> Option<MetadataRef<'_>> {
        let metadata = self.wrapper_metadata.as_deref()?;
        Some(MetadataRef::new(path![], metadata))
    }

    pub fn list_pod_sets(&self) -> impl Iterator<Item = PodSet<'_>> {
        self.pod_sets.iter().map(|set| {
            let metadata = if set.path.is_root() { &self.metadata } else { &set.template.metadata };
            let job_template = set.job_template.as_deref();
            PodSet {
                name: &set.name,
                metadata: MetadataRef {
                    path: &set.path,
                    missing_depth: set.missing_depth,
                    is_inline: set.derivation.is_some(),
                    metadata,
                },
                job_metadata: job_template.map(|(path, metadata)| MetadataRef::new(path, metadata)),
                spec: &set.template.spec,
                replicas: set.replicas,
                pods_per_replica: set.pods_per_replica,
                finished_count: set.finished_count,
                clamped_count: set.clamped_count,
                derivation: set.derivation.as_deref(),
                is_auxiliary: set.is_auxiliary,
                needs_index_offset: set.needs_index_offset,
            }
        })
    }

    pub fn list_violations(&self, violation_type: ViolationType) -> impl Iterator<Item = &Violation> {
        self.violations.iter().filter(move |violation| violation.violation_type == violation_type)
    }

    pub fn get_first_pod_set(&self) -> Option<PodSet<'_>> {
        self.list_pod_sets().next()
    }

    /// The wrapper's metadata, the job's, and that of the templates of its first `pod_set_count` pod sets.
    pub fn list_metadata(&self, pod_set_count: usize) -> impl Iterator<Item = MetadataRef<'_>> {
        let pod_sets = || self.list_pod_sets().take(pod_set_count);
        let job_templates = pod_sets().filter_map(|set| set.job_metadata);
        let pod_templates = pod_sets().map(|set| set.metadata).filter(|metadata| !metadata.path.is_root());
        self.get_wrapper_metadata().into_iter().chain([self.metadata_ref()]).chain(job_templates).chain(pod_templates)
    }

    /// Whether an update from `old` gives it a new controller.
    pub fn gains_controller(&self, old: &JobView<'a>) -> bool {
        self.metadata.controller().is_some() && self.metadata.controller() != old.metadata.controller()
    }

    pub fn resumes(&self, old: &JobView) -> bool {
        (old.suspend == Some(true) || old.is_skipped) && self.suspend != Some(true) && !self.is_skipped
    }

    /// Whether an update from `old` changes Kueue's keys, the controller, or the Pods that are requested or may run.
    pub fn differs_from(&self, old: &JobView<'a>) -> bool {
        (&self.metadata, &self.wrapper_metadata, self.parallelism, self.pod_sets.len())
            != (&old.metadata, &old.wrapper_metadata, old.parallelism, old.pod_sets.len())
            || (&self.pod_set_source, &self.priority_class, &self.violations)
                != (&old.pod_set_source, &old.priority_class, &old.violations)
            || self.gains_controller(old)
            || self.resumes(old)
            || self.pod_sets.iter().zip(&old.pod_sets).any(|(set, old_set)| set.differs_from(old_set))
    }
}
