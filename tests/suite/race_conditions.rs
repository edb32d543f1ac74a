//! Objects that are created before the watch events of their dependencies arrive.

use std::thread;

use serde_json::Value;

use crate::support::*;

const CLIENT_COUNT: usize = 8;
const ROUND_COUNT: usize = 300;

#[test]
fn objects_created_before_watch_events_get_correct_verdicts() {
    let cluster = Cluster::start();
    cluster.api.create_all(&build_quota_objects());
    let _server = cluster.start_server();
    let failures: Vec<_> = thread::scope(|scope| {
        let clients: [_; CLIENT_COUNT] = std::array::from_fn(|client_index| {
            let api = cluster.connect_with_token(ADMIN);
            let names = (client_index..ROUND_COUNT).step_by(CLIENT_COUNT).map(|number| format!("race-{number}"));
            scope.spawn(move || names.filter_map(|name| run_round(&api, &name).err()).collect::<Vec<_>>())
        });
        clients.into_iter().flat_map(|client| client.join().unwrap()).collect()
    });
    assert!(failures.is_empty(), "{} of {ROUND_COUNT} rounds failed:\n{}", failures.len(), failures.join("\n"));
}

fn run_round(api: &ApiClient, name: &str) -> Result<(), String> {
    let create_and_verify = |object: Value, failure_message: &str, is_expected: fn(&Value) -> bool| {
        let response = api.create(&object);
        // A warning would be a false positive, because every referenced object exists.
        if !response.is_ok() || !response.warnings.is_empty() {
            return Err(format!(
                "{name}: {}: {} {} {:?}",
                object["kind"],
                response.status,
                response.message(),
                response.warnings
            ));
        }
        if is_expected(&response.body) { Ok(response.body) } else { Err(format!("{name}: {failure_message}")) }
    };
    let is_queued = |job: &Value| get_label(job, QUEUE_LABEL) == Some("default") && is_suspended(job);

    api.create(&build_namespace(name)).assert_success();
    api.create(&build_local_queue(name, "default")).assert_success();
    let standalone_job = create_and_verify(build_job(name, "single"), "the Job was not queued", is_queued)?;
    create_and_verify(
        build_pod(name, "single-0").with_owner(&standalone_job),
        "the Job's Pod was queued or gated",
        |pod| get_label(pod, QUEUE_LABEL).is_none() && get_scheduling_gates(pod).is_empty(),
    )?;
    let parent_job_set = create_and_verify(build_job_set(name, "set"), "the JobSet was not queued", is_queued)?;
    create_and_verify(
        build_job(name, "set-workers-0").with_owner(&parent_job_set),
        "the JobSet's Job was not treated as a child",
        |job| {
            get_label(job, QUEUE_LABEL).is_none()
                && !is_suspended(job)
                && get_annotation(job, PARENT_WORKLOAD_ANNOTATION).is_some()
        },
    )?;
    Ok(())
}
