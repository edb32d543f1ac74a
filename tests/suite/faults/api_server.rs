use std::time::Duration;

use serde_json::json;

use super::{assert_queued, assert_unavailable, start_cluster_with_default_queue};
use crate::support::*;

const QUEUE_WATCH_HEALTH: &str = r#"task_healthy{task="watch localqueues.kueue.x-k8s.io"}"#;

/// Creates `queue` and waits until it is cached. Name suggestions come only from the cache.
fn wait_for_cache_sync(server: &Server, cluster: &Cluster, queue: &str) {
    cluster.api.create(&build_local_queue("ml", queue));
    let misspelled = build_job("ml", "a").with_queue(&format!("{queue}x"));
    wait_until("the cache to sync", || {
        server.create(&misspelled).warnings.concat().contains(&format!("mean \"{queue}\""))
    });
    wait_until("the watch to be healthy", || server.get_metric_or_zero(QUEUE_WATCH_HEALTH) == 1.0);
}

#[test]
fn server_waits_for_api_server_and_uses_cache_during_outage() {
    let mut cluster = start_cluster_with_default_queue();
    cluster.stop_api_server();
    let mut server = Server::configure_with_cluster(&cluster).spawn();
    server.wait_for_log("the request to the API server failed");
    assert!(
        server
            .get_admin_endpoint("/readyz")
            .text()
            .unwrap()
            .contains("discovery: the request to the API server failed")
    );
    assert_unavailable(&server, "/mutate", &build_job("ml", "a"));

    cluster.start_api_server();
    server.wait_until_ready();
    wait_for_cache_sync(&server, &cluster, "first");
    cluster.stop_api_server();
    wait_until("the failure to be reported", || server.get_metric(QUEUE_WATCH_HEALTH) == 0.0);
    assert_eq!(server.get_admin_endpoint("/readyz").status(), 200);
    assert_queued(&server, &build_job("ml", "a"));
    // A warning whose lookup fails is suppressed, but the lookup of a default queue is required.
    server.create(&build_job("ml", "a").with_queue("unknown")).assert_no_findings();
    assert!(
        assert_unavailable(&server, "/mutate", &build_job("web", "a")).contains(r#"cannot read LocalQueue "default""#)
    );

    cluster.start_api_server();
    wait_for_cache_sync(&server, &cluster, "second");
}

#[test]
fn api_server_errors_are_reported_and_retried_with_backoff() {
    let cluster = start_cluster_with_default_queue();
    let proxy = Proxy::start(&cluster);
    let server = Server::configure_with_proxy(&proxy, &cluster).start();
    for code in [429, 403, 500] {
        proxy.inject_faults(move |path| path.contains("localqueues").then_some(Fault::Status(code)));
        let failure = server.wait_for_log(&format!("returned HTTP {code}: injected"));
        assert_eq!(failure["task"], "watch localqueues.kueue.x-k8s.io");
        // A busy loop would make hundreds of requests in this time.
        let attempt_count = proxy.count_requests("localqueues?");
        std::thread::sleep(Duration::from_secs(2));
        assert!(proxy.count_requests("localqueues?") < attempt_count + 30, "the watch is retried without backoff");
        assert_eq!(server.get_metric(QUEUE_WATCH_HEALTH), 0.0);
        assert_queued(&server, &build_job("ml", "a"));
        assert_unavailable(&server, "/mutate", &build_job(&format!("new-{code}"), "a"));
        proxy.inject_faults(|_| None);
        wait_for_cache_sync(&server, &cluster, &format!("after-{code}"));
    }
}

#[test]
fn expired_watch_relists_without_emptying_cache() {
    let cluster = start_cluster_with_default_queue();
    let proxy = Proxy::start(&cluster);
    let server = Server::configure_with_proxy(&proxy, &cluster).start();
    let list_count = proxy.count_requests("localqueues?&limit");
    // Lists and live reads get no response, so only the existing cache has the queue.
    proxy.inject_faults(|path| {
        path.contains("localqueues")
            .then(|| if path.contains("watch=true") { Fault::Expired } else { Fault::NoResponse })
    });
    wait_until("a new list", || proxy.count_requests("localqueues?&limit") > list_count);
    assert_queued(&server, &build_job("ml", "a"));
    let text = assert_unavailable(&server, "/mutate?timeout=1s", &build_job("web", "a"));
    assert!(text.contains("timed out"), "{text}");
    proxy.inject_faults(|_| None);
    wait_for_cache_sync(&server, &cluster, "later");
}

#[test]
fn stalled_watch_is_detected_and_jobs_stay_queued() {
    let cluster = start_cluster_with_default_queue();
    let proxy = Proxy::start(&cluster);
    let policy = "namespaces: [{selector: {matchLabels: {queued: 'yes'}}, defaultQueue: main}]";
    cluster.api.create(&build_namespace("relabelled")).assert_success();
    let server = Server::configure_with_proxy(&proxy, &cluster).with_file("--policy", policy).start();
    wait_until("the watches", || {
        proxy.count_requests("localqueues?&watch") > 0 && proxy.count_requests("namespaces?&watch") > 0
    });
    proxy.stall_watches();
    cluster.api.create_all(&[build_namespace("web"), build_local_queue("web", "default")]);
    cluster.api.patch(&build_namespace("relabelled"), &json!({}).with_label("queued", "yes")).assert_success();
    assert_queued(&server, &build_job("web", "a"));
    assert_queued(&server, &build_job("relabelled", "a"));
    // The server was idle when it opened these streams, and reviews make it replace them with short ones.
    assert_eq!(proxy.count_requests("timeoutSeconds=20&"), 0);
    wait_until("a short stream", || proxy.count_requests("localqueues?&watch=true&timeoutSeconds=20&") > 0);
    proxy.stall_watches();
    wait_until("the stall to be reported", || {
        server.get_metric(&QUEUE_WATCH_HEALTH.replace("healthy", "failures_total")) > 0.0
    });
    wait_for_cache_sync(&server, &cluster, "later");
}

#[test]
fn only_missing_required_permission_blocks_readiness() {
    let cluster = start_cluster_with_default_queue();
    let build_read_rules =
        |resources: &[&str]| json!([{"apiGroups": ["*"], "resources": resources, "verbs": ["get", "list", "watch"]}]);
    cluster.grant_permissions(GUEST, build_read_rules(&["namespaces"]));
    let mut server =
        Server::configure().with_flag("--kubeconfig", cluster.write_kubeconfig(GUEST, cluster.url())).spawn();
    wait_until("the cause", || {
        server.get_admin_endpoint("/readyz").text().unwrap().contains(r#"cannot list resource "localqueues""#)
    });
    cluster.grant_permissions(GUEST, build_read_rules(&["namespaces", "localqueues"]));
    server.wait_until_ready();
    server.wait_for_log(r#"cannot list resource \"clusterqueues\""#);
    assert_queued(&server, &build_job("ml", "a"));
    server.create(&build_job("ml", "a")).assert_no_findings();
}

#[test]
fn crd_changes_are_detected_at_runtime() {
    let cluster = Cluster::start_with_crds(&[]);
    cluster.api.create(&build_namespace("ml")).assert_success();
    let server = Server::configure_with_cluster(&cluster).start();
    let is_queued = |namespace: &str| is_suspended(&server.create(&build_job(namespace, "a")).assert_allowed());
    for (crds, queue) in [
        (Crds::Kueue06, build_local_queue("ml", "default").into_v1beta1()),
        (Crds::Kueue019, build_local_queue("ml", "default")),
    ] {
        cluster.install_crds(&[crds]);
        cluster.api.create(&queue).assert_success();
        wait_until("the default queue", || is_queued("ml"));
        let misspelled = build_job("ml", "a").with_queue("defualt");
        wait_until("the watch", || server.create(&misspelled).warnings.concat().contains("Did you mean \"default\""));
        cluster.uninstall_crds(&[crds]);
        wait_until("the default queue to be deleted", || !is_queued("ml"));
    }
}

#[test]
fn crd_version_change_restarts_watch() {
    let cluster = Cluster::start_with_crds(&[Crds::Kueue06]);
    cluster.api.create_all(&[build_namespace("ml"), build_local_queue("ml", "default").into_v1beta1()]);
    let server = cluster.start_server();
    let path = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/localqueues.kueue.x-k8s.io";
    let old_version =
        cluster.api.send_request(reqwest::Method::GET, path, None).assert_success()["spec"]["versions"][0].clone();
    let versions = [
        old_version.clone().with_patch(json!({"served": false, "storage": false})),
        old_version.with_patch(json!({"name": "v1beta2"})),
    ];
    LoadGenerator::run(&cluster.api, "ml", |_| {
        cluster
            .api
            .send_request(reqwest::Method::PATCH, path, Some(&json!({"spec": {"versions": versions}})))
            .assert_success();
        wait_until("the new version", || cluster.api.create(&build_local_queue("ml", "later")).is_ok());
        wait_for_cache_sync(&server, &cluster, "later");
    });
}

#[test]
fn undecodable_object_causes_no_watch_failure_or_warning() {
    let cluster = start_cluster_with_default_queue();
    let server = Server::configure_with_cluster(&cluster).start();
    let undecodable =
        build_local_queue("web", "default").with_patch(json!({"spec": {"clusterQueue": ["not", "a", "name"]}}));
    cluster.api.create_all(&[build_namespace("web"), undecodable]);
    assert_eq!(server.wait_for_log("cannot read an object")["namespace"], "web");
    assert_queued(&server, &build_job("web", "a"));
    server.create(&build_job("web", "a")).assert_no_findings();
    wait_for_cache_sync(&server, &cluster, "later");
}

#[test]
fn failed_list_of_optional_kind_does_not_block_readiness() {
    let cluster = start_cluster_with_default_queue();
    let proxy = Proxy::start(&cluster);
    proxy.inject_faults(|path| path.contains("jobsets").then_some(Fault::Status(500)));
    assert_queued(&Server::configure_with_proxy(&proxy, &cluster).start(), &build_job("ml", "a"));
}
