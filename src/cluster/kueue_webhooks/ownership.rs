//! Which kinds Kueue's webhooks enforce, and which this server enforces.

use std::sync::Arc;

use super::webhooks::KueueWebhooks;
use crate::cluster::discovery::ApiCatalog;
use crate::cluster::live::LiveCluster;
use crate::engine::Phase;
use crate::settings::{Compatibility, KueueConfig, KueueVersion, Settings};
use crate::watched_value::{ValuePublisher, WatchedValue};

/// The enabled and installed kinds, grouped by the state of Kueue's webhooks for them.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct WebhookOwnership {
    /// Kinds for which Kueue's mutating and validating webhooks are both active.
    pub active_kinds: Vec<String>,
    pub inactive_kinds: Vec<String>,
    /// The subset of `inactive_kinds` for which exactly one of the two webhooks is active.
    pub partially_active_kinds: Vec<String>,
    /// Whether Kueue's mutating webhooks run after ours, as they do with some Helm release names.
    pub has_later_mutating_webhook: bool,
    /// Whether the server enforces for every kind, whatever the state of Kueue's webhooks.
    pub enforces_all: bool,
}

impl WebhookOwnership {
    pub fn new(webhooks: &KueueWebhooks, config: &KueueConfig, catalog: &ApiCatalog) -> WebhookOwnership {
        let mut ownership = WebhookOwnership::default();
        let handled = config.job_types().filter(|job| job.is_handled() && !job.is_external());
        for job in handled.filter(|job| catalog.get(&job.api_version, &job.kind).is_some()) {
            let [mutating, validating] = [Phase::Mutate, Phase::Validate].map(|phase| {
                webhooks.find(config, job, phase).into_iter().filter(|webhook| webhook.is_active).collect::<Vec<_>>()
            });
            ownership.has_later_mutating_webhook |= mutating.iter().any(|webhook| webhook.runs_later());
            let (mutates, validates) = (!mutating.is_empty(), !validating.is_empty());
            if mutates && validates {
                ownership.active_kinds.push(job.kind.clone());
            } else {
                ownership.inactive_kinds.push(job.kind.clone());
            }
            if mutates != validates {
                ownership.partially_active_kinds.push(job.kind.clone());
            }
        }
        ownership
    }

    /// Whether `kind` is delegated to Kueue. A kind in neither list is delegated unless all kinds are inactive.
    pub fn is_delegated_to_kueue(&self, kind: &str) -> bool {
        if self.enforces_all {
            return false;
        }
        let contains_kind = |kinds: &[String]| kinds.iter().any(|listed| listed == kind);
        contains_kind(&self.active_kinds)
            || (self.inactive_kinds.is_empty() || !self.active_kinds.is_empty()) && !contains_kind(&self.inactive_kinds)
    }

    /// Whether the server enforces for no kind, so that every `failurePolicy` can be `Ignore`.
    pub fn delegates_all_kinds(&self) -> bool {
        !self.enforces_all && self.inactive_kinds.is_empty()
    }

    /// Publishes the kinds that are delegated to Kueue: with `--shadow` or an unsupported older Kueue, those whose
    /// webhooks are active, and otherwise none.
    pub async fn publish_changes(
        live: Arc<LiveCluster>,
        mut settings: WatchedValue<Settings>,
        mut webhooks: WatchedValue<KueueWebhooks>,
        has_shadow_flag: bool,
        sender: ValuePublisher<WebhookOwnership>,
    ) {
        let mut catalog = live.catalog.subscribe();
        loop {
            let inputs = (
                settings.borrow_and_update().clone(),
                webhooks.borrow_and_update().clone(),
                catalog.borrow_and_update().clone(),
            );
            if let (Some(settings), Some(webhooks), Some(catalog)) = inputs {
                let is_older = settings.kueue.version.map(KueueVersion::compatibility) == Some(Compatibility::Older);
                if (has_shadow_flag || is_older) && !webhooks.is_forbidden {
                    WebhookOwnership::new(&webhooks, &settings.kueue, &catalog).publish(&sender, has_shadow_flag);
                } else if !has_shadow_flag {
                    // Kueue's webhooks may be inactive if they cannot be listed, and then no webhook would enforce.
                    WebhookOwnership { enforces_all: true, ..Default::default() }.publish(&sender, has_shadow_flag);
                }
            }
            tokio::select! {
                Ok(()) = settings.changed() => {}
                Ok(()) = webhooks.changed() => {}
                Ok(()) = catalog.changed() => {}
                else => return,
            }
        }
    }

    fn publish(self, sender: &ValuePublisher<WebhookOwnership>, has_shadow_flag: bool) {
        if sender.borrow().as_deref() == Some(&self) {
            return;
        }
        let kinds = format!("[{}]", self.inactive_kinds.join(", "));
        match (self.inactive_kinds.is_empty(), has_shadow_flag) {
            _ if self.enforces_all => tracing::info!("enforcing for all kinds"),
            (true, true) => tracing::info!("only watching, beside Kueue's webhooks"),
            (true, false) => tracing::warn!("not enforcing, since Kueue is too old and its webhooks are on"),
            (false, true) => {
                tracing::warn!(kinds, "enforcing in spite of --shadow, since Kueue's webhooks are off")
            }
            (false, false) => {
                tracing::warn!(kinds, "enforcing although Kueue is too old, since its webhooks are off")
            }
        }
        sender.send_replace(Some(Arc::new(self)));
    }
}
