//! The identities of the three webhook configurations.

use std::fmt;

use kube::Client;
use kube::api::{ApiResource, ObjectMeta};

use crate::NAME;
use crate::cluster::webhook_configuration::{WebhookConfiguration, get_configuration_type};
use crate::engine::Phase;

/// Records whether the replica that wrote a configuration has `--shadow`. `doctor` reads it.
pub const SHADOW_ANNOTATION: &str = "kueue-usher.io/shadow";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Configuration {
    Mutating,
    Validating,
    /// Mutating configurations run in name order, and one that adds the queue label may run after `Mutating`.
    LastMutating,
}

impl Configuration {
    pub const ALL: [Configuration; 3] =
        [Configuration::Mutating, Configuration::Validating, Configuration::LastMutating];

    pub fn name(self) -> &'static str {
        if self == Configuration::LastMutating { "zz-kueue-usher" } else { NAME }
    }

    pub fn phase(self) -> Phase {
        if self == Configuration::Validating { Phase::Validate } else { Phase::Mutate }
    }

    pub fn get_api_resource(self) -> ApiResource {
        get_configuration_type(self.phase())
    }

    /// Returns the object without webhooks.
    pub fn create_empty_object(self) -> WebhookConfiguration {
        let ApiResource { api_version, kind, .. } = self.get_api_resource();
        let metadata = ObjectMeta {
            name: Some(self.name().to_owned()),
            labels: Some([("app.kubernetes.io/name".to_owned(), NAME.to_owned())].into()),
            ..Default::default()
        };
        WebhookConfiguration { api_version, kind, metadata, webhooks: Vec::new() }
    }

    /// Returns `None` if the object does not exist.
    pub async fn fetch_object(self, client: &Client) -> kube::Result<Option<WebhookConfiguration>> {
        WebhookConfiguration::create_api(client, self.phase()).get_opt(self.name()).await
    }
}

impl fmt::Display for Configuration {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {}", self.get_api_resource().kind, self.name())
    }
}
