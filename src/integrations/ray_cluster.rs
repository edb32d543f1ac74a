//! The cluster spec that Ray's three kinds share.

use serde::Deserialize;

use crate::job::field_path::Segment;
use crate::job::json::{List, Raw, Section, Text};
use crate::job::pod::{Container, PodTemplate, Resources, set_amount};
use crate::job::quantity::Quantity;
use crate::job::version::{Behavior, KueueVersion};
use crate::job::view::PodSetSpec;
use crate::job::violation::{Condition, Violation, ViolationType};
use crate::job::{FieldPath, JobView};
use crate::path;

const HEAD_NAME: &str = "head";
const FAULT_TOLERANCE_ANNOTATION: &str = "ray.io/ft-enabled";

/// What the Redis cleanup Job requests, which later runs on the head's quota.
const CLEANUP_REQUESTS: [(&str, Quantity); 2] =
    [("cpu", Quantity::from_millis(200)), ("memory", Quantity::from_mebibytes(256))];
const AUTOSCALER_RESOURCES: [(&str, Quantity); 2] =
    [("cpu", Quantity::from_millis(500)), ("memory", Quantity::from_mebibytes(512))];

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
pub struct ClusterSpec<'a> {
    pub suspend: Option<bool>,
    pub managed_by: Option<Text<'a>>,
    pub enable_in_tree_autoscaling: Option<bool>,
    autoscaler_options: Section<AutoscalerOptions<'a>>,
    gcs_fault_tolerance_options: Raw<'a>,
    pub head_group_spec: Section<GroupSpec<'a>>,
    pub worker_group_specs: List<GroupSpec<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct AutoscalerOptions<'a> {
    resources: Section<Resources<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a", expecting = "a group")]
pub struct GroupSpec<'a> {
    group_name: Text<'a>,
    pub replicas: Option<i32>,
    min_replicas: Option<i32>,
    max_replicas: Option<i32>,
    pub num_of_hosts: Option<i32>,
    pub template: Section<PodTemplate<'a>>,
}

impl GroupSpec<'_> {
    fn count_pods(&self, is_clamped: bool) -> i64 {
        // The CRD's default, which a manifest lacks.
        let mut replicas = self.replicas.unwrap_or(0);
        if is_clamped {
            replicas = replicas.min(self.max_replicas.unwrap_or(i32::MAX)).max(self.min_replicas.unwrap_or(0));
        }
        i64::from(replicas) * i64::from(self.num_of_hosts.unwrap_or(1).max(1))
    }
}

/// Adds the pod sets and the violations of the cluster spec at `path` to `view`.
pub fn add_cluster<'a>(
    view: &mut JobView<'a>,
    path: &FieldPath,
    spec: Section<ClusterSpec<'a>>,
    version: KueueVersion,
) {
    let has_spec = spec.present;
    let ClusterSpec {
        enable_in_tree_autoscaling,
        autoscaler_options,
        gcs_fault_tolerance_options,
        head_group_spec,
        worker_group_specs,
        ..
    } = spec.value;
    let missing_depth = usize::from(!has_spec) + usize::from(!head_group_spec.present);
    let mut head = PodSetSpec::new(path.join(path!["headGroupSpec", "template"]), head_group_spec.value.template, 1);
    head.missing_depth += missing_depth;

    let annotation = view.metadata.annotations.get_any(FAULT_TOLERANCE_ANNOTATION);
    if !gcs_fault_tolerance_options.is_null() || annotation.is_some_and(|value| value.eq_ignore_ascii_case("true")) {
        view.violations.extend(reserve_for_cleanup(&mut head));
    }
    if enable_in_tree_autoscaling == Some(true) {
        let mut autoscaler = Container::new("autoscaler", &AUTOSCALER_RESOURCES, &AUTOSCALER_RESOURCES);
        if autoscaler_options.resources.present {
            autoscaler.resources = autoscaler_options.value.resources;
        }
        head.template.spec.containers.0.push(autoscaler);
        view.violations.push(Violation::unsupported(
            Condition::QUEUED_NOT_ELASTIC,
            path.field("enableInTreeAutoscaling"),
            "enables autoscaling, which would add Pods that have no quota",
            r#"Disable it, or set the annotation kueue.x-k8s.io/elastic-job to "true"."#,
        ));
    }

    let (groups, max_groups) = (worker_group_specs.value.0, version.get_max_pod_sets() - 1);
    if groups.len() > max_groups {
        let problem = format!("has {} worker groups, but Kueue takes at most {max_groups}", groups.len());
        let violation = Violation::unsupported(
            Condition::QUEUED,
            path.field("workerGroupSpecs"),
            problem,
            "Merge the groups that are alike.",
        );
        view.violations.push(Violation { excess: Some((groups.len() - max_groups) as i64), ..violation });
    }
    // One more for a RayJob's submitter.
    view.pod_sets.reserve_exact(groups.len() + 2);
    view.pod_sets.push(head.with_name(Text(HEAD_NAME.into())));
    for (index, group) in groups.into_iter().enumerate() {
        let build_path = |field: &'static str| {
            path.extend([
                Segment::Field("workerGroupSpecs".into()),
                Segment::Index(index),
                Segment::Field(field.into()),
            ])
        };
        if &*group.group_name == HEAD_NAME {
            let problem = r#"has a worker group named "head", which Kueue reserves for the head group"#;
            view.violations.push(Violation::unsupported(
                Condition::QUEUED,
                build_path("groupName"),
                problem,
                "Rename the group.",
            ));
        }
        let pod_count = group.count_pods(version.has_behavior(Behavior::RayReplicaBounds));
        let clamped_count = Some(group.count_pods(true)).filter(|count| *count < pod_count);
        let pod_set = PodSetSpec::new(build_path("template"), group.template, pod_count);
        view.pod_sets.push(PodSetSpec { name: group.group_name, clamped_count, ..pod_set });
    }
}

fn reserve_for_cleanup(head: &mut PodSetSpec) -> Option<Violation> {
    let Some(container) = head.template.spec.containers.0.first_mut() else {
        let (path, problem) =
            (head.path.join(path!["spec", "containers"]), "enables GCS fault tolerance, but its head has no container");
        return Some(Violation::new(ViolationType::PodSetError, path, problem, "Add the Ray container."));
    };
    let requests = &mut container.resources.requests;
    for (name, minimum) in CLEANUP_REQUESTS {
        if !requests.iter().any(|(existing, request)| existing == name && request.amount >= minimum) {
            set_amount(requests, Text(name.into()), minimum);
        }
    }
    None
}
