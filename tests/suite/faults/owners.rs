use serde_json::{Value, json};

use super::start_cluster_with_default_queue;
use crate::support::*;

#[track_caller]
fn assert_owned_pod_is_gated(server: &Server, owner: &Value) {
    let created = server.create(&build_pod("ml", "a").with_owner(owner)).assert_allowed();
    assert!(get_scheduling_gates(&created).contains(&ADMISSION_GATE), "{owner}");
}

#[test]
fn owner_cycle_gates_pod() {
    let cluster = start_cluster_with_default_queue();
    let first = cluster.api.create(&build_job("ml", "first")).assert_success();
    let second = cluster.api.create(&build_job("ml", "second").with_owner(&first)).assert_success();
    cluster.api.patch(&first, &json!({}).with_owner(&second)).assert_success();
    assert_owned_pod_is_gated(&Server::configure_with_cluster(&cluster).start(), &second);
}

#[test]
fn deep_owner_chain_gates_pod() {
    let cluster = start_cluster_with_default_queue();
    let mut owner = cluster.api.create(&build_job("ml", "top").with_queue("default")).assert_success();
    for depth in 0..12 {
        owner = cluster.api.create(&build_job("ml", &format!("deep-{depth}")).with_owner(&owner)).assert_success();
    }
    assert_owned_pod_is_gated(&Server::configure_with_cluster(&cluster).start(), &owner);
}

#[test]
fn missing_owner_gates_pod() {
    let cluster = start_cluster_with_default_queue();
    let create_job = |name| cluster.api.create(&build_job("ml", name).with_queue("default")).assert_success();
    let [deleted, replaced] = ["deleted", "replaced"].map(create_job);
    for owner in [&deleted, &replaced] {
        cluster
            .api
            .send_request(
                reqwest::Method::DELETE,
                &format!("{}?propagationPolicy=Background", get_object_path(owner)),
                None,
            )
            .assert_success();
    }
    create_job("replaced");
    let server = Server::configure_with_cluster(&cluster).start();
    let invalid_name = build_job("ml", "../../../secrets").with_uid("1");
    for owner in [deleted, replaced, invalid_name] {
        assert_owned_pod_is_gated(&server, &owner);
    }
}
