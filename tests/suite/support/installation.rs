//! A cluster with `manifests/install.yaml` applied. The server runs outside it, with the service account's token.

use std::path::PathBuf;

use base64::prelude::*;
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use kueue_usher::install::certificates::Certificates;
use reqwest::Method;
use serde_json::{Value, json};

use super::port::Port;
use super::server::{DEFAULT_KUEUE_CONFIG, ServerBuilder};
use super::{Cluster, ObjectExt, Server, build_job, build_namespace, wait_until};

pub const WEBHOOK_CONFIGURATION_PATHS: [&str; 3] = [
    "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/kueue-usher",
    "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/kueue-usher",
    "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/zz-kueue-usher",
];

pub struct Installation {
    pub cluster: Cluster,
    /// Authenticates as the server's service account.
    pub kubeconfig: PathBuf,
}

/// Kueue's ConfigMap, with a non-default name such as a Helm release gives it.
pub fn build_kueue_config_map(config: &str) -> Value {
    let metadata = json!({"name": "my-kueue-manager-config", "namespace": "kueue-system"});
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"config.yaml": config}})
}

fn build_kueue_deployment() -> Value {
    let labels = json!({"control-plane": "controller-manager"});
    let pod = json!({
        "serviceAccountName": "my-kueue",
        "containers": [{
            "name": "manager", "image": "registry.k8s.io/kueue/kueue:v0.19.2",
            "args": ["--config=/config.yaml", "--feature-gates=TopologyAwareScheduling=false"],
            "volumeMounts": [{"name": "config", "mountPath": "/config.yaml", "subPath": "config.yaml"}],
        }],
        "volumes": [{"name": "config", "configMap": {"name": "my-kueue-manager-config"}}],
    });
    json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "my-kueue", "namespace": "kueue-system"},
        "spec": {"replicas": 0, "selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}},
    })
}

impl Installation {
    pub fn start() -> Installation {
        let cluster = Cluster::start();
        cluster.api.create_all(&[
            build_kueue_config_map(DEFAULT_KUEUE_CONFIG),
            build_kueue_deployment(),
            build_namespace("probe"),
        ]);
        cluster
            .run_kubectl(&["apply", "-f", concat!(env!("CARGO_MANIFEST_DIR"), "/manifests/install.yaml")], "")
            .assert_success();
        let kubeconfig = cluster.write_kubeconfig(&cluster.create_token("kueue-system", "kueue-usher"), cluster.url());
        Installation { cluster, kubeconfig }
    }

    /// Configures a server that discovers Kueue's settings, generates its certificates and registers its own address.
    pub fn configure_replica(&self) -> ServerBuilder {
        self.configure_replica_with_files().without_flag("--tls-cert").without_flag("--tls-key")
    }

    /// Configures a replica with the harness's certificate files, so that a test can call it directly.
    pub fn configure_replica_with_files(&self) -> ServerBuilder {
        let builder = Server::configure().without_flag("--config");
        let url = format!("https://{}", builder.address());
        builder.with_flag("--kubeconfig", &self.kubeconfig).with_switch("--register").with_flag("--register-url", url)
    }

    /// Configures a replica that registers the address `service`, which simulates a Service.
    pub fn configure_replica_behind(&self, service: &Port) -> ServerBuilder {
        self.configure_replica().with_flag("--register-url", format!("https://{service}"))
    }

    /// Waits until the webhooks of an enforcing server are in effect.
    pub fn wait_until_registered(&self) {
        let api = &self.cluster.api;
        let [valid, invalid] = ["main", "Not_A_Queue"].map(|queue| build_job("probe", "probe").with_queue(queue));
        wait_until("all three configurations", || {
            self.get_configurations().iter().all(|configuration| !configuration["webhooks"].is_null())
        });
        wait_until("the mutating webhooks", || api.dry_run(&valid).body["spec"]["suspend"] == true);
        wait_until("the validating webhooks", || api.dry_run(&invalid).status == 403);
    }

    /// Stores certificates from a new CA in the Secret.
    pub fn store_certificates(&self, issued_at: Timestamp, lifetime: SignedDuration) {
        let mut certificates = Certificates::default();
        certificates
            .renew(&["127.0.0.1", "kueue-usher.kueue-system.svc"].map(String::from), lifetime, issued_at)
            .unwrap();
        let data = certificates.get_files_mut().map(|(key, part)| (key, BASE64_STANDARD.encode(part)));
        let path = "/api/v1/namespaces/kueue-system/secrets/kueue-usher-tls";
        self.cluster
            .api
            .send_request(Method::PATCH, path, Some(&json!({"data": Value::from_iter(data)})))
            .assert_success();
    }

    pub fn get_configurations(&self) -> [Value; 3] {
        WEBHOOK_CONFIGURATION_PATHS.map(|path| self.cluster.api.send_request(Method::GET, path, None).body)
    }
}

impl Cluster {
    /// Returns a token of the service account, which is created if it does not exist.
    pub fn create_token(&self, namespace: &str, account: &str) -> String {
        self.run_kubectl(&["create", "serviceaccount", "-n", namespace, account], "");
        self.run_kubectl(&["create", "token", "-n", namespace, account], "").assert_success().stdout.trim().to_owned()
    }
}
