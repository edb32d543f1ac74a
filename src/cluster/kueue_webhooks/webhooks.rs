//! Kueue's webhooks, as its webhook configurations declare them.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::api::ListParams;
use kube::runtime::watcher;
use kube::{Client, ResourceExt};
use tokio::sync::Notify;
use tokio::time::sleep;

use crate::NAME;
use crate::cluster::client::{get_status_code, to_anyhow_error};
use crate::cluster::webhook_configuration::{Webhook, WebhookConfiguration, watch_configurations};
use crate::engine::Phase;
use crate::health::Task;
use crate::job::names::split_api_version;
use crate::job::selector::{Operator, Selector};
use crate::settings::{JobType, KueueConfig, WebhookScope};
use crate::watched_value::ValuePublisher;

/// The label key in the `objectSelector` of the takeover patches.
const TAKEOVER_LABEL: &str = "kueue-usher.io/taken-over";
/// Skips our own configurations, which are large and change with the LocalQueues.
const FIELD_SELECTOR: &str = "metadata.name!=kueue-usher,metadata.name!=zz-kueue-usher";
/// Limits the lists that another controller's frequent writes to its own configuration can cause.
const MIN_READ_INTERVAL: Duration = Duration::from_millis(200);

/// The webhooks that may be Kueue's. Which of them are depends on Kueue's namespace.
#[derive(Debug, Default, PartialEq)]
pub struct KueueWebhooks {
    webhooks: Vec<KueueWebhook>,
    /// Whether listing the configurations failed with 403 Forbidden, so that no webhook is known.
    pub is_forbidden: bool,
}

#[derive(Debug, PartialEq)]
pub(super) struct KueueWebhook {
    configuration_name: String,
    pub is_active: bool,
    phase: Phase,
    is_named_kueue: bool,
    service_namespace: Option<String>,
    /// The Service's path, or the whole URL.
    path: String,
    /// Both selectors exclude the requirements that only disable the webhook.
    namespace_selector: Selector,
    object_selector: Selector,
    has_legacy_takeover_patch: bool,
}

impl KueueWebhooks {
    pub async fn read(client: &Client) -> kube::Result<KueueWebhooks> {
        let mut webhooks = Vec::new();
        for phase in [Phase::Mutate, Phase::Validate] {
            let api = WebhookConfiguration::create_api(client, phase);
            for configuration in api.list(&ListParams::default().fields(FIELD_SELECTOR)).await? {
                let declared = configuration.webhooks.iter();
                webhooks.extend(declared.filter_map(|webhook| KueueWebhook::parse(phase, &configuration, webhook)));
            }
        }
        Ok(KueueWebhooks { webhooks, is_forbidden: false })
    }

    /// Publishes the webhooks whenever they change. Never returns.
    pub async fn publish_changes(client: Client, sender: ValuePublisher<KueueWebhooks>) {
        let (changed, task) = (Notify::new(), Task::new("find Kueue's entries"));
        let read_webhooks = || async {
            let result = KueueWebhooks::read(&client).await;
            // Only --register and --shadow require this permission, so readiness must not wait for it.
            if result.as_ref().is_err_and(|error| get_status_code(error) == Some(403)) && sender.borrow().is_none() {
                sender.send_replace(Some(Arc::new(KueueWebhooks { webhooks: Vec::new(), is_forbidden: true })));
            }
            result.map_err(to_anyhow_error)
        };
        let read_on_change = async {
            loop {
                let webhooks = task.retry(read_webhooks).await;
                if sender.borrow().as_deref() != Some(&webhooks) {
                    sender.send_replace(Some(Arc::new(webhooks)));
                }
                sleep(MIN_READ_INTERVAL).await;
                changed.notified().await;
            }
        };
        let config = watcher::Config::default().fields(FIELD_SELECTOR);
        tokio::join!(read_on_change, watch_configurations(&client, config, "Kueue's webhooks", &changed));
    }

    /// Kueue's webhooks for one kind and phase, whether active or not.
    pub(super) fn find(&self, config: &KueueConfig, job: &JobType, phase: Phase) -> Vec<&KueueWebhook> {
        let (group, version) = split_api_version(&job.api_version);
        let suffix = format!("/{}-{}-{version}-{}", phase.name(), group.replace('.', "-"), job.kind.to_lowercase());
        let is_match = |webhook: &&KueueWebhook| {
            webhook.phase == phase && webhook.path.ends_with(&suffix) && webhook.belongs_to_kueue(config)
        };
        self.webhooks.iter().filter(is_match).collect()
    }

    /// The value for `KueueConfig::webhook_scopes`. A takeover does not change it.
    pub fn get_scopes(&self, config: &KueueConfig) -> Vec<WebhookScope> {
        let mut scopes = Vec::new();
        for job in config.job_types().filter(|job| job.is_handled()) {
            let declared = self.find(config, job, Phase::Mutate).into_iter().map(|webhook| WebhookScope {
                kind: job.kind.clone(),
                namespace_selector: webhook.namespace_selector.clone(),
                object_selector: webhook.object_selector.clone(),
            });
            let scope = declared.reduce(WebhookScope::keep_common_requirements);
            scopes.extend(scope.and_then(|scope| scope.remove_implied_requirements(&config.managed_namespaces)));
        }
        scopes
    }

    /// The value for `KueueConfig::kinds_mutated_later`.
    pub fn list_kinds_mutated_later(&self, config: &KueueConfig) -> Vec<String> {
        let is_later = |webhook: &&KueueWebhook| webhook.runs_later();
        let job_types = config.job_types().filter(|job| self.find(config, job, Phase::Mutate).iter().any(is_later));
        job_types.map(|job| job.kind.clone()).collect()
    }

    /// Whether a webhook was disabled by the patches of kueue-usher 0.1.0, which need their own rollback patches.
    pub fn has_legacy_takeover_patch(&self) -> bool {
        self.webhooks.iter().any(|webhook| webhook.has_legacy_takeover_patch)
    }
}

/// Reads `KueueConfig::webhook_scopes` once. It is empty for a user who may not list webhook configurations.
pub async fn read_webhook_scopes(client: &Client, config: &KueueConfig) -> kube::Result<Vec<WebhookScope>> {
    match KueueWebhooks::read(client).await {
        Err(error) if get_status_code(&error) == Some(403) => Ok(Vec::new()),
        result => Ok(result?.get_scopes(config)),
    }
}

impl KueueWebhook {
    /// Returns `None` for our own webhooks, and for JobSet's, which have the same paths and names as Kueue's.
    fn parse(phase: Phase, configuration: &WebhookConfiguration, webhook: &Webhook) -> Option<KueueWebhook> {
        let configuration_name = configuration.metadata.name.as_deref()?;
        let application_name = configuration.labels().get("app.kubernetes.io/name").map_or_default(String::as_str);
        let is_named = |word| configuration_name.contains(word) || application_name.contains(word);
        if configuration_name.ends_with(NAME) || is_named("jobset") {
            return None;
        }
        let service = webhook.client_config.service.as_ref();
        let path = service.and_then(|service| service.path.as_ref()).or(webhook.client_config.url.as_ref())?;

        let mut namespace_selector = webhook.namespace_selector.as_ref().map_or_default(parse_selector);
        let mut object_selector = webhook.object_selector.as_ref().map_or_default(parse_selector);
        let namespace_contradictions = remove_contradictions(&mut namespace_selector);
        let object_contradictions = remove_contradictions(&mut object_selector);
        let has_takeover_label = object_selector.0.iter().any(|requirement| requirement.key == TAKEOVER_LABEL);
        object_selector.0.retain(|requirement| requirement.key != TAKEOVER_LABEL);

        let has_rules = webhook.rules.as_ref().is_some_and(|rules| !rules.is_empty());
        let mut conditions = webhook.match_conditions.iter().flatten();
        let has_false_condition = conditions.any(|condition| condition.expression.trim() == "false");
        let has_contradiction = !namespace_contradictions.is_empty() || !object_contradictions.is_empty();
        Some(KueueWebhook {
            configuration_name: configuration_name.to_owned(),
            is_active: has_rules && !has_false_condition && !has_contradiction && !has_takeover_label,
            phase,
            is_named_kueue: is_named("kueue"),
            service_namespace: service.map(|service| service.namespace.clone()),
            path: path.to_owned(),
            namespace_selector,
            object_selector,
            has_legacy_takeover_patch: object_contradictions.iter().any(|key| key == TAKEOVER_LABEL),
        })
    }

    /// Whether it is called after our mutating webhooks. The API server orders configurations by name.
    pub(super) fn runs_later(&self) -> bool {
        self.is_active && self.configuration_name.as_str() > NAME
    }

    /// Helm can rename the configurations, so the namespace of the Service counts too.
    fn belongs_to_kueue(&self, config: &KueueConfig) -> bool {
        self.is_named_kueue || self.service_namespace.as_deref() == Some(config.namespace())
    }
}

/// An invalid selector becomes the empty selector, which matches everything.
fn parse_selector(selector: &LabelSelector) -> Selector {
    serde_json::to_value(selector).and_then(serde_json::from_value).unwrap_or_default()
}

/// Removes the requirements on each key that must both exist and not exist, and returns those keys.
fn remove_contradictions(selector: &mut Selector) -> Vec<String> {
    let list_keys = |operator| {
        selector
            .0
            .iter()
            .filter(move |requirement| requirement.operator == operator)
            .map(|requirement| &requirement.key)
    };
    let is_forbidden = |key: &&String| list_keys(Operator::DoesNotExist).any(|other| other == *key);
    let keys: Vec<_> = list_keys(Operator::Exists).filter(is_forbidden).cloned().collect();
    selector.0.retain(|requirement| !keys.contains(&requirement.key));
    keys
}
