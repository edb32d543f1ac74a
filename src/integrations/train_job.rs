//! Kubeflow Trainer's TrainJob, whose Pod templates are in the runtime that it names.

use serde::Deserialize;
use serde_json::json;

use super::job_set::JOB_SET;
use super::training_runtime::{merge_overrides, parse_pod_sets};
use crate::job::descriptor::{ApiType, KubernetesObject, ManagedBy, ParseOptions, ReleaseDefault};
use crate::job::json::{List, Raw, Section, Text};
use crate::job::json_reader::{JsonReader, ParseError};
use crate::job::view::{MissingItem, PodSetSource};
use crate::job::{Capability, Descriptor, FieldPath, JobView, Role, Suspension};
use crate::path;

const KUEUE_MANAGER: &str = "kueue.x-k8s.io/manager";
const RUNTIME_PATH: &FieldPath = path!["spec", "runtimeRef"];
const PATCHES_PATH: &FieldPath = path!["spec", "runtimePatches"];

pub static TRAIN_JOB: Descriptor = Descriptor {
    api: ApiType { api_version: "trainer.kubeflow.org/v1alpha1", kind: "TrainJob", plural: "trainjobs" },
    framework: Some("trainer.kubeflow.org/trainjob"),
    release_default: ReleaseDefault::Enabled,
    role: Role::Job,
    suspension: Suspension::Field(path!["spec", "suspend"]),
    managed_by: Some(ManagedBy {
        path: path!["spec", "managedBy"],
        default: "trainer.kubeflow.org/trainjob-controller",
    }),
    capabilities: &[Capability::ParentOfJobs, Capability::CopiesLabels, Capability::PartialParsing],
    pod_set_fields: &[RUNTIME_PATH, PATCHES_PATH, path!["spec", "trainer"]],
    children: &[&JOB_SET],
    parse,
    ..Descriptor::METADATA_ONLY
};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Spec<'a> {
    suspend: Option<bool>,
    managed_by: Option<Text<'a>>,
    runtime_ref: Section<RuntimeRef<'a>>,
    trainer: Raw<'a>,
    runtime_patches: Raw<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct RuntimeRef<'a> {
    api_group: Option<Text<'a>>,
    kind: Option<Text<'a>>,
    name: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a", expecting = "a runtime patch")]
struct RuntimePatch<'a> {
    manager: Text<'a>,
}

fn parse<'a>(reader: &mut JsonReader<'a>, _: ParseOptions) -> Result<JobView<'a>, ParseError> {
    let KubernetesObject { metadata, spec, .. } = KubernetesObject::<Section<Spec>>::read(reader)?;
    let spec_depth = usize::from(spec.present);
    let Spec { suspend, managed_by, runtime_ref, trainer, runtime_patches } = spec.value;
    let patches: List<RuntimePatch> =
        runtime_patches.read().map_err(|error| ParseError { path: PATCHES_PATH.join(&error.path), ..error })?;
    let missing_item = patches.iter().all(|patch| &*patch.manager != KUEUE_MANAGER).then_some(MissingItem {
        list_path: PATCHES_PATH,
        existing_depth: spec_depth + usize::from(patches.present),
        // Kueue's controller writes the admitted placement into these maps, and panics without them.
        build_item: || json!({"manager": KUEUE_MANAGER, "trainingRuntimeSpec": {"template": {"spec": {}}}}),
    });
    let RuntimeRef { api_group, kind, name } = runtime_ref.value;
    let source = PodSetSource {
        // The CRD's defaults, which a manifest lacks.
        group: api_group.unwrap_or(Text("trainer.kubeflow.org".into())),
        kind: kind.unwrap_or(Text("ClusterTrainingRuntime".into())),
        name,
        path: RUNTIME_PATH,
        overrides: [trainer, runtime_patches],
        merge: merge_overrides,
        parse: parse_pod_sets,
    };
    Ok(JobView {
        managed_by,
        missing_item,
        has_unknown_pod_sets: true,
        pod_set_source: Some(Box::new(source)),
        ..JobView::new(metadata, suspend, spec_depth)
    })
}
