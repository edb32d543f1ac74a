//! Topology annotations, on a Job, a Pod and the two pod sets of a JobSet.
//!
//! The input is a list of two `{"pods", "annotations"}`. An annotation that is no string stands for its own JSON, so
//! that the layers of `podset-slice-required-topology-constraints` are mutated as a tree.
#![no_main]

use kueue_usher::job::keys::Key;
use kueue_usher_fuzz::cluster::GOLDEN;
use kueue_usher_fuzz::invariants;
use libfuzzer_sys::{fuzz_mutator, fuzz_target};
use serde_json::{Map, Value, json};

fuzz_mutator!(|data: &mut [u8], size: usize, max: usize, seed: u32| {
    kueue_usher_fuzz::json::mutate(data, size, max, seed)
});

fuzz_target!(|text: &[u8]| {
    let Ok(sets) = serde_json::from_slice::<[Value; 2]>(text) else { return };
    let [leader, workers] = sets.map(build_job_spec);
    let metadata = json!({"name": "train", "labels": {Key::QueueName.to_string(): "main"}});
    let mut pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata});
    pod["metadata"]["annotations"] = leader["template"]["metadata"]["annotations"].clone();
    let jobs =
        json!([{"name": "leader", "template": {"spec": leader}}, {"name": "workers", "template": {"spec": workers}}]);
    let objects = [
        json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": workers}),
        json!({"apiVersion": "jobset.x-k8s.io/v1alpha2", "kind": "JobSet", "metadata": metadata, "spec": {"replicatedJobs": jobs}}),
        pod,
    ];
    for object in &objects {
        for cluster in &GOLDEN[..2] {
            invariants::create_object(cluster.get_engine(), object).expect("annotations that are strings can be read");
        }
    }
});

fn build_job_spec(set: Value) -> Value {
    let written = set["annotations"].as_object().into_iter().flatten();
    let as_text = |value: &Value| if value.is_string() { value.clone() } else { value.to_string().into() };
    let annotations: Map<_, _> = written.map(|(key, value)| (key.clone(), as_text(value))).collect();
    let pods = set["pods"].as_i64().unwrap_or(1) as i32;
    json!({"parallelism": pods, "template": {"metadata": {"annotations": annotations}}})
}
