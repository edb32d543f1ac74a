//! The resource requests of one pod set, computed as a given version of Kueue does.

use std::collections::BTreeSet;

use super::limits::{Bound, Bounds, LimitRanges, LimitViolation, ResourceList};
use super::reclaimable::count_reclaimable_pods;
use crate::engine::context::Context;
use crate::engine::lookup::{LookupRequirement, LookupResult};
use crate::engine::records::{Namespace, ResourceGroup, RuntimeClass};
use crate::job::FieldPath;
use crate::job::field_path::Segment;
use crate::job::keys::Key;
use crate::job::pod::{Amounts, Resources};
use crate::job::quantity::Quantity;
use crate::job::{Capability, PodSet};
use crate::settings::{Behavior, Feature, KueueVersion, Strategy};

/// No message shows this many violations, and finding the field of each scans the containers again.
const MAX_LIMIT_VIOLATIONS: usize = 100;

/// Where the count of a pod set comes from.
#[derive(Clone, Copy)]
pub enum PodCountBasis {
    Declared,
    /// The minimum of a Job with partial admission.
    Minimum(i64),
    /// The size of a Pod's group.
    Group(i64),
}

pub struct PodSetRequests<'a> {
    pub set: PodSet<'a>,
    /// The minimum number of Pods that it can be admitted with.
    pub count: i64,
    pub basis: PodCountBasis,
    pub per_pod: ResourceList<'a>,
    /// The total for `count` Pods.
    pub total: ResourceList<'a>,
    /// The extended resources that its Pods request at admission, whether Kueue counts them or not.
    pub extended: BTreeSet<&'a str>,
    pub runtime_class: Option<&'a RuntimeClass>,
    /// Whether Kueue sees its Pods after the API server's defaults and admission plugins, and not as a template.
    pub as_pods: bool,
    /// Whether admission plugins may add any toleration before Kueue sees its Pods.
    pub may_gain_tolerations: bool,
}

impl<'a> PodSetRequests<'a> {
    pub fn new(
        context: &Context<'a>,
        version: KueueVersion,
        set: PodSet<'a>,
        ranges: Option<&LimitRanges<'a>>,
        violations: &mut Vec<LimitViolation<'a>>,
    ) -> Self {
        let as_pods = is_seen_as_pods(context);
        let (pod_requests, class) = compute_declared_requests(context, version, set, ranges, violations);
        let (count, basis) = get_min_pod_count(context, &set);
        let extended = pod_requests.keys().copied().filter(|name| as_pods && name.contains('/')).collect();
        let mut per_pod = apply_resource_config(context, version, pod_requests);
        for (name, amount) in &mut per_pod {
            *amount = amount.round_up_for(name).max(Quantity::ZERO);
        }
        let total =
            per_pod.iter().map(|(name, amount)| (*name, amount.saturating_mul(Quantity::units(count)))).collect();
        let may_gain_tolerations = may_gain_tolerations(context);
        PodSetRequests {
            set,
            count,
            basis,
            per_pod,
            total,
            extended,
            runtime_class: class.known(),
            as_pods,
            may_gain_tolerations,
        }
    }

    /// The total of `resource`, which for `pods` is the count.
    pub fn get_amount(&self, resource: &str) -> Option<Quantity> {
        if resource == "pods" { Some(Quantity::units(self.count)) } else { self.total.get(resource).copied() }
    }

    /// Whether it needs a flavor from `group`.
    pub fn uses_group(&self, group: &ResourceGroup) -> bool {
        self.count != 0 && group.covered_resources.iter().any(|name| self.get_amount(name).is_some())
    }
}

fn is_seen_as_pods(context: &Context) -> bool {
    context.job_type.is_pod() || context.job_type.has(Capability::WorkloadPerPod)
}

/// One Pod's requests with its overhead, before Kueue's exclusions and transformations; and its RuntimeClass.
fn compute_declared_requests<'a>(
    context: &Context<'a>,
    version: KueueVersion,
    set: PodSet<'a>,
    ranges: Option<&LimitRanges<'a>>,
    violations: &mut Vec<LimitViolation<'a>>,
) -> (ResourceList<'a>, LookupResult<&'a RuntimeClass>) {
    let class_name = set.spec.get_runtime_class_name();
    let class = class_name
        .map_or(LookupResult::Absent, |name| context.reader.get::<RuntimeClass>(&name, LookupRequirement::Optional));

    let mut pod = PodRequestCalculator { set, version, ranges, as_pods: is_seen_as_pods(context), violations };
    let mut requests = pod.compute_requests();
    let class_overhead =
        class.known().filter(|_| set.spec.overhead.0.is_empty()).map(|class| &class.overhead.pod_fixed);
    let class_overhead = class_overhead.into_iter().flatten().map(|(name, amount)| (&**name, *amount));
    for (name, amount) in list_amounts(&set.spec.overhead).chain(class_overhead) {
        add_amount(&mut requests, name, amount);
    }
    if let Some(ranges) = ranges.filter(|_| !matches!(class, LookupResult::Unknown)) {
        pod.check_total(&requests, &ranges.pod);
    }
    (requests, class)
}

/// What all Pods of each pod set request, with their number as `pods`. A Pod's group counts whole. A resource that
/// Kueue excludes or replaces is included, so that a limit on it still holds.
pub fn list_pod_set_totals<'a>(context: &Context<'a>) -> Vec<(PodSet<'a>, ResourceList<'a>)> {
    let (version, ranges) =
        (context.config.get_effective_version(), LimitRanges::of_namespace(context).unwrap_or_default());
    let compute_totals = |set: PodSet<'a>| {
        let (declared, _) = compute_declared_requests(context, version, set, Some(&ranges), &mut Vec::new());
        let mut totals = apply_resource_config(context, version, declared.clone());
        insert_missing(&mut totals, declared);
        totals.insert("pods", Quantity::units(1));
        let count = get_pod_group_size(context).unwrap_or(set.replicas.max(1).saturating_mul(set.pods_per_replica));
        for (name, amount) in &mut totals {
            *amount = amount.round_up_for(name).max(Quantity::ZERO).saturating_mul(Quantity::units(count.max(0)));
        }
        (set, totals)
    };
    context.job.list_pod_sets().map(compute_totals).collect()
}

/// What one Pod of `set` requests, as Kueue counts it, without LimitRanges.
pub fn get_pod_requests<'a>(context: &Context<'a>, set: PodSet<'a>) -> ResourceList<'a> {
    PodSetRequests::new(context, context.config.get_effective_version(), set, None, &mut Vec::new()).per_pod
}

/// The entries of `requests` that exceed those of `old_requests`.
pub fn list_increases<'a>(mut requests: ResourceList<'a>, old_requests: &ResourceList) -> ResourceList<'a> {
    requests.retain(|name, amount| *amount > old_requests.get(name).copied().unwrap_or_default());
    requests
}

fn may_gain_tolerations(context: &Context) -> bool {
    // The API server assigns a uid after mutating admission.
    if context.job_type.is_pod() && context.job.metadata.uid.is_empty() {
        let namespace = context.reader.get::<Namespace>(context.request.namespace, LookupRequirement::Optional);
        return namespace.known().is_some_and(Namespace::has_default_tolerations);
    }
    context.job_type.has(Capability::WorkloadPerPod)
}

fn list_amounts<'a>(declared: &'a Amounts<'a>) -> impl Iterator<Item = (&'a str, Quantity)> {
    declared.iter().map(|(name, quantity)| (name, quantity.amount))
}

fn add_amount<'a>(list: &mut ResourceList<'a>, name: &'a str, amount: Quantity) {
    let sum = list.entry(name).or_default();
    *sum = sum.saturating_add(amount);
}

fn insert_missing<'a>(list: &mut ResourceList<'a>, from: impl IntoIterator<Item = (&'a str, Quantity)>) {
    for (name, amount) in from {
        list.entry(name).or_insert(amount);
    }
}

/// The number of Pods in a Pod's group.
pub fn get_pod_group_size(context: &Context) -> Option<i64> {
    let annotations = context.job_type.is_pod().then_some(&context.job.metadata.annotations)?;
    let size: i32 = annotations.get(Key::PodGroupTotalCount)?.parse().ok()?;
    (size > 1 && !context.config.get_pod_group(context.job).text().is_empty()).then_some(size.into())
}

fn get_min_pod_count(context: &Context, set: &PodSet) -> (i64, PodCountBasis) {
    // With fast admission one Pod represents the group; otherwise the requests of the other Pods are unknown.
    let is_fast = || context.job.metadata.annotations.get(Key::PodGroupFastAdmission) == Some("true");
    if let Some(size) = get_pod_group_size(context).filter(|_| is_fast()) {
        return (size, PodCountBasis::Group(size));
    }
    // Resuming a JobSet drops `replicas: 0`, and its CRD then fills in 1.
    let count =
        (set.replicas.max(1).saturating_mul(set.pods_per_replica) - count_reclaimable_pods(context, set)).max(0);
    let count =
        set.clamped_count.filter(|_| context.config.may_have_behavior(Behavior::RayReplicaBounds)).unwrap_or(count);
    let allows_partial_admission =
        context.job_type.has(Capability::Parallelism) && context.config.has(Feature::PartialAdmission);
    let minimum = context
        .job
        .metadata
        .annotations
        .get(Key::MinParallelism)
        .filter(|_| allows_partial_admission)
        .and_then(|text| text.parse().ok());
    minimum
        .filter(|minimum| *minimum < count)
        .map_or((count, PodCountBasis::Declared), |minimum: i64| (minimum.max(0), PodCountBasis::Minimum(minimum)))
}

/// Applies `excludeResourcePrefixes` and the transformations. Outputs are never excluded.
fn apply_resource_config<'a>(
    context: &Context<'a>,
    version: KueueVersion,
    mut requests: ResourceList<'a>,
) -> ResourceList<'a> {
    let config = &context.config.resources;
    let is_excluded = |name: &str| config.exclude_resource_prefixes.iter().any(|prefix| name.starts_with(prefix));
    // An extended resource may be counted as a dynamic one, under a name that depends on DeviceClasses.
    requests.retain(|name, _| !(config.has_device_class_mappings() && name.contains('/')));
    if !version.has_behavior(Behavior::TransformExcludedResources) {
        requests.retain(|name, _| !is_excluded(name));
    }
    let applied: Vec<_> =
        config.transformations.iter().filter_map(|rule| Some((rule, *requests.get(&*rule.input)?))).collect();
    let mut outputs = ResourceList::new();
    for &(rule, input) in &applied {
        let input = rule
            .multiply_by
            .as_deref()
            .and_then(|name| requests.get(name))
            .map_or(input, |&multiplier| input.saturating_mul(multiplier));
        rule.outputs.iter().for_each(|(name, &factor)| add_amount(&mut outputs, name, input.saturating_mul(factor)));
    }
    for (rule, _) in applied.iter().filter(|(rule, _)| rule.strategy == Strategy::Replace) {
        requests.remove(&*rule.input);
    }
    requests.retain(|name, _| !is_excluded(name));
    outputs.into_iter().for_each(|(name, amount)| add_amount(&mut requests, name, amount.max(Quantity::ZERO)));
    requests
}

struct PodRequestCalculator<'a, 'r> {
    set: PodSet<'a>,
    version: KueueVersion,
    ranges: Option<&'r LimitRanges<'a>>,
    as_pods: bool,
    violations: &'r mut Vec<LimitViolation<'a>>,
}

impl<'a> PodRequestCalculator<'a, '_> {
    /// One Pod's requests, without overhead.
    fn compute_requests(&mut self) -> ResourceList<'a> {
        let (mut running, mut init_peak) = (ResourceList::new(), ResourceList::new());
        for (list, containers) in self.set.spec.list_containers() {
            for (i, container) in containers.iter().enumerate() {
                let is_long_running = list == "containers" || &*container.restart_policy == "Always";
                for (name, amount) in
                    self.resolve_container_requests(&container.resources, Some((list, i, &container.name)))
                {
                    if is_long_running {
                        add_amount(&mut running, name, amount);
                    } else {
                        // So far `running` holds just the sidecars that start before this init container.
                        let peak = init_peak.entry(name).or_default();
                        *peak = amount.saturating_add(running.get(name).copied().unwrap_or_default()).max(*peak);
                    }
                }
            }
        }
        for (name, peak) in init_peak {
            running.entry(name).and_modify(|amount| *amount = peak.max(*amount)).or_insert(peak);
        }
        let pod_level = &self.set.spec.resources;
        let requested: BTreeSet<_> = pod_level.requests.iter().map(|(name, _)| name).collect();
        for (name, amount) in self.resolve_container_requests(pod_level, None) {
            // For a Pod, the API server prefers the containers' total to a Pod-level limit.
            let prefers_container_total = self.as_pods && running.contains_key(name) && !requested.contains(name);
            if (matches!(name, "cpu" | "memory") || name.starts_with("hugepages-")) && !prefers_container_total {
                running.insert(name, amount);
            }
        }
        running
    }

    /// The requests of a container, or of the Pod level, with defaults applied. Records limit violations.
    fn resolve_container_requests(
        &mut self,
        declared: &'a Resources<'a>,
        container: Option<(&'static str, usize, &'a str)>,
    ) -> ResourceList<'a> {
        let (mut requests, mut limits) = (ResourceList::new(), ResourceList::new());
        insert_missing(&mut requests, list_amounts(&declared.requests));
        if container.is_none() && !self.as_pods && !self.version.has_behavior(Behavior::PodLevelLimits) {
            return requests;
        }
        insert_missing(&mut limits, list_amounts(&declared.limits));
        let is_limit_first =
            self.as_pods || container.is_none() || self.version.has_behavior(Behavior::LimitBeforeDefaultRequest);
        let ranges = self.ranges.filter(|_| container.is_some());
        // An unknown LimitRange could default a request to less than the limit, except for an extended resource.
        let defaults_to_limit = |name: &str| is_limit_first || (ranges.is_none() && name.contains('/'));
        insert_missing(&mut requests, list_amounts(&declared.limits).filter(|(name, _)| defaults_to_limit(name)));
        if let Some(ranges) = ranges {
            insert_missing(&mut limits, ranges.default_limits.iter().map(|(name, amount)| (*name, *amount)));
            insert_missing(&mut requests, ranges.default_requests.iter().map(|(name, amount)| (*name, *amount)));
            insert_missing(&mut requests, limits.iter().map(|(name, amount)| (*name, *amount)));
        }
        for (&resource, &request) in &requests {
            if self.violations.len() >= MAX_LIMIT_VIOLATIONS {
                break;
            }
            let limit = limits.get(resource).copied();
            let find_range_violation =
                |amount, is_limit| Some((amount, is_limit, ranges?.container.find_violated_bound(resource, amount)?));
            let find_limit_violation = || {
                let limit = limit.filter(|limit| request.round_up_for(resource) > limit.round_up_for(resource))?;
                let defaulted = !declared.limits.iter().any(|(name, _)| name == resource);
                Some((request, false, Bound::Limit { limit, defaulted }))
            };
            let reserved = (resource == "pods" && container.is_some()).then_some((request, false, Bound::Reserved));
            let violation = reserved
                .or_else(|| find_range_violation(request, false))
                .or_else(|| find_range_violation(limit?, true))
                .or_else(find_limit_violation);
            if let Some((amount, is_limit, bound)) = violation {
                let map = if is_limit { "limits" } else { "requests" };
                let field =
                    build_resource_path(&self.set, container.map(|(list, index, _)| (list, index)), map, resource);
                self.violations.push(LimitViolation {
                    field,
                    container: container.map(|(_, _, name)| name),
                    resource,
                    amount,
                    is_limit,
                    bound,
                });
            }
        }
        requests
    }

    fn check_total(&mut self, total: &ResourceList<'a>, bounds: &Bounds<'a>) {
        for (&resource, &amount) in total {
            if let Some(bound) =
                bounds.find_violated_bound(resource, amount).filter(|_| self.violations.len() < MAX_LIMIT_VIOLATIONS)
            {
                let field = get_request_path(&self.set, resource);
                self.violations.push(LimitViolation {
                    field,
                    container: None,
                    resource,
                    amount,
                    is_limit: false,
                    bound,
                });
            }
        }
    }
}

/// The path of the pod set's largest request for `resource`, or of `containers` if there is none.
pub fn get_request_path(set: &PodSet, resource: &str) -> FieldPath {
    find_explicit_request(set, resource).unwrap_or_else(|| set.get_spec_path("containers"))
}

pub fn find_explicit_request(set: &PodSet, resource: &str) -> Option<FieldPath> {
    let lists = set.spec.list_containers();
    let containers = lists.iter().flat_map(|(list, containers)| {
        containers.iter().enumerate().map(move |(i, container)| (Some((*list, i)), &container.resources))
    });
    let declared = containers.chain([(None, &set.spec.resources)]).filter_map(|(container, resources)| {
        let find = |map, declared: &Amounts| {
            Some((declared.iter().find(|(name, _)| *name == resource)?.1.amount, container, map))
        };
        find("requests", &resources.requests).or_else(|| find("limits", &resources.limits))
    });
    let (_, container, map) = declared.min_by_key(|(amount, ..)| std::cmp::Reverse(*amount))?;
    Some(build_resource_path(set, container, map, resource))
}

/// `container` is the name of its list and its index there; None is the Pod level. `map` is `requests` or `limits`.
pub fn build_resource_path(
    set: &PodSet,
    container: Option<(&'static str, usize)>,
    map: &'static str,
    resource: &str,
) -> FieldPath {
    let to_field = |name: &'static str| Segment::Field(name.into());
    let container = container.into_iter().flat_map(|(list, index)| [to_field(list), Segment::Index(index)]);
    let entry = [to_field("resources"), to_field(map), Segment::Key(resource.to_owned().into())];
    set.extend_spec_path(container.chain(entry))
}
