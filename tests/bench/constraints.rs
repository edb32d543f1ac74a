//! The CPU of a review with 1,000 constraints over 5,000 namespaces, and with none.

use serde_json::{Value, json};

use crate::large_cluster::build_cluster_objects;
use crate::measure::*;
use crate::support::*;

/// Each constraint selects five namespaces, and sets every limit.
fn build_constraint(index: usize) -> Value {
    let teams: Vec<_> = (0..5).map(|offset| (index * 5 + offset).to_string()).collect();
    json!({
        "match": {"namespaceSelector": {"matchExpressions": [{"key": "team", "operator": "In", "values": teams}]}},
        "exempt": {"groups": ["sre"]},
        "requireQueue": true,
        "allowedQueues": ["default", "main"],
        "allowedPriorityClasses": ["low"],
        "maxExecTimeSeconds": {"default": 600, "max": 3600},
        "maxResources": {"cpu": 8, "pods": 16},
        "requiredRequests": ["cpu"],
    })
}

pub fn run() {
    let state: Vec<_> = build_cluster_objects().collect();
    let job = add_realistic_fields(build_job("team-4321", "a"));
    let mutated = job.clone().with_queue("main").with_label("kueue.x-k8s.io/max-exec-time-seconds", "600");
    for count in [0, 1000, 0, 1000] {
        let policy = json!({"constraints": (0..count).map(build_constraint).collect::<Value>()});
        let server = Server::configure_with_state(&state).with_file("--policy", &policy.to_string()).start();
        let [mutate, validate] =
            [("/mutate", &job), ("/validate", &mutated)].map(|(path, job)| measure_cpu_per_review(&server, path, job));
        println!("{count:4} constraints: mutate {mutate:5.1} us, validate {validate:5.1} us");
    }
}
