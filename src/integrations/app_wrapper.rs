//! AppWrapper, whose pod sets are those of the objects that it wraps.

use serde::Deserialize;

use super::deployment::DEPLOYMENT;
use super::job::JOB;
use super::job_set::JOB_SET;
use super::kubeflow::{JAX_JOB, MPI_JOB, PADDLE_JOB, PYTORCH_JOB, TF_JOB, XGBOOST_JOB};
use super::leader_worker_set::LEADER_WORKER_SET;
use super::pod::POD;
use super::ray::{RAY_CLUSTER, RAY_JOB, RAY_SERVICE};
use super::ray_cluster::ClusterSpec;
use super::spark_application::SPARK_APPLICATION;
use super::stateful_set::STATEFUL_SET;
use super::train_job::TRAIN_JOB;
use crate::job::descriptor::{ApiType, KubernetesObject, ManagedBy, ParseOptions, ReleaseDefault, TopologyValidation};
use crate::job::field_path::Segment;
use crate::job::json::{List, Raw, Section, Text};
use crate::job::json_reader::{JsonReader, ParseError, read_type};
use crate::job::pod::PodTemplate;
use crate::job::view::PodSetSpec;
use crate::job::violation::{Violation, ViolationType};
use crate::job::{Capability, Descriptor, FieldPath, JobView, Role, Suspension};
use crate::path;
use crate::text::quote;

const COMPONENTS_PATH: &FieldPath = path!["spec", "components"];
/// Above what a Workload can hold. Each declared pod set reads its component again, so further ones are only counted.
const MAX_PARSED_POD_SETS: usize = 20;

/// The kinds whose pod sets Kueue infers, and then those that need `podSets`.
static COMPONENT_KINDS: [&Descriptor; 17] = [
    &POD,
    &DEPLOYMENT,
    &STATEFUL_SET,
    &JOB,
    &JOB_SET,
    &PYTORCH_JOB,
    &RAY_CLUSTER,
    &RAY_JOB,
    &RAY_SERVICE,
    &TF_JOB,
    &XGBOOST_JOB,
    &PADDLE_JOB,
    &JAX_JOB,
    &MPI_JOB,
    &TRAIN_JOB,
    &SPARK_APPLICATION,
    &LEADER_WORKER_SET,
];

pub static APP_WRAPPER: Descriptor = Descriptor {
    api: ApiType { api_version: "workload.codeflare.dev/v1beta2", kind: "AppWrapper", plural: "appwrappers" },
    framework: Some("workload.codeflare.dev/appwrapper"),
    release_default: ReleaseDefault::Enabled,
    role: Role::Job,
    suspension: Suspension::Field(path!["spec", "suspend"]),
    managed_by: Some(ManagedBy {
        path: path!["spec", "managedBy"],
        default: "workload.codeflare.dev/appwrapper-controller",
    }),
    capabilities: &[Capability::ParentOfJobs, Capability::CopiesLabels, Capability::PartialParsing],
    topology_validation: TopologyValidation::Never,
    pod_set_fields: &[COMPONENTS_PATH],
    children: &COMPONENT_KINDS,
    child_job_label: Some("workload.codeflare.dev/appwrapper"),
    parse,
    ..Descriptor::METADATA_ONLY
};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Spec<'a> {
    suspend: Option<bool>,
    managed_by: Option<Text<'a>>,
    components: List<Component<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a", expecting = "a component")]
struct Component<'a> {
    pod_sets: List<DeclaredPodSet<'a>>,
    template: Raw<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a", expecting = "a pod set")]
struct DeclaredPodSet<'a> {
    path: Text<'a>,
    replicas: Option<i32>,
}

fn parse<'a>(reader: &mut JsonReader<'a>, options: ParseOptions) -> Result<JobView<'a>, ParseError> {
    let KubernetesObject { metadata, mut spec, .. } = KubernetesObject::<Section<Spec>>::read(reader)?;
    let mut view =
        JobView { managed_by: spec.managed_by.take(), ..JobView::new(metadata, spec.suspend, spec.present.into()) };
    for (index, component) in spec.components.iter().enumerate() {
        let path = COMPONENTS_PATH.index(index);
        add_component(&mut view, component, &path, options)
            .map_err(|error| ParseError { path: path.field("template").join(&error.path), ..error })?;
    }
    // A generated name ends in five more characters.
    let suffix = if view.metadata.name.is_empty() { "xxxxx" } else { "" };
    for (index, set) in view.pod_sets.iter_mut().enumerate() {
        set.name = Text(format!("{:.253}{suffix}-{index}", view.metadata.get_name_or_prefix()).into());
        remove_ignored_fields(&mut set.template);
    }
    Ok(view)
}

fn add_component<'a>(
    view: &mut JobView<'a>,
    component: &Component<'a>,
    path: &FieldPath,
    options: ParseOptions,
) -> Result<(), ParseError> {
    let (object, object_path) = (component.template, path.field("template"));
    for (index, declared) in component.pod_sets.iter().enumerate() {
        if view.pod_sets.len() >= MAX_PARSED_POD_SETS {
            view.pod_sets.push(PodSetSpec::new(object_path.clone(), Section::default(), 0));
            continue;
        }
        let template_path = parse_template_path(&declared.path);
        let template: Section<PodTemplate> =
            template_path.as_ref().map_or_default(|path| object.resolve(path).value).read()?;
        if !template.spec.present {
            let problem = format!("has a pod set whose path {} leads to no Pod template", quote(&declared.path));
            let field = path.field("podSets").index(index).field("path");
            view.violations.push(Violation::new(
                ViolationType::PodSetError,
                field,
                problem,
                "Give a path such as template.spec.template.",
            ));
        }
        view.pod_sets.push(PodSetSpec::new(
            object_path.join(&template_path.unwrap_or_default()),
            template,
            declared.replicas.unwrap_or(1).into(),
        ));
    }

    let [api_version, kind] = read_type(object.json());
    let Some(descriptor) = COMPONENT_KINDS.iter().find(|descriptor| descriptor.api.is(&api_version, &kind)) else {
        return Ok(());
    };
    if !component.pod_sets.is_empty() {
        return Ok(());
    }
    let first_index = view.pod_sets.len();
    match descriptor.api.kind {
        "Pod" => view.pod_sets.push(PodSetSpec::new(FieldPath::default(), object.read()?, 1)),
        "RayCluster" => add_ray_cluster(view, object, path!["spec"], path)?,
        "RayJob" => add_ray_cluster(view, object, path!["spec", "rayClusterSpec"], path)?,
        "Deployment" | "StatefulSet" | "Job" | "JobSet" | "PyTorchJob" => {
            let job = (descriptor.parse)(&mut JsonReader::new(object.json()), ParseOptions { descriptor, ..options })?;
            for set in job.pod_sets {
                let count = job
                    .replicas
                    .map_or(set.replicas.saturating_mul(set.pods_per_replica), |replicas| replicas.desired.into());
                view.pod_sets.push(PodSetSpec {
                    replicas: 1,
                    pods_per_replica: count,
                    finished_count: 0,
                    job_template: None,
                    ..set
                });
            }
        }
        kind => {
            let problem = format!("wraps a {kind}, whose Pods Kueue does not find by itself");
            view.violations.push(Violation::new(
                ViolationType::Uncounted,
                path.field("podSets"),
                problem,
                "List its Pod templates in the component's podSets.",
            ));
        }
    }
    for set in view.pod_sets.iter_mut().skip(first_index) {
        set.path = object_path.join(&set.path);
    }
    Ok(())
}

/// Kueue counts only the groups' `replicas`, and none of the containers and Pods that KubeRay adds.
fn add_ray_cluster<'a>(
    view: &mut JobView<'a>,
    object: Raw<'a>,
    cluster_path: &FieldPath,
    component_path: &FieldPath,
) -> Result<(), ParseError> {
    let cluster: Section<ClusterSpec> = object
        .resolve(cluster_path)
        .value
        .read()
        .map_err(|error| ParseError { path: cluster_path.join(&error.path), ..error })?;
    let ClusterSpec { head_group_spec, worker_group_specs, enable_in_tree_autoscaling, .. } = cluster.value;
    let mut add_violation = |field: FieldPath, problem: &'static str, fix: &'static str| {
        view.violations.push(Violation::new(
            ViolationType::Uncounted,
            component_path.field("template").join(&field),
            problem,
            fix,
        ));
    };
    if enable_in_tree_autoscaling == Some(true) {
        add_violation(
            cluster_path.field("enableInTreeAutoscaling"),
            "wraps a Ray cluster with autoscaling, which Kueue does not follow",
            "Disable it, or queue the Ray object itself as an elastic job.",
        );
    }
    let is_job = cluster_path.segments().len() > 1;
    let mode = object.resolve(path!["spec", "submissionMode"]).value.parse::<Text>();
    if is_job && matches!(mode.as_deref(), None | Some("K8sJobMode" | "SidecarMode")) {
        add_violation(
            path!["spec", "submissionMode"].clone(),
            "wraps a RayJob, whose submitter Kueue does not count",
            "Use submissionMode HTTPMode, or queue the RayJob itself.",
        );
    }
    if head_group_spec.present {
        view.pod_sets.push(PodSetSpec::new(
            cluster_path.join(path!["headGroupSpec", "template"]),
            head_group_spec.value.template,
            1,
        ));
    }
    for (index, group) in worker_group_specs.value.0.into_iter().enumerate() {
        let group_path = cluster_path.field("workerGroupSpecs").index(index);
        if group.num_of_hosts > Some(1) {
            add_violation(
                group_path.field("numOfHosts"),
                "wraps a Ray group with several hosts for each replica, of which Kueue counts one",
                "List the group in the component's podSets, with replicas times numOfHosts.",
            );
        }
        view.pod_sets.push(PodSetSpec::new(
            group_path.field("template"),
            group.template,
            group.replicas.unwrap_or(1).into(),
        ));
    }
    Ok(())
}

/// Parses `template.spec.workerGroupSpecs[0].template` into a path below the component's `template`.
fn parse_template_path(text: &str) -> Option<FieldPath> {
    // Each segment reads the JSON below it again.
    const MAX_SEGMENTS: usize = 16;
    let mut parts = text.split(['.', '[']).filter(|part| !part.is_empty());
    parts.next().filter(|first| *first == "template")?;
    let to_segment = |part: &str| match part.strip_suffix(']') {
        Some(index) => index.parse().ok().map(Segment::Index),
        None => Some(Segment::Field(part.to_owned().into())),
    };
    parts
        .take(MAX_SEGMENTS + 1)
        .map(to_segment)
        .collect::<Option<FieldPath>>()
        .filter(|path| path.segments().len() <= MAX_SEGMENTS)
}

/// Kueue copies only some fields of a wrapped template into the Workload.
fn remove_ignored_fields(template: &mut PodTemplate) {
    let spec = &mut *template.spec;
    (spec.runtime_class_name, spec.resources, spec.resource_claims) = Default::default();
    spec.is_partial = true;
    for container in &mut spec.init_containers.0 {
        container.restart_policy = Text::default();
    }
}
