//! Reloading the settings. An invalid file fails start-up; after start-up, the last valid settings stay in effect.

use std::sync::Arc;

use anyhow::anyhow;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::Client;
use kube::api::ApiResource;
use kube::runtime::watcher;
use tokio::sync::{Notify, watch};

use super::settings::{KueueArgs, SettingsArgs};
use crate::cluster::kueue_webhooks::KueueWebhooks;
use crate::cluster::raw::Metadata;
use crate::cluster::state::State;
use crate::cluster::watch::signal_changes;
use crate::health::{POLICY_KINDS_TASK_NAME, POLICY_TASK_NAME, Task};
use crate::manifest::FileError;
use crate::server::reload::FileWatcher;
use crate::settings::{Compatibility, KueueConfig, Policy, Settings};
use crate::watched_value::{ValuePublisher, WatchedValue};

const CONFIG_TASK_NAME: &str = "load Kueue's Configuration";
const LOAD_FAILURE_HINT: &str = "the last valid settings, if any, stay in effect";

/// The source of Kueue's Configuration without `--config`.
pub enum ConfigFallback {
    Fixed(Box<KueueConfig>),
    Cluster(Client),
}

/// If `webhooks` is given, no settings are published until it has a value, so that no review ignores Kueue's selectors.
pub fn watch_settings(
    args: &SettingsArgs,
    fallback: ConfigFallback,
    default_policy: Policy,
    mut webhooks: Option<WatchedValue<KueueWebhooks>>,
) -> anyhow::Result<WatchedValue<Settings>> {
    let (policy_args, kueue) = (args.clone(), args.kueue.clone());
    let mut policy = watch_file(POLICY_TASK_NAME, FileWatcher::new(&args.policy), move || {
        Ok(policy_args.read_policy_file()?.unwrap_or_else(|| default_policy.clone()))
    })?;
    let mut config = match fallback {
        ConfigFallback::Fixed(config) if kueue.config.is_some() => {
            watch_file(CONFIG_TASK_NAME, FileWatcher::new(&kueue.config), move || {
                kueue.read_config_or(|| Ok(Some((*config).clone())))
            })?
        }
        ConfigFallback::Cluster(client) if kueue.config.is_some() => {
            let (file_args, (sender, receiver)) = (kueue.clone(), watch::channel(None));
            let file_config = watch_file(CONFIG_TASK_NAME, FileWatcher::new(&kueue.config), move || {
                file_args.read_config_from_state(&State::default())
            })?;
            tokio::spawn(add_cluster_version(client, kueue, file_config, sender));
            receiver
        }
        ConfigFallback::Fixed(config) => watch::channel(Some(Arc::from(config))).1,
        ConfigFallback::Cluster(client) => {
            let (sender, receiver) = watch::channel(None);
            tokio::spawn(watch_cluster_config(client, kueue, sender));
            receiver
        }
    };
    // A Configuration from the cluster can change at any time, and must not keep a restarted server from being ready.
    if let Some(settings) = combine_settings(&config, &policy, None) {
        settings.validate_kinds()?;
    }
    let (sender, receiver) = watch::channel(combine_settings(&config, &policy, webhooks.as_ref()));
    tokio::spawn(async move {
        let kinds_task = Task::new(POLICY_KINDS_TASK_NAME);
        loop {
            tokio::select! {
                Ok(()) = policy.changed() => {}
                Ok(()) = config.changed() => {}
                Some(Ok(())) = async { Some(webhooks.as_mut()?.changed().await) } => {}
                else => return,
            }
            let settings = combine_settings(&config, &policy, webhooks.as_ref());
            if *sender.borrow() != settings {
                match settings.as_deref().map(Settings::validate_kinds) {
                    Some(Err(error)) => kinds_task.record_failure(&format!("a kind is ignored: {error}")),
                    _ => kinds_task.record_success(),
                }
                sender.send_replace(settings);
                tracing::info!("settings loaded");
            }
        }
    });
    Ok(receiver)
}

fn combine_settings(
    config: &WatchedValue<KueueConfig>,
    policy: &WatchedValue<Policy>,
    webhooks: Option<&WatchedValue<KueueWebhooks>>,
) -> Option<Arc<Settings>> {
    let mut kueue = config.borrow().as_deref()?.clone();
    if let Some(webhooks) = webhooks {
        let webhooks = webhooks.borrow().clone()?;
        kueue.webhook_scopes = webhooks.get_scopes(&kueue);
        kueue.kinds_mutated_later = webhooks.list_kinds_mutated_later(&kueue);
    }
    Some(Arc::new(Settings::new(kueue, policy.borrow().as_deref()?.clone())))
}

/// Logs Kueue's version when it is first known and whenever it changes.
pub async fn log_version_changes(mut settings: WatchedValue<Settings>) {
    let mut logged = None;
    loop {
        let current = settings.borrow_and_update().as_ref().and_then(|settings| settings.kueue.version);
        if let Some(version) = current.filter(|_| current != logged) {
            match version.compatibility() {
                Compatibility::Older => tracing::warn!(%version, "Kueue is older than the supported versions"),
                Compatibility::Supported => tracing::info!(%version, "Kueue's version is supported"),
                Compatibility::Newer => tracing::warn!(%version, "Kueue is newer than the supported versions"),
            }
        }
        logged = current;
        if settings.changed().await.is_err() {
            return;
        }
    }
}

fn watch_file<T: Send + Sync + 'static>(
    task: &'static str,
    mut watcher: FileWatcher,
    load: impl Fn() -> Result<T, FileError> + Send + 'static,
) -> Result<WatchedValue<T>, FileError> {
    let (sender, receiver) = watch::channel(Some(Arc::new(load()?)));
    tokio::spawn(async move {
        let task = Task::new(task);
        loop {
            watcher.wait_for_change().await;
            match load() {
                Ok(loaded) => {
                    sender.send_replace(Some(Arc::new(loaded)));
                    task.record_success();
                }
                Err(error) => task.record_failure(&format!("{error}; {LOAD_FAILURE_HINT}")),
            }
        }
    });
    Ok(receiver)
}

async fn watch_cluster_config(client: Client, kueue: KueueArgs, sender: ValuePublisher<KueueConfig>) {
    let (changed, task) = (Notify::new(), Task::new(CONFIG_TASK_NAME));
    let watch_resource = async |api_type: ApiResource| {
        let (api, name) =
            (Metadata::create_api(&client, &api_type, &kueue.kueue_namespace), format!("Kueue's {}", api_type.plural));
        signal_changes(api, watcher::Config::default(), &name, &changed).await;
    };
    let load_config = || async {
        kueue.read_config_from_cluster(&client).await.map_err(|error| anyhow!("{error:#}; {LOAD_FAILURE_HINT}"))
    };
    let load_on_change = async {
        loop {
            let config = task.retry_with_trigger(load_config, || changed.notified()).await;
            sender.send_replace(Some(Arc::new(config)));
            changed.notified().await;
        }
    };
    tokio::join!(
        load_on_change,
        watch_resource(ApiResource::erase::<Deployment>(&())),
        watch_resource(ApiResource::erase::<ConfigMap>(&()))
    );
}

/// Publishes the Configuration of `--config` with the version of Kueue's Deployment. Never returns.
async fn add_cluster_version(
    client: Client,
    kueue: KueueArgs,
    mut file_config: WatchedValue<KueueConfig>,
    sender: ValuePublisher<KueueConfig>,
) {
    let changed = Notify::new();
    let publish = async {
        let mut version = kueue.find_version(&client).await;
        loop {
            if let Some(mut config) = file_config.borrow_and_update().as_deref().cloned() {
                config.set_version(version);
                sender.send_replace(Some(Arc::new(config)));
            }
            tokio::select! {
                // A failed read also gives None, which must not discard a known version.
                () = changed.notified() => version = kueue.find_version(&client).await.or(version),
                Ok(()) = file_config.changed() => {}
            }
        }
    };
    let api = Metadata::create_api(&client, &ApiResource::erase::<Deployment>(&()), &kueue.kueue_namespace);
    tokio::join!(publish, signal_changes(api, watcher::Config::default(), "Kueue's deployments", &changed));
}
