//! `MutatingWebhookConfiguration` and `ValidatingWebhookConfiguration` objects.

use std::borrow::Cow;

use k8s_openapi::ByteString;
use k8s_openapi::api::admissionregistration::v1::{
    MutatingWebhook, MutatingWebhookConfiguration, ValidatingWebhookConfiguration,
};
use kube::api::{ApiResource, ObjectMeta};
use kube::runtime::watcher;
use kube::{Api, Client, Resource};
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;

use super::raw::Metadata;
use super::watch::signal_changes;
use crate::engine::Phase;

/// A webhook of either phase. A `ValidatingWebhook` has the same fields except `reinvocationPolicy`, which is optional.
pub type Webhook = MutatingWebhook;

/// A configuration of either phase. k8s-openapi's two types share no trait that gives access to `webhooks`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct WebhookConfiguration {
    pub api_version: String,
    pub kind: String,
    pub metadata: ObjectMeta,
    pub webhooks: Vec<Webhook>,
}

impl WebhookConfiguration {
    pub fn create_api(client: &Client, phase: Phase) -> Api<WebhookConfiguration> {
        Api::all_with(client.clone(), &get_configuration_type(phase))
    }

    /// The PEM `caBundle` of the first webhook, or an empty string.
    pub fn get_ca_bundle(&self) -> &str {
        let bundle = self.webhooks.first().and_then(|webhook| webhook.client_config.ca_bundle.as_ref());
        bundle.map_or_default(|bytes| str::from_utf8(&bytes.0).unwrap_or_default())
    }

    /// Sets the `caBundle` of every webhook.
    pub fn set_ca_bundle(&mut self, pem: &str) {
        for webhook in &mut self.webhooks {
            webhook.client_config.ca_bundle = Some(ByteString(pem.into()));
        }
    }
}

impl Resource for WebhookConfiguration {
    type DynamicType = ApiResource;
    type Scope = kube::core::ClusterResourceScope;

    fn kind(api_type: &ApiResource) -> Cow<'_, str> {
        api_type.kind.as_str().into()
    }
    fn group(api_type: &ApiResource) -> Cow<'_, str> {
        api_type.group.as_str().into()
    }
    fn version(api_type: &ApiResource) -> Cow<'_, str> {
        api_type.version.as_str().into()
    }
    fn plural(api_type: &ApiResource) -> Cow<'_, str> {
        api_type.plural.as_str().into()
    }
    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }
    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}

pub fn get_configuration_type(phase: Phase) -> ApiResource {
    match phase {
        Phase::Mutate => ApiResource::erase::<MutatingWebhookConfiguration>(&()),
        Phase::Validate => ApiResource::erase::<ValidatingWebhookConfiguration>(&()),
    }
}

/// Notifies `changed` of every change to the configurations that `config` selects. Never returns.
pub async fn watch_configurations(client: &Client, config: watcher::Config, purpose: &str, changed: &Notify) {
    let watch_phase = async |phase| {
        let api_type = get_configuration_type(phase);
        let name = format!("{} for {purpose}", api_type.plural);
        signal_changes(Metadata::create_api(client, &api_type, ""), config.clone(), &name, changed).await;
    };
    tokio::join!(watch_phase(Phase::Mutate), watch_phase(Phase::Validate));
}
