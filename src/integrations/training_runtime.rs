//! The pod sets of a TrainJob: its runtime's replicated jobs, with the job's overrides.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::job::json::{List, MAX_SMALL_JSON_BYTES, Raw, Section, Text};
use crate::job::json_reader::{JsonReader, ParseError};
use crate::job::pod::PodTemplate;
use crate::job::view::{Derivation, PodSetSpec};
use crate::path;

const STEP_LABEL: &str = "trainer.kubeflow.org/trainjob-ancestor-step";
/// The name of the trainer's container, and of an MPI runtime's workers.
const NODE_NAME: &str = "node";

/// One pod set in the JSON that [`merge_overrides`] returns.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct MergedJob<'a> {
    name: Text<'a>,
    count: i64,
    has_own_resources: bool,
    template: Section<PodTemplate<'a>>,
}

/// The fields of `spec.trainer` that change a pod set.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Trainer<'a> {
    num_nodes: Option<i64>,
    resources_per_node: Raw<'a>,
}

pub fn merge_overrides([trainer, patches]: [Raw; 2], runtime_spec: &str) -> Option<String> {
    let parse = |json: &str| (json.len() <= MAX_SMALL_JSON_BYTES).then(|| json.parse::<Value>().unwrap_or_default());
    let Trainer { num_nodes, resources_per_node } = trainer.read::<Section<_>>().ok()?.value;
    let (resources, patches, mut runtime) =
        (parse(resources_per_node.json())?, parse(patches.json())?, parse(runtime_spec)?);
    let policy = runtime.get_mut("mlPolicy").map_or_default(Value::take);
    let jobs = runtime.pointer_mut("/template/spec/replicatedJobs")?.as_array_mut()?;

    let (is_mpi, is_launcher_a_node) = (policy["mpi"].is_object(), policy["mpi"]["runLauncherAsNode"] == true);
    let resized_index =
        jobs.iter().position(|job| if is_mpi { job["name"] == NODE_NAME } else { get_step(job) == "trainer" });
    let resources = Some(&resources).filter(|value| value["requests"].is_object() || value["limits"].is_object());

    let mut merged = Vec::new();
    for (index, job) in jobs.iter_mut().enumerate() {
        let (step, is_trainer) = (get_step(job), get_step(job) == "trainer");
        let node_count = match num_nodes.filter(|_| resized_index == Some(index)) {
            Some(count) if is_launcher_a_node => count.saturating_sub(1).max(1),
            Some(count) => count,
            None if is_trainer && policy.is_object() => policy["numNodes"].as_i64().unwrap_or(1).max(1),
            None => job["template"]["spec"]["parallelism"].as_i64().unwrap_or(1).max(1),
        };
        let is_single = is_trainer || matches!(step, "dataset-initializer" | "model-initializer");
        let replicas = if is_single { 1 } else { job["replicas"].as_i64().unwrap_or(1) };

        let mut template = job.pointer_mut("/template/spec/template").map_or_default(Value::take);
        apply_patches(&mut template, &job["name"], &patches);
        let resources = resources.filter(|_| is_trainer || (is_launcher_a_node && job["name"] == NODE_NAME));
        let containers = template.pointer_mut("/spec/containers").and_then(Value::as_array_mut);
        let node =
            containers.and_then(|containers| containers.iter_mut().find(|container| container["name"] == NODE_NAME));
        let own_resources = node.and_then(Value::as_object_mut).zip(resources);
        let has_own_resources =
            own_resources.map(|(node, resources)| node.insert("resources".to_owned(), resources.clone())).is_some();
        let mut pod_set = json!({"name": job["name"], "count": replicas.saturating_mul(node_count), "hasOwnResources": has_own_resources});
        pod_set["template"] = template;
        merged.push(pod_set);
    }
    Some(Value::from(merged).to_string())
}

fn get_step(job: &Value) -> &str {
    job["template"]["metadata"]["labels"][STEP_LABEL].as_str().unwrap_or_default()
}

/// Merges the fields that decide where the Pods may run. A patch cannot set resources.
fn apply_patches(template: &mut Value, job_name: &Value, patches: &Value) {
    let patches = patches.as_array().into_iter().flatten();
    let jobs =
        patches.filter_map(|patch| patch["trainingRuntimeSpec"]["template"]["spec"]["replicatedJobs"].as_array());
    for job in jobs.flatten().filter(|job| job["name"] == *job_name) {
        let patch = &job["template"]["spec"]["template"];
        for (parent, field) in [
            ("metadata", "annotations"),
            ("metadata", "labels"),
            ("spec", "nodeSelector"),
            ("spec", "affinity"),
            ("spec", "tolerations"),
        ] {
            if !patch[parent][field].is_null() {
                json_patch::merge(template, &json!({parent: {field: patch[parent][field]}}));
            }
        }
    }
}

pub fn parse_pod_sets<'a>(merged: &'a str) -> Result<Vec<PodSetSpec<'a>>, ParseError> {
    let to_pod_set = |job: MergedJob<'a>| {
        let spec_path = if job.has_own_resources {
            path!["spec", "trainer", "resourcesPerNode"]
        } else {
            path!["spec", "runtimeRef"]
        };
        // Kueue's name for a template that is in no single object.
        let pod_set = PodSetSpec::new(path!["job"].key(&job.name), job.template, job.count);
        PodSetSpec {
            name: job.name,
            derivation: Some(Box::new(Derivation { spec_path: spec_path.clone() })),
            ..pod_set
        }
    };
    Ok(JsonReader::new(merged).read::<List<MergedJob>>()?.value.0.into_iter().map(to_pod_set).collect())
}
