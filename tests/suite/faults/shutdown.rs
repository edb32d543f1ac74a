use super::start_cluster_with_default_queue;
use crate::support::*;

#[test]
fn no_job_bypasses_queue_during_restarts() {
    let cluster = start_cluster_with_default_queue();
    let mut server = cluster.start_server();
    let failures = LoadGenerator::run(&cluster.api, "ml", |load| {
        for _ in 0..6 {
            server.restart();
            load.wait_for_more_jobs();
        }
    });
    assert!(!failures.is_empty(), "no request was sent while the server was down");
    assert!(failures.iter().all(|response| response.message().contains("failed calling webhook")), "{failures:?}");
}

#[test]
fn graceful_shutdown_fails_no_request() {
    let (installation, service) = (Installation::start(), Relay::start());
    let api = &installation.cluster.api;
    api.create_all(&build_team_objects("ml", &["default"]));
    let [mut terminating, remaining] = [(); 2].map(|()| installation.configure_replica_behind(&service.port).start());
    service.route_to(&[terminating.address()]);
    installation.wait_until_registered();
    let failures = LoadGenerator::run(api, "ml", |_| {
        terminating.send_signal("TERM");
        wait_until("readiness to drop", || terminating.get_admin_endpoint("/readyz").status() == 503);
        service.route_to(&[remaining.address()]);
        assert!(terminating.wait_for_exit().success());
    });
    assert!(failures.is_empty(), "{:?}", failures[0]);
}

#[test]
fn draining_server_closes_connections_and_completes_requests() {
    let mut server = Server::configure_with_state(&build_team_objects("ml", &["default"]))
        .with_flag("--shutdown-delay", "4")
        .start();
    let body = build_create_review(&build_job("ml", "a")).to_string();
    let (first, rest) = body.split_at(20);
    let in_flight = RawConnection::start_post(&server, "/mutate?timeout=30s", body.len()).send(first);
    server.send_signal("TERM");
    server.wait_for_log("shutting down");
    let late_response = RawConnection::start_post(&server, "/mutate", body.len()).send(&body).read_response();
    assert!(
        late_response.starts_with("HTTP/1.1 200") && late_response.contains("connection: close"),
        "{late_response}"
    );
    wait_until("the port to close", || std::net::TcpStream::connect(server.address()).is_err());
    assert!(in_flight.send(rest).read_response().contains("JSONPatch"));
    assert!(server.wait_for_exit().success());
}
