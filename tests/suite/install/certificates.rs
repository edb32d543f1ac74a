//! Certificates in the shared Secret, and in files.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use kueue_usher::cluster::webhook_configuration::WebhookConfiguration;
use kueue_usher::install::certificates::Certificates;
use serde_json::{Value, json};

use crate::support::*;

fn build_secret() -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "kueue-usher-tls", "namespace": "kueue-system"}})
}

fn count_ca_certificates(installation: &Installation) -> [usize; 3] {
    installation.get_configurations().map(|configuration| {
        serde_json::from_value::<WebhookConfiguration>(configuration)
            .unwrap()
            .get_ca_bundle()
            .matches("BEGIN CERTIFICATE")
            .count()
    })
}

fn count_certificate_loads(server: &Server) -> usize {
    server.read_log().matches("certificate loaded").count()
}

#[test]
fn replicas_share_one_ca_and_rotation_fails_no_request() {
    let (installation, service) = (Installation::start(), Relay::start());
    let cluster = &installation.cluster;
    cluster.api.create_all(&build_team_objects("ml", &["default"]));
    let builders = [(); 2].map(|()| installation.configure_replica_behind(&service.port));
    let mut replicas = std::thread::scope(|scope| {
        builders.map(|builder| scope.spawn(|| builder.start())).map(|handle| handle.join().unwrap())
    });
    service.route_to(&replicas.each_ref().map(Server::address));
    installation.wait_until_registered();
    assert_eq!(count_ca_certificates(&installation), [1; 3]);
    assert_eq!(
        replicas.iter().map(|replica| replica.read_log().matches("certificate issued").count()).sum::<usize>(),
        1
    );

    let failures = LoadGenerator::run(&cluster.api, "ml", |load| {
        // Simulates a Secret whose CA is about to expire.
        installation.store_certificates(Timestamp::now(), SignedDuration::from_hours(1));
        wait_until("both replicas to serve the new certificate", || {
            replicas.iter().all(|replica| count_certificate_loads(replica) == 2)
        });
        assert_eq!(count_ca_certificates(&installation), [3; 3]);
        // A restart verifies that the stored Secret is valid, and makes the API server reconnect.
        for index in 0..2 {
            service.route_to(&[replicas[1 - index].address()]);
            replicas[index].send_signal("TERM");
            replicas[index].wait_for_exit();
            replicas[index].restart();
            replicas[index].wait_until_ready();
            assert!(!replicas[index].read_log().contains("certificate issued"));
            load.wait_for_more_jobs();
        }
    });
    assert!(failures.is_empty(), "{:?}", failures[0]);
}

#[test]
fn symlink_swap_reloads_files_and_invalid_pair_keeps_previous() {
    let directory = tempfile::tempdir().unwrap();
    let [first, second] = ["..first", "..second"].map(|name| Certs::create(&directory.path().join(name)));
    assert_eq!(fs::metadata(&first.key).unwrap().permissions().mode() & 0o777, 0o600);
    let swap_symlink = |to: &str| {
        symlink(to, directory.path().join("..tmp")).unwrap();
        fs::rename(directory.path().join("..tmp"), directory.path().join("..data")).unwrap();
    };
    swap_symlink("..first");
    let [certificate, key] = ["tls.crt", "tls.key"].map(|name| {
        symlink(format!("..data/{name}"), directory.path().join(name)).unwrap();
        directory.path().join(name)
    });
    let server = Server::configure_with_state(&[build_namespace("a")])
        .with_flag("--tls-cert", certificate)
        .with_flag("--tls-key", key)
        .start();
    let is_trusted_by = |certs: &Certs| certs.build_client().build().unwrap().get(server.url("/")).send().is_ok();
    assert!(is_trusted_by(&first) && !is_trusted_by(&second));
    swap_symlink("..second");
    wait_until("the new certificate", || is_trusted_by(&second));

    fs::copy(&first.key, &second.key).unwrap();
    server.wait_for_log("the private key does not match the certificate");
    fs::write(&second.cert, "-----BEGIN CERTIFICATE-----\nMIIB").unwrap();
    server.wait_for_log("cannot parse the certificate");
    let mut expired = Certificates::default();
    expired
        .renew(
            &["localhost".to_owned()],
            SignedDuration::from_hours(1),
            Timestamp::now() - SignedDuration::from_hours(24),
        )
        .unwrap();
    fs::write(&second.cert, expired.tls_crt).and_then(|()| fs::write(&second.key, expired.tls_key)).unwrap();
    server.wait_for_log("the certificate has expired");
    assert!(is_trusted_by(&second));
    assert!(!server.read_log().contains("PRIVATE KEY"));
}

#[test]
fn ca_file_is_registered_before_its_certificate_is_served() {
    let installation = Installation::start();
    let directory = tempfile::tempdir().unwrap();
    let [first, second] = ["first", "second"].map(|name| Certs::create(&directory.path().join(name)));
    let server = installation
        .configure_replica()
        .with_flag("--tls-cert", &first.cert)
        .with_flag("--tls-key", &first.key)
        .start();
    installation.wait_until_registered();
    for (from, to) in [(&second.ca, &first.ca), (&second.cert, &first.cert), (&second.key, &first.key)] {
        fs::copy(from, to).unwrap();
    }
    wait_until("the new certificate", || second.build_client().build().unwrap().get(server.url("/")).send().is_ok());
    assert_eq!(count_ca_certificates(&installation), [2; 3]);
    assert!(installation.cluster.api.get(&build_secret()).assert_success()["data"].is_null());
}
