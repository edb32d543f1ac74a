use std::thread;
use std::time::Duration;

use kueue_usher::cluster::LiveCluster;
use kueue_usher::cluster::client::create_client;
use kueue_usher::engine::{ClusterState, LookupMiss, LookupRequirement, LookupResult, ObjectRef, Outcome, Resource};

use super::{assert_queued, start_cluster_with_default_queue};
use crate::support::*;

#[test]
fn concurrent_executors_of_many_drivers_are_allowed() {
    const CLIENT_COUNT: usize = 48;
    let cluster = start_cluster_with_default_queue();
    let create_driver =
        |index| cluster.api.create(&build_pod("ml", &format!("driver-{index}")).with_queue("default")).assert_success();
    let drivers: Vec<_> = (0..150).map(create_driver).collect();
    let server = Server::configure_with_cluster(&cluster).start();
    thread::scope(|scope| {
        for client_index in 0..CLIENT_COUNT {
            let (server, drivers) = (&server, &drivers);
            scope.spawn(move || {
                for driver in drivers.iter().skip(client_index).step_by(CLIENT_COUNT) {
                    for index in 0..4 {
                        server
                            .create(&build_pod("ml", &format!("executor-{index}")).with_owner(driver))
                            .assert_allowed();
                    }
                }
            });
        }
    });
    assert!(server.get_metric(r#"live_reads_total{kind="Pod",outcome="found"}"#) >= 150.0);
}

#[test]
fn every_job_with_missing_queue_is_denied() {
    let cluster = start_cluster_with_default_queue();
    let server =
        Server::configure_with_cluster(&cluster).with_file("--policy", "rules: {queue-not-found: deny}").start();
    for index in 0..200 {
        server
            .create(&build_job("ml", "a").with_queue(&format!("missing-{index}")))
            .assert_denied_by("queue-not-found");
    }
}

#[test]
fn live_reads_are_limited_per_namespace() {
    let cluster = start_cluster_with_default_queue();
    let proxy = Proxy::start(&cluster);
    // Without watches, the other namespace also needs live reads.
    proxy.inject_faults(|path| (path.contains("watch=true") || path.contains("absent-")).then_some(Fault::NoResponse));
    let server = Server::configure_with_proxy(&proxy, &cluster).start();
    cluster.api.create_all(&[build_namespace("web"), build_local_queue("web", "default")]);
    let send_review = |index: usize, timeout: &str| {
        let owner = build_job("ml", &format!("absent-{index}")).with_uid("1");
        let review = build_create_review(&build_pod("ml", "a").with_owner(&owner));
        assert_eq!(server.post(&format!("/mutate?timeout={timeout}"), review.to_string()).status(), 503);
    };
    thread::scope(|scope| {
        for index in 0..140 {
            scope.spawn(move || send_review(index, "15s"));
        }
        wait_until("the namespace's limit", || proxy.count_requests("absent-") >= 32);
        assert_queued(&server, &build_job("web", "a"));
        send_review(140, "1s");
        assert_eq!(proxy.count_requests("absent-"), 32);
        assert!(server.get_metric(r#"live_reads_total{kind="Job",outcome="limited"}"#) > 0.0);
    });
}

/// Runs `review_count` reviews. Each requests the objects in `names` sequentially, one per engine run.
fn look_up_in_sequence(proxy: &Proxy, review_count: usize, resource: &Resource, names: &[String]) {
    let run_engine = |lookup: &dyn ClusterState| {
        let mut objects = names.iter().map(|name| ObjectRef::new(resource, "ml", name));
        let unknown = objects.find(|reference| lookup.get(*reference) == LookupResult::Unknown);
        let misses = Vec::from_iter(
            unknown.map(|reference| LookupMiss { key: reference.to_key(), requirement: LookupRequirement::Required }),
        );
        Outcome { value: unknown.is_none(), misses }
    };
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let live = LiveCluster::new(create_client(kube::Config::new(proxy.url().parse().unwrap())).unwrap());
        for _ in 0..review_count {
            let deadline = tokio::time::Instant::now() + Duration::from_secs(30);
            assert_eq!(live.evaluate_with_live_reads("ml", deadline, run_engine).await, Ok(true));
        }
    });
}

#[test]
fn workload_is_read_per_review_and_70_sequential_lookups_succeed() {
    let cluster = start_cluster_with_default_queue();
    cluster.api.create(&build_workload("ml", "train")).assert_success();
    let proxy = Proxy::start(&cluster);
    look_up_in_sequence(&proxy, 5, &Resource::Workload, &["train".to_owned()]);
    assert_eq!(proxy.count_requests("workloads/train"), 5);

    let names: Vec<_> = (0..70).map(|index| format!("chain-{index}")).collect();
    look_up_in_sequence(&proxy, 1, &Resource::Workload, &names);
    assert_eq!(proxy.count_requests("workloads/chain-"), 70);
}

#[test]
fn required_read_waits_for_slow_api_server() {
    let cluster = start_cluster_with_default_queue();
    let proxy = Proxy::start(&cluster);
    let server = Server::configure_with_proxy(&proxy, &cluster).start();
    proxy.inject_faults(|path| match path {
        _ if path.contains("localqueues?") => Some(Fault::Status(500)),
        _ if path.contains("localqueues/") => Some(Fault::Delay(Duration::from_secs(2))),
        _ => None,
    });
    server.wait_for_log("returned HTTP 500");
    cluster.api.delete(&build_local_queue("ml", "default")).assert_success();
    assert_eq!(
        get_label(
            &server.send_review("/mutate", &build_create_review(&build_job("ml", "a"))).assert_allowed(),
            QUEUE_LABEL
        ),
        None
    );
}
