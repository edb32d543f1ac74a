//! KubeRay's kinds: RayCluster, and RayJob and RayService, which each create one.

use serde::Deserialize;

use super::job::JOB;
use super::pod::POD;
use super::ray_cluster::{ClusterSpec, add_cluster};
use crate::job::descriptor::{ApiType, KubernetesObject, ManagedBy, ParseOptions, ReleaseDefault};
use crate::job::gates::Feature;
use crate::job::json::{Entries, Raw, Section, Text};
use crate::job::json_reader::{JsonReader, ParseError};
use crate::job::keys::{ELASTIC_GATE, Key, MULTIKUEUE_CONTROLLER};
use crate::job::pod::{Container, PodTemplate};
use crate::job::quantity::Quantity;
use crate::job::view::PodSetSpec;
use crate::job::violation::{Condition, Violation};
use crate::job::{Capability, Descriptor, FieldPath, JobView, Role, Suspension};
use crate::path;

const SELECTOR_PATH: &FieldPath = path!["spec", "clusterSelector"];
const JOB_CLUSTER_PATH: &FieldPath = path!["spec", "rayClusterSpec"];
const SHUTDOWN_PATH: &FieldPath = path!["spec", "shutdownAfterJobFinishes"];
const SUBMITTER_PATH: &FieldPath = path!["spec", "submitterPodTemplate"];
const UPGRADE_TYPE_PATH: &FieldPath = path!["spec", "upgradeStrategy", "type"];

const RAY_KIND: Descriptor = Descriptor {
    release_default: ReleaseDefault::Enabled,
    role: Role::Job,
    suspension: Suspension::Field(path!["spec", "suspend"]),
    managed_by: Some(ManagedBy { path: path!["spec", "managedBy"], default: "ray.io/kuberay-operator" }),
    capabilities: &[
        Capability::ParentOfJobs,
        Capability::CopiesLabels,
        Capability::PartialParsing,
        Capability::PodSetGroups,
        Capability::QueuedUpdatesOnly,
        Capability::Elastic,
        Capability::ElasticGate,
    ],
    ..Descriptor::METADATA_ONLY
};

pub static RAY_CLUSTER: Descriptor = Descriptor {
    api: ApiType { api_version: "ray.io/v1", kind: "RayCluster", plural: "rayclusters" },
    framework: Some("ray.io/raycluster"),
    other_template_paths: &[path!["spec", "headGroupSpec", "template"]],
    pod_set_fields: &[
        path!["spec", "workerGroupSpecs"],
        path!["spec", "headGroupSpec"],
        path!["spec", "enableInTreeAutoscaling"],
        path!["spec", "autoscalerOptions"],
        path!["spec", "gcsFaultToleranceOptions"],
    ],
    children: &[&POD, &JOB],
    parse: parse_cluster,
    ..RAY_KIND
};

pub static RAY_JOB: Descriptor = Descriptor {
    api: ApiType { api_version: "ray.io/v1", kind: "RayJob", plural: "rayjobs" },
    framework: Some("ray.io/rayjob"),
    // Its RayCluster gets the elastic gate instead.
    capabilities: &[
        Capability::ParentOfJobs,
        Capability::CopiesLabels,
        Capability::PartialParsing,
        Capability::PodSetGroups,
        Capability::QueuedUpdatesOnly,
        Capability::Elastic,
    ],
    other_template_paths: &[path!["spec", "rayClusterSpec", "headGroupSpec", "template"]],
    pod_set_fields: &[JOB_CLUSTER_PATH, SELECTOR_PATH, SHUTDOWN_PATH, SUBMITTER_PATH, path!["spec", "submissionMode"]],
    children: &[&RAY_CLUSTER, &JOB],
    parse: parse_job,
    ..RAY_KIND
};

pub static RAY_SERVICE: Descriptor = Descriptor {
    api: ApiType { api_version: "ray.io/v1", kind: "RayService", plural: "rayservices" },
    framework: Some("ray.io/rayservice"),
    suspension: Suspension::Field(path!["spec", "rayClusterConfig", "suspend"]),
    other_template_paths: &[path!["spec", "rayClusterConfig", "headGroupSpec", "template"]],
    pod_set_fields: &[
        path!["spec", "rayClusterConfig", "workerGroupSpecs"],
        path!["spec", "rayClusterConfig", "headGroupSpec"],
        path!["spec", "rayClusterConfig", "enableInTreeAutoscaling"],
        path!["spec", "rayClusterConfig", "autoscalerOptions"],
        path!["spec", "rayClusterConfig", "gcsFaultToleranceOptions"],
        UPGRADE_TYPE_PATH,
    ],
    children: &[&RAY_CLUSTER],
    parse: parse_service,
    ..RAY_KIND
};

fn parse_cluster<'a>(reader: &mut JsonReader<'a>, options: ParseOptions) -> Result<JobView<'a>, ParseError> {
    let KubernetesObject { metadata, mut spec, .. } = KubernetesObject::<Section<ClusterSpec>>::read(reader)?;
    let mut view =
        JobView { managed_by: spec.managed_by.take(), ..JobView::new(metadata, spec.suspend, spec.present.into()) };
    let is_autoscaled = spec.enable_in_tree_autoscaling == Some(true);
    add_cluster(&mut view, path!["spec"], spec, options.version);

    if view.metadata.annotations.has(Key::ElasticJob) {
        for set in view.pod_sets.iter().filter(|set| !set.template.spec.has_gate(ELASTIC_GATE)) {
            view.violations.push(Violation::unsupported(
                Condition::QUEUED_ELASTIC,
                set.path.join(path!["spec", "schedulingGates"]),
                format!("is elastic, but {} lacks the scheduling gate that makes new Pods wait for quota", set.path),
                format!("Add the scheduling gate {ELASTIC_GATE}."),
            ));
        }
    }
    if is_autoscaled && view.managed_by.as_deref() == Some(MULTIKUEUE_CONTROLLER) {
        view.violations.push(Violation::unsupported(
            Condition::QUEUED_ELASTIC,
            path!["spec", "enableInTreeAutoscaling"].clone(),
            "enables autoscaling, which MultiKueue does not support",
            "Disable it, or use a queue without MultiKueue.",
        ));
    }
    Ok(view)
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct JobSpec<'a> {
    suspend: Option<bool>,
    managed_by: Option<Text<'a>>,
    cluster_selector: Section<Entries<'a, Raw<'a>>>,
    shutdown_after_job_finishes: Option<bool>,
    submission_mode: Option<Text<'a>>,
    submitter_pod_template: Section<PodTemplate<'a>>,
    ray_cluster_spec: Section<ClusterSpec<'a>>,
}

fn parse_job<'a>(reader: &mut JsonReader<'a>, options: ParseOptions) -> Result<JobView<'a>, ParseError> {
    let KubernetesObject { metadata, spec, .. } = KubernetesObject::<Section<JobSpec>>::read(reader)?;
    let (spec_depth, spec) = (spec.present.into(), spec.value);
    let mut view = JobView { managed_by: spec.managed_by, ..JobView::new(metadata, spec.suspend, spec_depth) };
    let has_selector = !spec.cluster_selector.0.is_empty();
    let mut add_violation = |path: &FieldPath, problem, fix| {
        view.violations.push(Violation::unsupported(Condition::QUEUED, path.clone(), problem, fix))
    };
    match (has_selector, spec.ray_cluster_spec.present) {
        (true, false) => view.is_skipped = true,
        (true, true) => add_violation(
            SELECTOR_PATH,
            "selects an existing cluster and also defines one",
            "Remove spec.clusterSelector or spec.rayClusterSpec.",
        ),
        (false, false) => {
            add_violation(JOB_CLUSTER_PATH, "defines no cluster and selects none", "Set spec.rayClusterSpec.")
        }
        (false, true) if spec.shutdown_after_job_finishes == Some(true) => {}
        (false, true) => add_violation(
            SHUTDOWN_PATH,
            "would keep its cluster running after Kueue has released its quota",
            "Set spec.shutdownAfterJobFinishes to true.",
        ),
    }
    view.has_unknown_pod_sets = !spec.ray_cluster_spec.present;
    if view.has_unknown_pod_sets {
        return Ok(view);
    }

    add_cluster(&mut view, JOB_CLUSTER_PATH, spec.ray_cluster_spec, options.version);
    match (spec.submission_mode.as_deref(), view.pod_sets.first_mut()) {
        (None | Some("K8sJobMode"), _) => {
            let mut template = spec.submitter_pod_template;
            if !template.present {
                template.spec.containers.0.push(build_submitter());
            }
            let submitter = PodSetSpec::new(SUBMITTER_PATH.clone(), template, 1).with_name(Text("submitter".into()));
            view.pod_sets.push(PodSetSpec { is_auxiliary: true, ..submitter });
        }
        (Some("SidecarMode"), Some(head)) => head.template.spec.containers.0.push(build_submitter()),
        _ => {}
    }
    Ok(view)
}

fn build_submitter<'a>() -> Container<'a> {
    let requests = [("cpu", Quantity::from_millis(500)), ("memory", Quantity::from_mebibytes(200))];
    Container::new(
        "ray-job-submitter",
        &requests,
        &[("cpu", Quantity::units(1)), ("memory", Quantity::from_mebibytes(1024))],
    )
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct ServiceSpec<'a> {
    managed_by: Option<Text<'a>>,
    upgrade_strategy: Section<UpgradeStrategy<'a>>,
    ray_cluster_config: Section<ClusterSpec<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct UpgradeStrategy<'a> {
    r#type: Text<'a>,
}

fn parse_service<'a>(reader: &mut JsonReader<'a>, options: ParseOptions) -> Result<JobView<'a>, ParseError> {
    let KubernetesObject { metadata, spec, .. } = KubernetesObject::<Section<ServiceSpec>>::read(reader)?;
    let spec_depth = usize::from(spec.present) + usize::from(spec.ray_cluster_config.present);
    let ServiceSpec { managed_by, upgrade_strategy, ray_cluster_config } = spec.value;
    let mut view = JobView { managed_by, ..JobView::new(metadata, ray_cluster_config.suspend, spec_depth) };
    add_cluster(&mut view, path!["spec", "rayClusterConfig"], ray_cluster_config, options.version);
    if spec_depth == 0 {
        view.pod_sets.iter_mut().for_each(|set| set.missing_depth += 1);
    }
    if &*upgrade_strategy.r#type != "None" {
        view.violations.push(Violation::unsupported(
            Condition { feature: Some(Feature::RayServiceUpgradeStrategy), ..Condition::QUEUED_NOT_ELASTIC },
            UPGRADE_TYPE_PATH.clone(),
            "would run a second cluster without quota during an upgrade",
            r#"Set spec.upgradeStrategy.type to None, or the annotation kueue.x-k8s.io/elastic-job to "true"."#,
        ));
    }
    Ok(view)
}
