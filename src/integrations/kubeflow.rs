//! The jobs of Kubeflow's training and MPI operators: one pod set for each replica type.

use serde::Deserialize;

use super::job::JOB;
use super::pod::POD;
use crate::job::descriptor::{ApiType, KubernetesObject, ManagedBy, ParseOptions, ReleaseDefault};
use crate::job::json::{Entries, Section, Text};
use crate::job::json_reader::{JsonReader, ParseError};
use crate::job::keys::Key;
use crate::job::pod::PodTemplate;
use crate::job::view::PodSetSpec;
use crate::job::violation::{Violation, ViolationType};
use crate::job::{Capability, Descriptor, FieldPath, JobView, Role, Suspension};
use crate::path;
use crate::text::quote;

const MANAGED_BY_PATH: &FieldPath = path!["spec", "runPolicy", "managedBy"];
const PRIORITY_CLASS_PATH: &FieldPath = path!["spec", "runPolicy", "schedulingPolicy", "priorityClass"];

const TRAINING_JOB: Descriptor = Descriptor {
    release_default: ReleaseDefault::EnabledBefore019,
    role: Role::Job,
    suspension: Suspension::Field(path!["spec", "runPolicy", "suspend"]),
    managed_by: Some(ManagedBy { path: MANAGED_BY_PATH, default: "kubeflow.org/training-operator" }),
    capabilities: &[Capability::ParentOfJobs, Capability::CopiesLabels, Capability::PartialParsing],
    children: &[&POD],
    ..Descriptor::METADATA_ONLY
};

/// The descriptor fields that follow from the name of the map of replica specs, and from its keys in Kueue's order.
macro_rules! with_replica_types {
    ($base:expr, $field:literal, [$($replica_type:literal),*]) => {
        Descriptor {
            other_template_paths: &[$(path!["spec", $field, {$replica_type}, "template"]),*],
            pod_set_fields: &[path!["spec", $field], PRIORITY_CLASS_PATH],
            parse: |reader, options| parse(reader, options, $field, &[$($replica_type),*]),
            ..$base
        }
    };
}

pub static PYTORCH_JOB: Descriptor = Descriptor {
    api: ApiType { api_version: "kubeflow.org/v1", kind: "PyTorchJob", plural: "pytorchjobs" },
    framework: Some("kubeflow.org/pytorchjob"),
    scale_path: Some(path!["spec", "pytorchReplicaSpecs", { "Worker" }, "replicas"]),
    ..with_replica_types!(TRAINING_JOB, "pytorchReplicaSpecs", ["Master", "Worker"])
};

pub static TF_JOB: Descriptor = Descriptor {
    api: ApiType { api_version: "kubeflow.org/v1", kind: "TFJob", plural: "tfjobs" },
    framework: Some("kubeflow.org/tfjob"),
    ..with_replica_types!(TRAINING_JOB, "tfReplicaSpecs", ["Chief", "Master", "PS", "Worker", "Evaluator"])
};

pub static XGBOOST_JOB: Descriptor = Descriptor {
    api: ApiType { api_version: "kubeflow.org/v1", kind: "XGBoostJob", plural: "xgboostjobs" },
    framework: Some("kubeflow.org/xgboostjob"),
    ..with_replica_types!(TRAINING_JOB, "xgbReplicaSpecs", ["Master", "Worker"])
};

pub static PADDLE_JOB: Descriptor = Descriptor {
    api: ApiType { api_version: "kubeflow.org/v1", kind: "PaddleJob", plural: "paddlejobs" },
    framework: Some("kubeflow.org/paddlejob"),
    ..with_replica_types!(TRAINING_JOB, "paddleReplicaSpecs", ["Master", "Worker"])
};

pub static JAX_JOB: Descriptor = Descriptor {
    api: ApiType { api_version: "kubeflow.org/v1", kind: "JAXJob", plural: "jaxjobs" },
    framework: Some("kubeflow.org/jaxjob"),
    capabilities: &[
        Capability::ParentOfJobs,
        Capability::CopiesLabels,
        Capability::PartialParsing,
        Capability::NoPrebuiltWorkload,
    ],
    ..with_replica_types!(TRAINING_JOB, "jaxReplicaSpecs", ["Worker"])
};

pub static MPI_JOB: Descriptor = Descriptor {
    api: ApiType { api_version: "kubeflow.org/v2beta1", kind: "MPIJob", plural: "mpijobs" },
    framework: Some("kubeflow.org/mpijob"),
    release_default: ReleaseDefault::Enabled,
    managed_by: Some(ManagedBy { path: MANAGED_BY_PATH, default: "kubeflow.org/mpi-operator" }),
    capabilities: &[
        Capability::ParentOfJobs,
        Capability::CopiesLabels,
        Capability::PartialParsing,
        Capability::PodSetGroups,
    ],
    children: &[&POD, &JOB],
    ..with_replica_types!(TRAINING_JOB, "mpiReplicaSpecs", ["Launcher", "Worker"])
};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Spec<'a> {
    run_policy: Section<RunPolicy<'a>>,
    run_launcher_as_worker: Option<bool>,
    /// The API server prunes the other kinds' fields.
    #[serde(rename = "pytorchReplicaSpecs", alias = "tfReplicaSpecs", alias = "xgbReplicaSpecs")]
    #[serde(alias = "paddleReplicaSpecs", alias = "jaxReplicaSpecs", alias = "mpiReplicaSpecs")]
    replica_specs: Section<Entries<'a, Section<ReplicaSpec<'a>>>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct RunPolicy<'a> {
    suspend: Option<bool>,
    managed_by: Option<Text<'a>>,
    scheduling_policy: Section<SchedulingPolicy<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct SchedulingPolicy<'a> {
    priority_class: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct ReplicaSpec<'a> {
    replicas: Option<i32>,
    template: Section<PodTemplate<'a>>,
}

fn parse<'a>(
    reader: &mut JsonReader<'a>,
    options: ParseOptions,
    field: &'static str,
    replica_types: &[&'static str],
) -> Result<JobView<'a>, ParseError> {
    let KubernetesObject { metadata, spec, .. } = KubernetesObject::<Section<Spec>>::read(reader)?;
    let spec_depth = usize::from(spec.present) + usize::from(spec.run_policy.present);
    let Spec { run_policy, run_launcher_as_worker, replica_specs } = spec.value;
    let RunPolicy { suspend, managed_by, scheduling_policy } = run_policy.value;
    let priority_class =
        Some((scheduling_policy.value.priority_class, PRIORITY_CLASS_PATH)).filter(|(name, _)| !name.is_empty());
    let mut view = JobView { managed_by, priority_class, ..JobView::new(metadata, suspend, spec_depth) };

    let mut replica_specs = replica_specs.value.0;
    replica_specs.retain(|(_, replica_spec)| replica_spec.present);
    for (&replica_type, &path) in replica_types.iter().zip(options.descriptor.other_template_paths) {
        if let Some(index) = replica_specs.iter().rposition(|(key, _)| &**key == replica_type) {
            let ReplicaSpec { replicas, template } = replica_specs.remove(index).1.value;
            view.pod_sets.push(
                PodSetSpec::new(path.clone(), template, replicas.unwrap_or(1).into())
                    .with_name(Text(replica_type.into())),
            );
        }
    }
    for (key, _) in replica_specs.iter().filter(|(key, _)| !replica_types.contains(&&**key)).take(replica_types.len()) {
        let intended = replica_types.iter().find(|name| name.eq_ignore_ascii_case(key));
        let fix = intended.map_or_else(
            || format!("Use one of {}.", replica_types.join(", ")),
            |name| format!("Rename it to \"{name}\"."),
        );
        let problem = format!("has the replica type {}, which Kueue ignores", quote(key));
        view.violations.push(Violation::new(
            ViolationType::Uncounted,
            path!["spec"].field(field).key(key),
            problem,
            fix,
        ));
    }
    if let (Some(true), [launcher, worker]) = (run_launcher_as_worker, &mut view.pod_sets[..]) {
        worker.needs_index_offset = !launcher.template.metadata.annotations.has(Key::PodSetGroup);
    }
    Ok(view)
}
