use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use super::{assert_queued, assert_unavailable, start_cluster_with_default_queue};
use crate::support::*;

#[test]
fn background_tasks_do_not_retry_before_retry_after() {
    let cluster = start_cluster_with_default_queue();
    let proxy = Proxy::start(&cluster);
    const TOO_MANY_REQUESTS: Fault = Fault::RetryAfter { code: 429, seconds: 60 };
    proxy.inject_faults(|path| path.contains("/clusterqueues?").then_some(TOO_MANY_REQUESTS));
    let server = Server::configure_with_proxy(&proxy, &cluster).with_switch("--shadow").spawn();
    server.wait_for_log("returned HTTP 429: Please try again later.");
    // Injected second, because the ClusterQueue watch starts only after Kueue's webhooks have been listed.
    proxy.inject_faults(|path| match path {
        _ if path.contains("/clusterqueues?") => Some(TOO_MANY_REQUESTS),
        _ if path.contains("/mutatingwebhookconfigurations") => Some(Fault::RetryAfter { code: 503, seconds: 60 }),
        _ => None,
    });
    server.wait_for_log("returned HTTP 503: Please try again later.");
    // A new CRD causes a series of discovery runs, which other paths must not delay.
    let wait_for_discovery = |crds| {
        let expected_count = proxy.count_requests("/api ") + 5;
        cluster.install_crds(&[crds]);
        wait_until("discovery to run", || proxy.count_requests("/api ") >= expected_count);
    };
    wait_for_discovery(Crds::Training);
    let initial_count = proxy.count_requests("/mutatingwebhookconfigurations");
    wait_for_discovery(Crds::Spark);
    assert_eq!(proxy.count_requests("/clusterqueues?"), 1);
    assert_eq!(proxy.count_requests("/mutatingwebhookconfigurations"), initial_count);
}

#[test]
fn live_read_is_retried_only_if_retry_after_precedes_deadline() {
    let cluster = start_cluster_with_default_queue();
    let proxy = Proxy::start(&cluster);
    let is_first_read = AtomicBool::new(true);
    proxy.inject_faults(move |path| match path {
        _ if path.contains("localqueues?&watch") => Some(Fault::NoResponse),
        _ if path.contains("/web/localqueues/default") && is_first_read.swap(false, SeqCst) => {
            Some(Fault::RetryAfter { code: 429, seconds: 1 })
        }
        _ if path.contains("/batch/localqueues/default") => Some(Fault::RetryAfter { code: 429, seconds: 60 }),
        _ => None,
    });
    let server = Server::configure_with_proxy(&proxy, &cluster).start();
    cluster.api.create_all(&[build_namespace("web"), build_local_queue("web", "default"), build_namespace("batch")]);
    assert_queued(&server, &build_job("web", "a"));
    let message = assert_unavailable(&server, "/mutate", &build_job("batch", "a"));
    assert!(message.contains("returned HTTP 429: Please try again later."), "{message}");
    assert_eq!(proxy.count_requests("/batch/localqueues/default"), 1);
}
