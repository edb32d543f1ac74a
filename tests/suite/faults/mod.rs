//! Fault injection: no failure lets a job bypass its queue.

mod api_server;
mod kubeconfig;
mod live_reads;
mod logging;
mod owners;
mod retry_after;
mod settings;
mod shutdown;
mod stale_watches;

use serde_json::Value;

use crate::support::*;

/// Starts a cluster in which namespace `ml` has a default queue.
fn start_cluster_with_default_queue() -> Cluster {
    let cluster = Cluster::start();
    cluster.api.create_all(&build_team_objects("ml", &["default"]));
    cluster
}

#[track_caller]
fn assert_queued(server: &Server, job: &Value) {
    assert!(is_suspended(&server.create(job).assert_allowed()), "the job was not suspended");
}

/// Asserts HTTP 503 without `Retry-After`, so that the webhook's `failurePolicy` applies. Returns the error message.
#[track_caller]
fn assert_unavailable(server: &Server, path: &str, object: &Value) -> String {
    let response = server.post(path, build_create_review(object).to_string());
    assert_eq!((response.status().as_u16(), response.headers().get("retry-after")), (503, None));
    response.json::<Value>().unwrap()["message"].as_str().unwrap().to_owned()
}
