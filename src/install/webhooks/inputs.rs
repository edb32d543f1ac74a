//! The inputs from which the webhooks are built.

use std::collections::BTreeSet;

use crate::cluster::discovery::ApiCatalog;
use crate::engine::DEFAULT_QUEUE;
use crate::settings::Settings;

/// The values of `--register-url` and `--job-controller`.
pub struct RegistrationOptions {
    /// The base of `clientConfig.url`, which replaces `clientConfig.service`.
    pub url: Option<http::Uri>,
    /// Additional usernames that the Job or JobSet controller runs as.
    pub job_controllers: Vec<String>,
}

/// The namespaces that have LocalQueues.
#[derive(Default)]
pub struct QueueNamespaces {
    pub with_any_queue: BTreeSet<String>,
    /// The namespaces with a LocalQueue named `default`.
    pub with_default_queue: BTreeSet<String>,
}

impl QueueNamespaces {
    pub fn add_queue(&mut self, namespace: &str, name: &str) {
        self.with_any_queue.insert(namespace.to_owned());
        if name == DEFAULT_QUEUE {
            self.with_default_queue.insert(namespace.to_owned());
        }
    }
}

pub struct WebhookInputs<'a> {
    pub settings: &'a Settings,
    pub registration_options: &'a RegistrationOptions,
    /// The namespace of the Service.
    pub namespace: &'a str,
    /// If `None`, every kind is assumed to be installed.
    pub catalog: Option<&'a ApiCatalog>,
    /// `None` if the LocalQueues are unknown.
    pub queue_namespaces: Option<&'a QueueNamespaces>,
    /// Whether every webhook gets `failurePolicy: Ignore` (shadow mode).
    pub is_shadow: bool,
}
