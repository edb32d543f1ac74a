//! The Spark operator's SparkApplication, whose Pod templates are computed from its driver and executor settings.

use serde::Deserialize;

use super::pod::POD;
use super::spark_resources::{RoleSettings, parse_memory_quantity};
use crate::job::descriptor::{ApiType, KubernetesObject, ParseOptions};
use crate::job::json::{Entries, List, Raw, Section, Text};
use crate::job::json_reader::{JsonReader, ParseError};
use crate::job::metadata::{KeyValues, ObjectMetadata};
use crate::job::pod::{Container, PodSpec, PodTemplate, set_amount};
use crate::job::quantity::Quantity;
use crate::job::version::Behavior;
use crate::job::view::{Derivation, PodSetSpec};
use crate::job::violation::{Condition, Violation, ViolationType};
use crate::job::{Capability, Descriptor, FieldPath, JobView, Patch, Role, Suspension};
use crate::path;
use crate::text::quote;

const MODE_PATH: &FieldPath = path!["spec", "mode"];
const DYNAMIC_ALLOCATION_PATH: &FieldPath = path!["spec", "dynamicAllocation", "enabled"];
const NO_MODE_PROBLEM: &str = "has no mode, and Kueue can queue only a driver that runs in a Pod";

pub static SPARK_APPLICATION: Descriptor = Descriptor {
    api: ApiType { api_version: "sparkoperator.k8s.io/v1beta2", kind: "SparkApplication", plural: "sparkapplications" },
    framework: Some("sparkoperator.k8s.io/sparkapplication"),
    role: Role::Job,
    suspension: Suspension::Field(path!["spec", "suspend"]),
    capabilities: &[
        Capability::ParentOfJobs,
        Capability::PodsOwnChildren,
        Capability::CopiesLabels,
        Capability::PartialParsing,
        Capability::NoPrebuiltWorkload,
        Capability::QueuedUpdatesOnly,
    ],
    pod_set_fields: &[
        path!["spec", "executor"],
        path!["spec", "driver"],
        path!["spec", "sparkConf"],
        path!["spec", "type"],
        path!["spec", "memoryOverheadFactor"],
        MODE_PATH,
        DYNAMIC_ALLOCATION_PATH,
    ],
    children: &[&POD],
    parse,
    get_api_defaults,
    ..Descriptor::METADATA_ONLY
};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Spec<'a> {
    suspend: Option<bool>,
    mode: Text<'a>,
    r#type: Text<'a>,
    memory_overhead_factor: Text<'a>,
    spark_conf: Section<Entries<'a, Text<'a>>>,
    dynamic_allocation: Section<DynamicAllocation>,
    driver: Section<RoleSpec<'a>>,
    executor: Section<RoleSpec<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct DynamicAllocation {
    enabled: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct RoleSpec<'a> {
    instances: Option<i32>,
    cores: Option<i32>,
    core_request: Option<Text<'a>>,
    core_limit: Option<Text<'a>>,
    memory: Option<Text<'a>>,
    memory_limit: Option<Text<'a>>,
    memory_overhead: Option<Text<'a>>,
    gpu: Section<Gpu<'a>>,
    sidecars: List<Container<'a>>,
    init_containers: List<Container<'a>>,
    node_selector: Raw<'a>,
    affinity: Raw<'a>,
    tolerations: Raw<'a>,
    priority_class_name: Text<'a>,
    labels: Section<KeyValues<'a>>,
    annotations: Section<KeyValues<'a>>,
    template: Section<RoleTemplate<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Gpu<'a> {
    name: Text<'a>,
    quantity: Option<i64>,
}

/// Kueue does not read the template's spec.
#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct RoleTemplate<'a> {
    metadata: Section<ObjectMetadata<'a>>,
}

fn parse<'a>(reader: &mut JsonReader<'a>, options: ParseOptions) -> Result<JobView<'a>, ParseError> {
    let KubernetesObject { metadata, spec, .. } = KubernetesObject::<Section<Spec>>::read(reader)?;
    let (mut view, spec) = (JobView::new(metadata, spec.suspend, spec.present.into()), spec.value);
    if &*spec.mode != "cluster" {
        let problem = match &*spec.mode {
            "" => NO_MODE_PROBLEM.to_owned(),
            mode => format!("has the mode {}, and Kueue can queue only a driver that runs in a Pod", quote(mode)),
        };
        view.violations.push(Violation::unsupported(
            Condition::QUEUED,
            MODE_PATH.clone(),
            problem,
            "Set spec.mode to cluster.",
        ));
    }
    if spec.dynamic_allocation.enabled == Some(true) {
        view.violations.push(Violation::unsupported(
            Condition::QUEUED_NOT_ELASTIC,
            DYNAMIC_ALLOCATION_PATH.clone(),
            "enables dynamic allocation, which would add executors that have no quota",
            "Disable it, and set spec.executor.instances.",
        ));
    }

    let executor_count = spec.executor.instances.unwrap_or(0);
    for (role, role_spec, count) in
        [("driver", spec.driver.value, 1), ("executor", spec.executor.value, executor_count)]
    {
        let settings = RoleSettings {
            role,
            properties: &spec.spark_conf,
            application_type: &spec.r#type,
            overhead_factor: &spec.memory_overhead_factor,
            core_request: role_spec.core_request.as_deref(),
            cores: role_spec.cores,
            memory: role_spec.memory.as_deref(),
            memory_overhead: role_spec.memory_overhead.as_deref(),
        };
        let has_effective_requests = options.version.has_behavior(Behavior::SparkEffectiveRequests);
        let container = build_main_container(&role_spec, &settings, has_effective_requests, &mut view.violations);
        if !has_effective_requests && count > 0 {
            view.violations.extend(list_uncounted_requests(&container, &settings));
        }
        view.pod_sets.push(build_pod_set(role, role_spec, container, count));
    }
    Ok(view)
}

fn build_main_container<'a>(
    spec: &RoleSpec<'a>,
    settings: &RoleSettings,
    has_effective_requests: bool,
    violations: &mut Vec<Violation>,
) -> Container<'a> {
    const CPU_FIX: &str = r#"Write a quantity such as "2" or "500m"."#;
    const MEMORY_FIX: &str = "Write a whole number with a lower-case unit, such as 4g or 512m.";
    // None for a field that is unset, and Some(None) for one that is invalid.
    let parse_cpu = |text: &Option<Text>| text.as_ref().map(|text| text.parse::<Quantity>().ok());
    let parse_memory = |text: &Option<Text>| text.as_ref().map(|text| parse_memory_quantity(text));
    let (cpu, memory) = match has_effective_requests {
        true => (Some(settings.compute_cpu()), Some(settings.compute_memory())),
        false => (parse_cpu(&spec.core_request), parse_memory(&spec.memory)),
    };
    let mut container = Container::new(settings.role, &[], &[]);
    for (field, text, amount, resource, is_limit) in [
        ("coreRequest", &spec.core_request, cpu, "cpu", false),
        ("memory", &spec.memory, memory, "memory", false),
        ("coreLimit", &spec.core_limit, parse_cpu(&spec.core_limit), "cpu", true),
        ("memoryLimit", &spec.memory_limit, parse_memory(&spec.memory_limit), "memory", true),
    ] {
        let resources = &mut *container.resources;
        match amount {
            Some(Some(amount)) => set_amount(
                if is_limit { &mut resources.limits } else { &mut resources.requests },
                Text(resource.into()),
                amount,
            ),
            Some(None) => {
                let problem = match text {
                    Some(text) => {
                        format!("has spec.{}.{field} {}, which Kueue cannot parse", settings.role, quote(text))
                    }
                    None => format!("has a {resource} setting for its {} that Kueue cannot parse", settings.role),
                };
                let fix = if resource == "cpu" { CPU_FIX } else { MEMORY_FIX };
                violations.push(Violation::new(
                    ViolationType::PodSetError,
                    path!["spec"].field(settings.role).field(field),
                    problem,
                    fix,
                ));
            }
            None => {}
        }
    }
    if let Some(count @ 1..) = spec.gpu.quantity.filter(|_| !spec.gpu.name.is_empty()) {
        set_amount(&mut container.resources.limits, spec.gpu.name.clone(), Quantity::units(count));
    }
    container
}

/// The default memory overhead is never counted either, but no change to the application would fix that.
fn list_uncounted_requests(container: &Container, settings: &RoleSettings) -> Vec<Violation> {
    let (resources, role) = (&container.resources, settings.role);
    let has_fixable_memory = settings.memory.is_none() || settings.get_explicit_overhead().is_some();
    let memory = settings.compute_memory().filter(|_| has_fixable_memory);
    let memory_field = if settings.memory.is_none() { "memory" } else { "memoryOverhead" };
    let mut violations = Vec::new();
    for (resource, actual, field) in [("cpu", settings.compute_cpu(), "cores"), ("memory", memory, memory_field)] {
        let counted = resources.requests.iter().chain(resources.limits.iter()).find(|(name, _)| *name == resource);
        let counted = counted.map_or(Quantity::ZERO, |(_, quantity)| quantity.amount);
        let Some(actual) = actual.filter(|actual| *actual > counted) else { continue };
        let (actual, counted) = (actual.format_for(resource), counted.format_for(resource));
        let fix = match field {
            "cores" => format!("Set spec.{role}.coreRequest to \"{actual}\"."),
            "memory" => format!("Set spec.{role}.memory."),
            _ => "Ask an administrator to upgrade Kueue.".to_owned(),
        };
        let problem = format!(
            "requests {actual} {resource} per {role}, of which Kueue before 0.18.10 and 0.19.6 counts {counted}"
        );
        violations.push(Violation::new(ViolationType::Uncounted, path!["spec"].field(role).field(field), problem, fix));
    }
    violations
}

fn build_pod_set<'a>(role: &'static str, spec: RoleSpec<'a>, container: Container<'a>, count: i32) -> PodSetSpec<'a> {
    let RoleSpec {
        sidecars: mut containers,
        init_containers,
        node_selector,
        affinity,
        tolerations,
        priority_class_name,
        ..
    } = spec;
    containers.0.insert(0, container);
    let pod_spec = PodSpec {
        containers,
        init_containers,
        node_selector,
        affinity,
        tolerations,
        priority_class_name,
        ..PodSpec::default()
    };
    let mut metadata = spec.template.value.metadata;
    metadata.labels.merge(spec.labels.value);
    metadata.annotations.merge(spec.annotations.value);
    let (path, template) =
        (path!["spec"].field(role), PodTemplate { metadata, spec: Section { present: true, value: pod_spec } });
    let derivation = Some(Box::new(Derivation { spec_path: path.clone() }));
    PodSetSpec {
        name: Text(role.into()),
        derivation,
        ..PodSetSpec::new(path, Section { present: true, value: template }, count.into())
    }
}

/// The Spark operator's webhook sets the mode.
fn get_api_defaults(job: &JobView) -> Patch {
    let mut patch = Patch::default();
    if job.violations.iter().any(|violation| violation.problem == NO_MODE_PROBLEM) {
        patch.set_field(MODE_PATH, job.spec_depth, "cluster".into());
    }
    patch
}
