use serde_json::json;

use super::{assert_queued, start_cluster_with_default_queue};
use crate::support::*;

fn wait_for_watch_failure(server: &Server, plural: &str) {
    let metric = format!(r#"task_failures_total{{task="watch {plural}"#);
    wait_until("the watch to fail", || server.get_metric_or_zero(&metric) > 0.0);
}

#[test]
fn default_queue_deleted_after_api_server_restart_is_not_used() {
    let mut cluster = start_cluster_with_default_queue();
    let server = Server::configure_with_cluster(&cluster).start();
    assert_queued(&server, &build_job("ml", "a"));
    cluster.stop_api_server();
    let failures = r#"task_failures_total{task="watch localqueues"#;
    wait_until("the longest backoff", || server.get_metric(failures) >= 5.0);
    cluster.start_api_server();
    cluster.api.delete(&build_local_queue("ml", "default")).assert_success();
    let created = server.create(&build_job("ml", "a")).assert_allowed();
    assert_eq!((get_label(&created, QUEUE_LABEL), is_suspended(&created)), (None, false));
}

#[test]
fn stale_record_is_verified_and_used_if_read_fails() {
    let cluster = start_cluster_with_default_queue();
    let proxy = Proxy::start(&cluster);
    let server = Server::configure_with_proxy(&proxy, &cluster).start();
    proxy.inject_faults(|path| path.contains("localqueues").then_some(Fault::Status(500)));
    wait_for_watch_failure(&server, "localqueues");
    cluster.api.delete(&build_local_queue("ml", "default")).assert_success();
    assert_queued(&server, &build_job("ml", "a"));

    proxy.inject_faults(|path| path.contains("localqueues?").then_some(Fault::Status(500)));
    assert_eq!(get_label(&server.create(&build_job("ml", "a")).assert_allowed(), QUEUE_LABEL), None);

    proxy.inject_faults(|_| None);
    cluster.api.create(&build_local_queue("ml", "main")).assert_success();
    wait_until("a review that needs no read", || {
        // Longer than the TTL of a live read, so that only the watch cache has the queue.
        std::thread::sleep(std::time::Duration::from_millis(1100));
        let read_count = proxy.count_requests("localqueues/main");
        assert_queued(&server, &build_job("ml", "a").with_queue("main"));
        proxy.count_requests("localqueues/main") == read_count
    });
}

#[test]
fn stale_quota_or_limit_range_causes_no_warning() {
    let cluster = start_cluster_with_default_queue();
    let [_, cluster_queue] = build_quota_objects();
    let limit_range = build_limit_range("web", "minimum", json!({"type": "Container", "min": {"cpu": "2"}}));
    for object in [&build_namespace("web"), &build_local_queue("web", "default"), &limit_range] {
        cluster.api.create(object).assert_success();
    }
    let proxy = Proxy::start(&cluster);
    let server = Server::configure_with_proxy(&proxy, &cluster).start();
    let (large_job, small_job) =
        (build_job("ml", "a").with_patch(json!({"spec": {"parallelism": 50}})), build_job("web", "a"));
    server.create(&large_job).assert_warned_by("exceeds-quota");
    server.create(&small_job).assert_warned_by("invalid-resources");

    proxy.inject_faults(|path| path.contains("watch=true").then_some(Fault::Status(500)));
    wait_for_watch_failure(&server, "clusterqueues");
    wait_for_watch_failure(&server, "limitranges");
    let mut patch = json!({"spec": cluster_queue["spec"]});
    patch["spec"]["resourceGroups"][0]["flavors"][0]["resources"][0]["nominalQuota"] = json!(100);
    cluster.api.patch(&cluster_queue, &patch).assert_success();
    cluster.api.delete(&limit_range).assert_success();
    server.create(&large_job).assert_no_findings();
    server.create(&small_job).assert_no_findings();
}
