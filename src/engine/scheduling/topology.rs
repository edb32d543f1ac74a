//! Whether a pod set's topology request can be met by a ClusterQueue's flavors. Nodes and their capacity are not read.

use serde_json::value::RawValue;

use super::mismatch::{Mismatch, format_choices};
use super::requests::{PodSetRequests, find_explicit_request};
use crate::engine::context::Context;
use crate::engine::lookup::LookupRequirement::Optional;
use crate::engine::queues::{ClusterQueueSummary, TopologySupport};
use crate::engine::records::{ClusterQueue, FlavorSpec, ResourceGroup, Topology};
use crate::job::PodSet;
use crate::job::json::Entries;
use crate::job::keys::Key;
use crate::job::metadata_ref::MetadataEntry;
use crate::job::metadata_syntax::MAX_ANNOTATION_BYTES;
use crate::job::names::{is_label_key, parse_bool};
use crate::job::quantity::Quantity;
use crate::settings::Feature;
use crate::text::{escape, quote};

/// Far above the size of three layers. The annotation is parsed once for each resource group.
const MAX_LAYERS_BYTES: usize = 4096;

pub enum TopologyRequest<'a> {
    /// Every flavor is assumed to match: the request is malformed, or the queue's support is not known.
    Unknown,
    Absent,
    /// The pod set has no annotation, and every flavor of the queue has a Topology.
    Implied,
    Explicit(Box<ExplicitRequest<'a>>),
}

pub struct ExplicitRequest<'a> {
    /// The annotation at which findings about the whole request are reported.
    pub entry: MetadataEntry<'a>,
    /// The required or preferred level.
    level: Option<MetadataEntry<'a>>,
    slice_entry: MetadataEntry<'a>,
    /// From the outermost layer to the innermost.
    slice_levels: Vec<String>,
    /// `podset-unconstrained-topology: "false"` without slices, for which Kueue finds no level.
    has_no_level: bool,
    group: Option<&'a str>,
}

impl<'a> TopologyRequest<'a> {
    /// The name of the pod sets that get their flavors together.
    pub fn get_group(&self) -> Option<&'a str> {
        if let TopologyRequest::Explicit(request) = self { request.group } else { None }
    }
}

/// Why a flavor cannot serve a topology request.
pub enum TopologyConflict<'a> {
    RequestRequired,
    NotSupported(MetadataEntry<'a>),
    NoLevel(MetadataEntry<'a>),
    LevelNotFound { entry: MetadataEntry<'a>, level: &'a str, topology: &'a Topology },
    LevelOrder { entry: MetadataEntry<'a>, outer: &'a str, inner: &'a str },
}

/// A ClusterQueue's resource groups, each with its support for topology requests.
pub struct QueueTopology<'a, 'c> {
    context: &'c Context<'a>,
    groups: &'a [ResourceGroup],
    /// None if no topology request is evaluated.
    supports: Option<&'c [TopologySupport]>,
    /// A provisioning check gives quota before the levels are compared.
    defers_placement: bool,
}

impl<'a, 'c> QueueTopology<'a, 'c> {
    pub fn new(context: &'c Context<'a>, queue: &'a ClusterQueue, summary: &'c ClusterQueueSummary) -> Self {
        let is_evaluated = context.config.has(Feature::Topology) && !summary.may_use_multikueue;
        QueueTopology {
            context,
            groups: &queue.spec.resource_groups,
            supports: summary.topology_supports.as_deref().filter(|_| is_evaluated),
            defers_placement: summary.has_provisioning_check,
        }
    }

    pub fn get_request(&self, set: &PodSet<'a>) -> TopologyRequest<'a> {
        let Some(supports) = self.supports else { return TopologyRequest::Unknown };
        match parse_request(self.context, set) {
            TopologyRequest::Absent
                if !supports.is_empty() && supports.iter().all(|support| *support == TopologySupport::All) =>
            {
                TopologyRequest::Implied
            }
            request => request,
        }
    }

    pub fn find_conflict<'r>(
        &'r self,
        pod_set: &PodSetRequests,
        request: &'r TopologyRequest,
        group: &ResourceGroup,
        flavor: &FlavorSpec,
    ) -> Option<TopologyConflict<'r>> {
        match (request, &flavor.topology_name) {
            (TopologyRequest::Absent, Some(_)) => Some(TopologyConflict::RequestRequired),
            (TopologyRequest::Explicit(request), None) => {
                self.covers_pod_request(group, pod_set).then_some(TopologyConflict::NotSupported(request.entry))
            }
            (TopologyRequest::Explicit(request), Some(_)) if request.has_no_level => {
                Some(TopologyConflict::NoLevel(request.entry))
            }
            (TopologyRequest::Explicit(request), Some(name)) => {
                let topology = self.context.reader.get::<Topology>(name, Optional).known()?;
                // In a group, Kueue slices only the larger pod set.
                let is_sliced = !self.defers_placement && (request.group.is_none() || pod_set.count > 1);
                find_missing_level(request, topology)
                    .or_else(|| find_misordered_level(request, topology).filter(|_| is_sliced))
            }
            _ => None,
        }
    }

    pub fn describe_conflict(&self, pod_set: &PodSetRequests, conflict: TopologyConflict) -> Mismatch {
        let supports = || self.list_groups().filter(|(group, _)| pod_set.uses_group(group));
        let (entry, reason, fix) = match conflict {
            TopologyConflict::RequestRequired => {
                let entry = pod_set.set.metadata.annotation(Key::UnconstrainedTopology);
                // With the annotation, each of these groups would need a Topology, and only one may have it.
                let is_fixable = supports().filter(|(group, _)| self.covers_pod_request(group, pod_set)).count() < 2;
                let fix = is_fixable.then(|| format!("add the Pod annotation {}: \"true\"", entry.key));
                (entry, "requires a topology annotation".to_owned(), fix)
            }
            TopologyConflict::NotSupported(entry) => {
                let is_fixable = supports().all(|(_, support)| support != TopologySupport::All);
                let fix = is_fixable.then(|| "remove the topology annotations".to_owned());
                (entry, "has no topologyName".to_owned(), fix)
            }
            TopologyConflict::NoLevel(entry) => (
                entry,
                format!("needs a level, or {} set to true", entry.key.name()),
                Some(format!("set {} to \"true\"", entry.key)),
            ),
            TopologyConflict::LevelNotFound { entry, level, topology } => (
                entry,
                format!("has no topology level {}", quote(level)),
                Some(format!("name the level {}", format_choices(level, topology.list_levels()))),
            ),
            TopologyConflict::LevelOrder { entry, outer, inner } => (
                entry,
                format!("has the level {} above {}", escape(inner), escape(outer)),
                Some(format!("slice at a level below {}", quote(outer))),
            ),
        };
        Mismatch { reason, fix, field: entry.get_path(), changes_nodes: false }
    }

    /// The resource groups that would each give the pod set a flavor with a Topology. Kueue accepts only one.
    pub fn list_required_groups(
        &self,
        pod_set: &PodSetRequests,
        request: &TopologyRequest,
    ) -> impl Iterator<Item = &'a ResourceGroup> {
        let is_explicit = matches!(request, TopologyRequest::Explicit(_));
        self.list_groups()
            .filter(move |(group, support)| match support {
                TopologySupport::All => pod_set.uses_group(group),
                _ => is_explicit && self.covers_pod_request(group, pod_set),
            })
            .map(|(group, _)| group)
    }

    /// Whether the pod set uses a resource group in which some flavor has a Topology.
    pub fn may_assign_topology(&self, pod_set: &PodSetRequests) -> bool {
        self.list_groups().any(|(group, support)| support != TopologySupport::None && pod_set.uses_group(group))
    }

    /// The resources of the groups in which some flavor has a Topology.
    pub fn list_topology_resources(&self) -> impl Iterator<Item = &'a str> {
        let groups = self.list_groups().filter(|(_, support)| *support != TopologySupport::None);
        groups.flat_map(|(group, _)| &group.covered_resources).map(String::as_str)
    }

    fn list_groups(&self) -> impl Iterator<Item = (&'a ResourceGroup, TopologySupport)> {
        self.groups.iter().zip(self.supports.unwrap_or_default().iter().copied())
    }

    /// Whether `group` covers a resource of the Pod itself, as opposed to `pods` or the output of a transformation.
    fn covers_pod_request(&self, group: &ResourceGroup, pod_set: &PodSetRequests) -> bool {
        let transformations = &self.context.config.resources.transformations;
        group.covered_resources.iter().any(|name| {
            pod_set.total.get(&**name).is_some_and(|amount| *amount > Quantity::ZERO)
                && (transformations.iter().all(|rule| !rule.outputs.contains_key(name))
                    || find_explicit_request(&pod_set.set, name).is_some())
        })
    }
}

fn parse_request<'a>(context: &Context, set: &PodSet<'a>) -> TopologyRequest<'a> {
    if set.metadata.annotations.known().next().is_none() {
        return TopologyRequest::Absent;
    }
    let keys = [
        Key::RequiredTopology,
        Key::PreferredTopology,
        Key::UnconstrainedTopology,
        Key::SliceTopology,
        Key::SliceConstraints,
    ];
    let entries = keys.map(|key| set.metadata.annotation(key));
    let Some(entry) = entries.into_iter().find(|entry| entry.is_set()) else { return TopologyRequest::Absent };
    // An external framework's controller need not pass the annotations on.
    if context.job_type.is_external() {
        return TopologyRequest::Unknown;
    }
    let [required, preferred, unconstrained, slice_level, layers] = entries;
    let level = [required, preferred].into_iter().find(|entry| entry.is_set());
    let (slice_entry, slice_levels) = match (layers.value, slice_level.value) {
        (Some(json), _) => {
            let is_parsed = context.config.has(Feature::MultiLayerTopology) && json.len() <= MAX_LAYERS_BYTES;
            let Some(parsed) = is_parsed.then(|| parse_layers(json)).flatten() else {
                return TopologyRequest::Unknown;
            };
            (layers, parsed.into_iter().map(|(level, _)| level).collect())
        }
        (None, Some(_)) if !set.metadata.annotations.has(Key::SliceSize) => return TopologyRequest::Unknown,
        (None, value) => (slice_level, Vec::from_iter(value.map(str::to_owned))),
    };
    let is_unconstrained = unconstrained.value.map(parse_bool);
    let mut names = level.map(MetadataEntry::text).into_iter().chain(slice_levels.iter().map(String::as_str));
    let mode_count = [required, preferred, unconstrained].iter().filter(|entry| entry.is_set()).count();
    if mode_count > 1 || is_unconstrained == Some(None) || !names.all(is_label_key) {
        return TopologyRequest::Unknown;
    }
    let has_no_level = level.is_none() && slice_levels.is_empty() && is_unconstrained == Some(Some(false));
    let group = level.and(set.metadata.annotation(Key::PodSetGroup).value);
    TopologyRequest::Explicit(Box::new(ExplicitRequest {
        entry,
        level,
        slice_entry,
        slice_levels,
        has_no_level,
        group,
    }))
}

fn find_missing_level<'r>(request: &'r ExplicitRequest, topology: &'r Topology) -> Option<TopologyConflict<'r>> {
    // The API server requires a level, so a Topology without any is a placeholder in a state file.
    topology.list_levels().next()?;
    let slices = request.slice_levels.iter().map(|level| (request.slice_entry, &**level));
    let mut levels = request.level.map(|entry| (entry, entry.text())).into_iter().chain(slices);
    let (entry, level) = levels.find(|(_, level)| topology.get_level_index(level).is_none())?;
    Some(TopologyConflict::LevelNotFound { entry, level, topology })
}

/// A slice is at or below the pod set's level, and each further layer is below the one before it.
fn find_misordered_level<'r>(request: &'r ExplicitRequest, topology: &Topology) -> Option<TopologyConflict<'r>> {
    let slices = request.slice_levels.iter().map(String::as_str);
    let levels: Vec<_> = request.level.map(MetadataEntry::text).into_iter().chain(slices).collect();
    // `topology-slices` reports a repeated layer.
    let &[outer, inner] = levels
        .array_windows()
        .find(|[outer, inner]| topology.get_level_index(inner) < topology.get_level_index(outer))?;
    Some(TopologyConflict::LevelOrder { entry: request.slice_entry, outer, inner })
}

/// Each layer's level and size, read as Go reads them: names in any case, and null or missing as zero.
pub fn parse_layers(json: &str) -> Option<Vec<(String, i32)>> {
    let layer = |fields: Option<Entries<&RawValue>>| {
        let (mut level, mut size) = (String::new(), 0);
        for (name, value) in fields.unwrap_or_default().iter().filter(|(_, value)| value.get() != "null") {
            if name.eq_ignore_ascii_case("topology") {
                level = serde_json::from_str(value.get()).ok()?;
            } else if name.eq_ignore_ascii_case("size") {
                size = value.get().parse().ok()?;
            }
        }
        Some((level, size))
    };
    let layers: Vec<_> = (json.len() <= MAX_ANNOTATION_BYTES).then(|| serde_json::from_str(json).ok())??;
    (1..=3).contains(&layers.len()).then(|| layers.into_iter().map(layer).collect())?
}
