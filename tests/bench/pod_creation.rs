//! The latency that the webhooks add to Pod creation, and the latency of the first review on a connection.

use crate::measure::{add_realistic_fields, compute_median, measure_milliseconds};
use crate::support::*;

pub fn run() {
    let installation = Installation::start();
    let api = &installation.cluster.api;
    api.create_all(&[build_team_objects("ml", &["default"]), vec![build_namespace("web")]].concat());
    let server = installation.configure_replica_with_files().start();
    installation.wait_until_registered();
    // The webhooks exclude kube-system, so it is the baseline. Interleaving the namespaces cancels drift in machine
    // load.
    let pods = ["kube-system", "web", "ml"].map(|namespace| add_realistic_fields(build_pod(namespace, "a")));
    let rounds: Vec<_> = (0..1000)
        .map(|_| pods.each_ref().map(|pod| measure_milliseconds(|| _ = api.dry_run(pod).assert_success())))
        .collect();
    let [baseline, unrelated, queued] =
        [0, 1, 2].map(|index| compute_median(rounds.iter().map(|round| round[index]).collect()));
    println!(
        "a Pod's dry run takes {baseline:.2} ms; the webhooks add {:.2} ms if it is unrelated, {:.2} ms if it is queued",
        unrelated - baseline,
        queued - baseline
    );

    let body = build_create_review(&pods[2]).to_string();
    let take_sample = |_| {
        let mut connection = RawConnection::connect(&server);
        [(); 2].map(|()| measure_milliseconds(|| _ = connection.send_post("/mutate", &body)))
    };
    let samples: Vec<_> = (0..500).map(take_sample).collect();
    let [first, second] = [0, 1].map(|index| compute_median(samples.iter().map(|sample| sample[index]).collect()));
    println!("on a new TLS connection, the first review takes {first:.2} ms and the second {second:.2} ms");
}
