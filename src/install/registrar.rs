//! The reconciliation loop of the webhook configurations.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use k8s_openapi::jiff::Timestamp;
use kube::api::{ListParams, PostParams};
use kube::runtime::watcher;
use kube::{Client, ResourceExt};
use serde_json::json;
use tokio::sync::{Mutex, Notify};
use tokio::time::{Instant, sleep, sleep_until};

use super::certificates::merge_ca_bundles;
use super::leader_election::LeaderElection;
use super::selectors::{OWN_REQUIREMENTS_ANNOTATION, set_webhooks};
use super::webhooks::{
    Configuration, QueueNamespaces, RegistrationOptions, SHADOW_ANNOTATION, WebhookInputs, build_webhooks,
};
use crate::cluster::LiveCluster;
use crate::cluster::client::{create_post_params, get_status_code, to_anyhow_error};
use crate::cluster::discovery::ApiCatalog;
use crate::cluster::kueue_webhooks::WebhookOwnership;
use crate::cluster::raw::{Metadata, for_each_object};
use crate::cluster::webhook_configuration::{WebhookConfiguration, watch_configurations};
use crate::engine::{DEFAULT_QUEUE, Resource};
use crate::health::Task;
use crate::job::names::compute_hash_prefix;
use crate::settings::Settings;
use crate::watched_value::{ValuePublisher, WatchedValue};

const RESYNC_INTERVAL: Duration = Duration::from_mins(5);
/// A Service routes to a Pod only after the kubelet's next readiness probe succeeds.
const ENDPOINT_DELAY: Duration = Duration::from_secs(3);
/// The bounds of the delay after a reconciliation. The delay is twice its duration, which limits API server load.
const MIN_RECONCILE_DELAY: Duration = Duration::from_millis(200);
const MAX_RECONCILE_DELAY: Duration = Duration::from_secs(3);

pub struct Registrar {
    pub live: Arc<LiveCluster>,
    pub namespace: String,
    pub options: RegistrationOptions,
    pub settings: WatchedValue<Settings>,
    /// The PEM CAs of this replica's certificate.
    pub ca_bundle: WatchedValue<String>,
    pub ownership: WatchedValue<WebhookOwnership>,
    pub has_shadow_flag: bool,
    /// Receives `ca_bundle` once every configuration includes it.
    pub registered_ca_bundle: ValuePublisher<String>,
}

/// A registrar with the state that persists between reconciliations.
struct Reconciler {
    registrar: Registrar,
    catalog: WatchedValue<ApiCatalog>,
    election: LeaderElection,
    /// Only the first reconciliation creates configurations, so that an uninstall or emergency removal is not undone.
    has_reconciled: bool,
    earliest_start: Instant,
}

/// A write failed with 409 Conflict or 404 Not Found.
#[derive(Debug)]
struct Conflict;

impl std::fmt::Display for Conflict {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("the object was modified or deleted concurrently")
    }
}

/// Lists the LocalQueues from the API server, because the caches of replicas may differ briefly.
pub async fn list_queue_namespaces(client: &Client, catalog: &ApiCatalog) -> kube::Result<QueueNamespaces> {
    let mut namespaces = QueueNamespaces::default();
    for api_type in crate::cluster::list_api_candidates(catalog, &Resource::LocalQueue) {
        let add_queue = |queue: Metadata| namespaces.add_queue(queue.namespace(), queue.name());
        match for_each_object(&Metadata::create_api(client, &api_type, ""), ListParams::default(), add_queue).await {
            Err(error) if get_status_code(&error) == Some(404) => {}
            result => return result.map(|()| namespaces),
        }
    }
    Ok(namespaces)
}

impl Registrar {
    /// Call this once the server is ready. Never returns.
    pub async fn run(self) {
        let (client, changed, task) = (self.live.client.clone(), Notify::new(), Task::new("register"));
        let reconciler = Mutex::new(Reconciler {
            catalog: self.live.catalog.subscribe(),
            registrar: self,
            election: LeaderElection::default(),
            has_reconciled: false,
            earliest_start: Instant::now(),
        });
        let reconcile_on_change = async {
            loop {
                task.retry(|| async { reconciler.lock().await.reconcile_until_no_conflict().await }).await;
                reconciler.lock().await.wait_for_trigger(&changed).await;
            }
        };
        let watch = watch_configurations(&client, watcher::Config::default(), "registration", &changed);
        tokio::join!(reconcile_on_change, watch);
    }

    /// Removes the owner reference that version 0.1.0 wrote, because Argo CD does not prune an object that has one.
    fn remove_namespace_owner(&self, configuration: &mut WebhookConfiguration) {
        let Some(owners) = &mut configuration.metadata.owner_references else { return };
        let owner_count = owners.len();
        owners.retain(|owner| owner.kind != "Namespace" || owner.name != self.namespace);
        // After a downgrade, version 0.1.0 has rewritten the selectors without updating the annotation.
        if owners.len() < owner_count {
            configuration.annotations_mut().remove(OWN_REQUIREMENTS_ANNOTATION);
        }
    }

    /// A hash of the desired webhooks that does not depend on the current LocalQueues.
    fn compute_fingerprint(&self, inputs: &WebhookInputs) -> String {
        let mut placeholder = QueueNamespaces::default();
        placeholder.add_queue("any", DEFAULT_QUEUE);
        let inputs = WebhookInputs { queue_namespaces: Some(&placeholder), ..*inputs };
        let webhooks = Configuration::ALL.map(|configuration| build_webhooks(&inputs, configuration));
        // The annotation's name keeps a 0.1.0 replica, which restores the owner reference, from sharing the claim.
        let desired = json!([OWN_REQUIREMENTS_ANNOTATION, self.has_shadow_flag, webhooks]);
        compute_hash_prefix(&aws_lc_rs::digest::SHA256, desired.to_string().as_bytes(), 12)
    }
}

impl Reconciler {
    /// Waits until an input changes, `configurations_changed` is notified, or a challenge or resync is due.
    async fn wait_for_trigger(&mut self, configurations_changed: &Notify) {
        sleep_until(self.earliest_start).await;
        let next_attempt_time = self.election.get_next_attempt_time().unwrap_or(Instant::now() + RESYNC_INTERVAL);
        let Registrar { live, settings, ca_bundle, ownership, .. } = &mut self.registrar;
        tokio::select! {
            () = configurations_changed.notified() => {}
            () = live.local_queues_changed.notified() => {}
            () = sleep_until(next_attempt_time) => {}
            Ok(()) = settings.changed() => {}
            Ok(()) = ca_bundle.changed() => {}
            Ok(()) = ownership.changed() => {}
            Ok(()) = self.catalog.changed() => {}
        }
    }

    /// A conflict is not a task failure: another replica wrote first, or the next read finds the object deleted.
    async fn reconcile_until_no_conflict(&mut self) -> anyhow::Result<()> {
        loop {
            sleep_until(self.earliest_start).await;
            let started = Instant::now();
            let result = self.reconcile().await;
            let delay = (started.elapsed() * 2).clamp(MIN_RECONCILE_DELAY, MAX_RECONCILE_DELAY);
            self.earliest_start = Instant::now() + delay;
            if !result.as_ref().is_err_and(anyhow::Error::is::<Conflict>) {
                return result;
            }
        }
    }

    async fn reconcile(&mut self) -> anyhow::Result<()> {
        // Marking the inputs as seen makes one reconciliation cover all earlier changes.
        let settings = self.registrar.settings.borrow_and_update().clone();
        let own_ca_bundle = self.registrar.ca_bundle.borrow_and_update().clone();
        let catalog = self.catalog.borrow_and_update().clone();
        self.registrar.ownership.mark_unchanged();
        let (Some(settings), Some(own_ca_bundle), Some(catalog)) = (settings, own_ca_bundle, catalog) else {
            return Ok(());
        };
        let (registrar, client) = (&self.registrar, &self.registrar.live.client);
        let stored = read_configurations(client).await?;
        let has_webhooks = stored.iter().flat_map(|(_, object)| object).any(|object| !object.webhooks.is_empty());
        if !self.has_reconciled && registrar.options.url.is_none() && !has_webhooks {
            sleep(ENDPOINT_DELAY).await;
        }
        // Read after the configurations, so that a write that succeeds is never older than the one before it.
        let queue_namespaces = list_queue_namespaces(client, &catalog).await.map_err(to_anyhow_error)?;
        let inputs = WebhookInputs {
            settings: &settings,
            registration_options: &registrar.options,
            namespace: &registrar.namespace,
            catalog: Some(&catalog),
            queue_namespaces: Some(&queue_namespaces),
            is_shadow: registrar.ownership.borrow().as_deref().is_some_and(WebhookOwnership::delegates_all_kinds),
        };
        let fingerprint = registrar.compute_fingerprint(&inputs);
        let (mut is_leader, mut missing) = (None, Vec::new());
        for (configuration, stored) in stored {
            if stored.is_none() && (self.has_reconciled || !may_create(client, configuration).await) {
                missing.push(configuration.to_string());
                continue;
            }
            let mut desired = stored.clone().unwrap_or_else(|| configuration.create_empty_object());
            let ca_bundle = merge_ca_bundles(desired.get_ca_bundle(), &own_ca_bundle, Timestamp::now());
            if *is_leader.get_or_insert_with(|| self.election.try_acquire(&fingerprint, &mut desired)) {
                registrar.remove_namespace_owner(&mut desired);
                set_webhooks(&mut desired, build_webhooks(&inputs, configuration));
                desired.annotations_mut().insert(SHADOW_ANNOTATION.to_owned(), registrar.has_shadow_flag.to_string());
            }
            // A follower receives requests too, so it also registers its CA.
            desired.set_ca_bundle(&ca_bundle);
            let result = write_configuration(client, configuration, stored.as_ref(), &desired).await;
            result.with_context(|| format!("cannot write {configuration}"))?;
        }
        self.has_reconciled = true;
        registrar.registered_ca_bundle.send_replace(Some(own_ca_bundle));
        ensure!(missing.is_empty(), "apply the manifests again to recreate what was deleted: {}", missing.join(", "));
        Ok(())
    }
}

/// The first configuration holds the leader's claim, so it is the validating one, which always has webhooks.
async fn read_configurations(client: &Client) -> anyhow::Result<Vec<(Configuration, Option<WebhookConfiguration>)>> {
    let mut stored = Vec::new();
    for configuration in [Configuration::Validating, Configuration::Mutating, Configuration::LastMutating] {
        stored.push((configuration, configuration.fetch_object(client).await.map_err(to_anyhow_error)?));
    }
    Ok(stored)
}

/// False if a dry-run create fails with 403 Forbidden.
async fn may_create(client: &Client, configuration: Configuration) -> bool {
    let api = WebhookConfiguration::create_api(client, configuration.phase());
    let params = PostParams { dry_run: true, ..create_post_params() };
    let result = api.create(&params, &configuration.create_empty_object()).await;
    !result.is_err_and(|error| get_status_code(&error) == Some(403))
}

/// Creates or updates the object, unless `stored` equals `desired`.
async fn write_configuration(
    client: &Client,
    configuration: Configuration,
    stored: Option<&WebhookConfiguration>,
    desired: &WebhookConfiguration,
) -> anyhow::Result<()> {
    let api = WebhookConfiguration::create_api(client, configuration.phase());
    let result = match stored {
        Some(stored) if stored == desired => return Ok(()),
        Some(_) => api.replace(configuration.name(), &create_post_params(), desired).await,
        None => api.create(&create_post_params(), desired).await,
    };
    result.map_err(|error| match get_status_code(&error) {
        Some(404 | 409) => anyhow!(Conflict),
        _ => to_anyhow_error(error),
    })?;
    if stored.map_or_default(|stored| stored.webhooks.as_slice()) != desired.webhooks {
        tracing::info!(kind = configuration.get_api_resource().kind, name = configuration.name(), "registered");
    }
    Ok(())
}
