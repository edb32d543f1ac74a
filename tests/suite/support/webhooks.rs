//! Registers the server under test with the webhook rules that Kueue installs.

use std::fs;

use base64::prelude::*;
use serde_json::{Value, json};

use super::api::pluralize_kind;
use super::{Cluster, ObjectExt, Server, build_job, build_namespace, wait_until};

/// Group, version, kind, and the operations that Kueue mutates.
const KINDS: [(&str, &str, &str, &[&str]); 5] = [
    ("batch", "v1", "Job", &["CREATE"]),
    ("jobset.x-k8s.io", "v1alpha2", "JobSet", &["CREATE"]),
    ("", "v1", "Pod", &["CREATE"]),
    ("apps", "v1", "Deployment", &["CREATE", "UPDATE"]),
    ("apps", "v1", "StatefulSet", &["CREATE", "UPDATE"]),
];

impl Cluster {
    /// Starts a server with the default settings and registers its webhooks.
    pub fn start_server(&self) -> Server {
        let server = Server::configure_with_cluster(self).start();
        self.register_webhooks(&server);
        server
    }

    /// Waits until both webhook configurations are in effect. The server must manage Jobs in a namespace without
    /// labels.
    pub fn register_webhooks(&self, server: &Server) {
        let ca = BASE64_STANDARD.encode(fs::read(&server.certs.ca).unwrap());
        for (verb, kind) in [("mutate", "Mutating"), ("validate", "Validating")] {
            let configuration = json!({
                "apiVersion": "admissionregistration.k8s.io/v1",
                "kind": format!("{kind}WebhookConfiguration"),
                "metadata": {"name": "kueue"},
                "webhooks": KINDS.map(|kind| build_webhook(verb, kind, server, &ca)),
            });
            self.api.create(&configuration).assert_success();
        }
        self.api.create(&build_namespace("probe"));
        let [valid, invalid] = ["main", "Not_A_Queue"].map(|queue| build_job("probe", "probe").with_queue(queue));
        wait_until("the mutating webhooks", || self.api.dry_run(&valid).body["spec"]["suspend"] == true);
        wait_until("the validating webhooks", || self.api.dry_run(&invalid).status == 403);
    }
}

fn build_webhook(
    verb: &str,
    (group, version, kind, mutated_operations): (&str, &str, &str, &[&str]),
    server: &Server,
    ca: &str,
) -> Value {
    let name = kind.to_lowercase();
    let path = format!("/{verb}-{}-{version}-{name}", group.replace('.', "-"));
    let operations = if verb == "mutate" { mutated_operations } else { &["CREATE", "UPDATE"] };
    json!({
        "name": format!("{verb}-{name}.kueue-usher.test"),
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "failurePolicy": "Fail",
        "timeoutSeconds": 30,
        "clientConfig": {"url": server.url(&path), "caBundle": ca},
        "namespaceSelector": {"matchExpressions": [
            {"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": ["kube-system", "kueue-system"]},
        ]},
        "rules": [{"apiGroups": [group], "apiVersions": [version], "resources": [pluralize_kind(kind)], "operations": operations}],
    })
}
