//! Creates and deletes objects for ten minutes, and prints the server's memory and file descriptor count each minute.

use std::time::{Duration, Instant};

use reqwest::Method;

use crate::measure::read_memory_mib;
use crate::support::*;

pub fn run() {
    let installation = Installation::start();
    let api = &installation.cluster.api;
    api.create_all(&build_team_objects("ml", &[]));
    (0..50).for_each(|index| _ = api.create(&build_namespace(&format!("team-{index}"))).assert_success());
    let server = installation.configure_replica_with_files().start();
    installation.wait_until_registered();
    let (started, mut round) = (Instant::now(), 0);
    for minute in 1..=10 {
        while started.elapsed() < Duration::from_secs(60 * minute) {
            round += 1;
            let (team, name) = (format!("team-{}", round % 50), format!("round-{round}"));
            let queue =
                api.create(&build_local_queue(&team, if round % 20 == 0 { "default" } else { &name })).assert_success();
            let owner = api
                .create(&build_job(&team, &name).with_queue(queue["metadata"]["name"].as_str().unwrap()))
                .assert_success();
            let child = api.create(&build_pod(&team, &name).with_owner(&owner)).assert_success();
            api.dry_run(&build_job(&team, "a").with_queue(&format!("missing-{round}"))).assert_success();
            // Each round uses a new connection and a unique namespace. Every 100th round sends a large body.
            let padding = "x".repeat(if round % 100 == 0 { 2 << 20 } else { 0 });
            RawConnection::connect(&server).send_post(
                "/mutate",
                &build_create_review(&build_job(&name, "a").with_annotation("padding", padding)).to_string(),
            );
            for object in [child, owner, queue] {
                api.send_request(
                    Method::DELETE,
                    &format!("{}?propagationPolicy=Background", get_object_path(&object)),
                    None,
                )
                .assert_success();
            }
        }
        let descriptor_count = std::fs::read_dir(format!("/proc/{}/fd", server.pid())).unwrap().count();
        let (memory, review_count) = (read_memory_mib(server.pid(), "VmRSS"), server.get_metric("reviews_total"));
        println!(
            "minute {minute:2}: {round:6} rounds, {review_count:7} reviews, {memory:5.1} MiB, {descriptor_count:3} file descriptors"
        );
    }
}
