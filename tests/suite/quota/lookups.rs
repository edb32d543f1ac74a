//! A lookup that a denial depends on is never skipped.

use std::time::Duration;

use super::*;

#[test]
fn required_lookups_survive_bursts_and_slow_reads_and_report_failures() {
    let cluster = Cluster::start();
    cluster.api.create_all(&[build_team_objects(NAMESPACE, &["main"]), vec![build_priority_class("low")]].concat());
    let proxy = Proxy::start(&cluster);
    let builder = Server::configure_with_proxy(&proxy, &cluster);
    let server = builder.with_file("--policy", "namespaces: [{selector: {matchLabels: {kubernetes.io/metadata.name: ml}}, rules: {queue-not-found: deny}}]").start();
    cluster.register_webhooks(&server);
    for index in 0..200 {
        cluster
            .api
            .create(&build_job(NAMESPACE, "a").with_queue(&format!("absent-{index}")))
            .assert_denied_by("queue-not-found");
    }

    proxy.inject_faults(|path| path.contains("/slow").then_some(Fault::Delay(Duration::from_secs(3))));
    cluster.api.create(&build_job(NAMESPACE, "a").with_queue("slow")).assert_denied_by("queue-not-found");
    let running = build_job("probe", "a").with_queue("main").with_label(PRIORITY_CLASS_LABEL, "low");
    server
        .update(&running, &running.clone().with_label(PRIORITY_CLASS_LABEL, "slow"))
        .assert_denied_by("priority-class-change");

    proxy.inject_faults(|path| path.contains("/broken").then_some(Fault::Status(403)));
    let response = cluster.api.create(&build_job(NAMESPACE, "a").with_queue("broken"));
    assert!(response.message().contains(r#"cannot read LocalQueue "broken""#), "{response:?}");
}
