//! Limits on size, nesting, time, memory and connections; client authentication; and information disclosure.

use std::fs;
use std::io::Read;
use std::net::TcpStream;

use serde_json::{Value, json};

use crate::support::*;

fn start_server() -> Server {
    Server::configure_with_state(&build_team_objects("ml", &["default"])).start()
}

fn build_review_of_size(bytes: usize) -> Value {
    build_create_review(&build_job("ml", "a").with_annotation("padding", "x".repeat(bytes)))
}

#[test]
fn oversized_body_gets_413_with_or_without_content_length() {
    let server = Server::configure_with_state(&build_team_objects("ml", &[])).with_flag("--max-body-mib", "1").start();
    let declared = RawConnection::start_post(&server, "/mutate", (1 << 20) + 1).read_response();
    assert!(declared.starts_with("HTTP/1.1 413") && declared.contains("limit of 1 MiB"), "{declared}");
    let head = "POST /mutate HTTP/1.1\r\nhost: a\r\ntransfer-encoding: chunked\r\n\r\n100001\r\n";
    assert!(
        RawConnection::connect(&server)
            .send(head)
            .send(vec![b' '; (1 << 20) + 1])
            .read_response()
            .starts_with("HTTP/1.1 413")
    );
    // A client that sends the whole body before it reads still receives the error response.
    assert!(RawConnection::connect(&server).send_post("/mutate", &" ".repeat(20 << 20)).starts_with("HTTP/1.1 413"));
    server.send_review("/mutate", &build_review_of_size((1 << 20) - 1000)).assert_allowed();
}

#[test]
fn excessive_nesting_list_length_and_header_size_are_rejected() {
    let server = start_server();
    let review = build_create_review(&build_job("ml", "a").with_patch(json!({"spec": {"extra": "HERE"}}))).to_string();
    let response = server.post("/mutate", review.replace("\"HERE\"", &("[".repeat(100_000) + &"]".repeat(100_000))));
    assert_eq!(response.status(), 200, "a field that no rule reads is skipped at any depth");

    let oversized_pod = build_pod("ml", "a").with_patch(json!({"spec": {"containers": vec![json!({}); 200_000]}}));
    assert!(
        server
            .send_review("/mutate", &build_create_review(&oversized_pod))
            .assert_denied_by("malformed")
            .contains("too many containers")
    );

    let head = format!("POST /mutate HTTP/1.1\r\nhost: a\r\nx: {}", "x".repeat(64 << 10));
    assert!(RawConnection::connect(&server).send(&head[..64 << 10]).read_response().starts_with("HTTP/1.1 431"));
}

#[test]
fn stalled_handshake_headers_or_body_time_out() {
    let server = start_server();
    let mut idle_socket = TcpStream::connect(server.address()).unwrap();
    let head = RawConnection::connect(&server).send("POST /mutate HTTP/1.1\r\nho");
    let bodies = ["/mutate?timeout=1s", "/mutate"].map(|path| RawConnection::start_post(&server, path, 1000).send("{"));
    for body in bodies {
        assert!(body.read_response().starts_with("HTTP/1.1 408"));
    }
    assert_eq!(head.read_response(), "");
    assert_eq!(idle_socket.read(&mut [0]).unwrap(), 0);
}

#[test]
fn concurrent_large_reviews_stay_under_128_mib() {
    let server = start_server();
    let body = build_review_of_size(6 << 20).to_string();
    for client in [server.certs.build_client().http1_only(), server.certs.build_client().http2_prior_knowledge()] {
        let client = client.build().unwrap();
        let send_review =
            || client.post(server.url("/mutate?timeout=30s")).body(body.clone()).send().unwrap().text().unwrap();
        for response in
            std::thread::scope(|scope| [(); 50].map(|()| scope.spawn(send_review)).map(|handle| handle.join().unwrap()))
        {
            assert!(response.contains("JSONPatch"), "{response}");
        }
    }
    assert_peak_memory_is_low(&server);
}

#[test]
fn concurrent_updates_with_many_resource_names_stay_under_128_mib() {
    let server = start_server();
    let build_job_with_requests = |amount: &str| {
        let requests = Value::from_iter((0..40_000).map(|index| (format!("a.io/r{index}"), amount)));
        let container = json!({"name": "main", "resources": {"requests": requests}});
        build_job("ml", "a")
            .with_queue("default")
            .with_patch(json!({"spec": {"suspend": true, "template": {"spec": {"containers": [container]}}}}))
    };
    let review = build_update_review(&build_job_with_requests("1"), &build_job_with_requests("2")).to_string();
    let client = server.certs.build_client().http1_only().build().unwrap();
    let send_review = || client.post(server.url("/validate?timeout=30s")).body(review.clone()).send().unwrap().status();
    let statuses =
        std::thread::scope(|scope| [(); 32].map(|()| scope.spawn(send_review)).map(|handle| handle.join().unwrap()));
    // A debug build on a busy machine may not process all of them before the timeout.
    assert!(
        statuses.contains(&reqwest::StatusCode::OK)
            && statuses.iter().all(|status| matches!(status.as_u16(), 200 | 503))
    );
    assert_peak_memory_is_low(&server);
}

#[track_caller]
fn assert_peak_memory_is_low(server: &Server) {
    if cfg!(target_os = "linux") {
        let status = fs::read_to_string(format!("/proc/{}/status", server.pid())).unwrap();
        let peak_kib: usize =
            status.split("VmHWM:").nth(1).unwrap().split_whitespace().next().unwrap().parse().unwrap();
        println!("peak: {peak_kib} KiB");
        assert!(peak_kib < 128 << 10, "{peak_kib} KiB");
    }
}

#[test]
fn small_reviews_succeed_while_large_bodies_exhaust_memory_pool() {
    let server = start_server();
    let body_prefix = vec![b' '; 100 << 10];
    let stalled =
        [(); 24].map(|()| RawConnection::start_post(&server, "/mutate?timeout=30s", 16 << 20).send(&body_prefix));
    for size in [0, 500 << 10] {
        server.send_review("/mutate", &build_review_of_size(size)).assert_allowed();
    }
    assert!(
        server.get_metric_or_zero("refusals_total") < stalled.len() as f64,
        "the small reviews completed only after all large requests had failed"
    );
}

#[test]
fn idle_connections_are_closed_at_connection_limit() {
    let server = start_server();
    let admin = server.wait_for_log("listening")["admin"].as_str().unwrap().to_owned();
    // Both ports use the same code, and the admin port's connection limit is below the default file descriptor limit.
    let mut idle: Vec<_> = (0..80).map(|_| TcpStream::connect(&admin).unwrap()).collect();
    assert_eq!(idle[79].read(&mut [0]).unwrap(), 0);
    let client = server.certs.build_client().build().unwrap();
    let metrics =
        wait_until("a free connection slot", || client.get(format!("http://{admin}/metrics")).send().ok()?.text().ok());
    assert!(metrics.contains(r#"refusals_total{reason="connections"}"#));
}

#[test]
fn response_is_bounded_and_escaped() {
    let control_text = format!("\u{1b}[2J\n\u{202e}{}", "é".repeat(20_000));
    let mut invalid_job_set = build_job_set("ml", &control_text)
        .with_queue(&control_text)
        .with_annotation("kueue.x-k8s.io/admission-gated-by", &*control_text);
    let template = json!({})
        .with_annotation("kueue.x-k8s.io/podset-required-topology", &control_text[..300])
        .with_annotation(&format!("kueue.x-k8s.io/{}", &control_text[..3000]), "");
    let replicated = invalid_job_set["spec"]["replicatedJobs"][0]
        .clone()
        .with_patch(json!({"template": {"spec": {"template": template}}}));
    invalid_job_set["spec"]["replicatedJobs"] = vec![replicated; 300].into();
    let server = start_server();
    let review = build_create_review(&invalid_job_set);
    assert!(server.post("/validate", review.to_string()).text().unwrap().len() < 24 << 10);
    let verdict = server.send_review("/validate", &review);
    let message = verdict.assert_denied_by("invalid-queue-name");
    assert!(
        message.len() < 2100 && message.contains("[admission-gated-by]") && message.contains("more: [topology]"),
        "{message}"
    );
    assert!(!verdict.warnings.is_empty() && verdict.warnings.iter().all(|warning| warning.chars().count() <= 256));
    let texts = [message, &verdict.warnings.concat(), &server.wait_for_log("denied").to_string()].concat();
    assert!(!texts.contains(|c: char| c.is_control() || c == '\u{202e}'));
}

#[test]
fn log_omits_object_values_and_audit_annotation_names_rules() {
    let server = start_server();
    let build_job_with_secret = |env: Value| {
        build_job("ml", "a").with_queue("Main").with_patch(json!({"spec": {"parallelism": env, "env": "hunter2"}}))
    };
    server.create(&build_job_with_secret(json!(1))).assert_denied_by("invalid-queue-name");
    server
        .send_review("/validate", &build_create_review(&build_job_with_secret(json!("hunter2"))))
        .assert_denied_by("malformed");
    assert_eq!(server.post("/validate", r#"{"request": "hunter2"}"#).status(), 400);
    server.wait_for_log("gave no verdict");
    assert!(!server.read_log().contains("hunter2"), "{}", server.read_log());

    let response: Value =
        server.post("/validate", build_create_review(&build_job_with_secret(json!(1))).to_string()).json().unwrap();
    assert_eq!(response["response"]["auditAnnotations"], json!({"denied-by": "invalid-queue-name"}));
    assert_eq!(server.get_metric(r#"findings_total{rule="invalid-queue-name",severity="deny"}"#), 2.0);
    assert_eq!(
        server.get_metric(r#"reviews_total{phase="validate",kind="Job",operation="create",outcome="denied"}"#),
        3.0
    );
}

#[test]
fn client_ca_rejects_other_clients() {
    let issue_client_certificate = || {
        let mut authority = rcgen::CertificateParams::new([]).unwrap();
        authority.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
        let authority = rcgen::CertifiedIssuer::self_signed(authority, rcgen::KeyPair::generate().unwrap()).unwrap();
        let key = rcgen::KeyPair::generate().unwrap();
        let client =
            rcgen::CertificateParams::new(["api-server".to_owned()]).unwrap().signed_by(&key, &authority).unwrap();
        (authority.pem(), reqwest::Identity::from_pem((client.pem() + &key.serialize_pem()).as_bytes()).unwrap())
    };
    let [(authority, trusted_identity), (_, untrusted_identity)] =
        [issue_client_certificate(), issue_client_certificate()];
    let server =
        Server::configure_with_state(&build_team_objects("ml", &[])).with_file("--client-ca", &authority).start();
    let is_served =
        |client: reqwest::blocking::ClientBuilder| client.build().unwrap().get(server.url("/")).send().is_ok();
    assert!(is_served(server.certs.build_client().identity(trusted_identity)));
    assert!(
        !is_served(server.certs.build_client().identity(untrusted_identity)) && !is_served(server.certs.build_client())
    );
}
