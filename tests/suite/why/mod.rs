//! The `why` command, against Workload statuses that Kueue wrote.

mod permissions;
mod quota;
mod states;

use serde_json::{Value, json};

use crate::support::*;

/// Starts a cluster with the ClusterQueue `shared` of 40 cpu, and the LocalQueue `ml/main`.
fn start_cluster() -> Cluster {
    let cluster = Installation::start().cluster;
    cluster.api.create_all(&build_team_objects("ml", &["main"]));
    cluster
}

fn build_queued_job(namespace: &str, name: &str, cpu: &str) -> Value {
    let mut job = build_job(namespace, name).with_queue("main").with_suspend(true);
    job["spec"]["template"]["spec"]["containers"][0]["resources"]["requests"]["cpu"] = cpu.into();
    job
}

/// Creates `job` and its Workload, into whose spec `workload_spec` is merged. Returns both.
fn create_with_workload(cluster: &Cluster, job: Value, status: Value, workload_spec: Value) -> (Value, Value) {
    let job = cluster.api.create(&job).assert_success();
    let workload = build_job_workload(&job, status).with_patch(json!({"spec": workload_spec}));
    (job, cluster.create_with_status(&workload))
}

fn create_with_recorded_status(cluster: &Cluster, job: Value, status_name: &str) -> Value {
    create_with_workload(cluster, job, get_recorded_status(status_name), json!({})).0
}

/// Asserts the state, the exit code and a part of the summary, and returns the report.
#[track_caller]
fn assert_report(output: CommandOutput, expected_state: &str, expected_text: &str) -> Value {
    assert_eq!(output.code, Some((expected_state == "Inadmissible").into()), "{output:?}");
    let report: Value = output.stdout.parse().unwrap();
    assert_eq!(report["state"], expected_state, "{report:#}");
    assert!(report["summary"].as_str().unwrap().contains(expected_text), "{report:#}");
    report
}

#[track_caller]
fn assert_state(cluster: &Cluster, object: &str, expected_state: &str, expected_text: &str) -> Value {
    assert_report(cluster.run_usher(&["why", object, "-n", "ml", "-o", "json"]), expected_state, expected_text)
}

fn list_values<'a>(report: &'a Value, list: &str, field: &str) -> Vec<&'a str> {
    report[list].as_array().unwrap().iter().map(|item| item[field].as_str().unwrap()).collect()
}
