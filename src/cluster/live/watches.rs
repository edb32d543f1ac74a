//! One watch per resource that the settings require, restarted when its CRD is created, upgraded or deleted.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::api::ApiResource;
use kube::runtime::watcher::{self, Event};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::sleep;
use tokio_util::task::AbortOnDropHandle;

use super::live_cluster::LiveCluster;
use crate::cluster::client::to_anyhow_error;
use crate::cluster::raw::{Metadata, RawObject};
use crate::cluster::store::Table;
use crate::cluster::watch::{LONG_STREAM_SILENCE, Update, WHOLE_STREAM_SILENCE, run_watch, signal_changes};
use crate::engine::records::Record;
use crate::engine::{ObjectRef, Resource};
use crate::health::Task;
use crate::job::names::split_api_version;
use crate::settings::{KueueConfig, Settings, Support};
use crate::text::escape_line;
use crate::watched_value::WatchedValue;

/// Discovery lags behind a change to a CRD, so it is repeated after one, at doubling intervals.
const MIN_DISCOVERY_INTERVAL: Duration = Duration::from_millis(250);
const MAX_DISCOVERY_INTERVAL: Duration = Duration::from_mins(10);
const MISSING_RESOURCE_INTERVAL: Duration = Duration::from_secs(2);
const READ_EXPIRY_INTERVAL: Duration = Duration::from_secs(2);

/// The administered resources that a review can read. A source of Pod templates is read only for the kinds of its API
/// group, so a cluster that disables those need not grant access to it.
pub fn list_administered_resources(config: &KueueConfig) -> Vec<Resource> {
    let is_handled_group =
        |group: &str| config.job_types().any(|job| job.is_handled() && split_api_version(&job.api_version).0 == group);
    let is_read = |resource: &Resource| {
        !Resource::POD_SET_SOURCES.contains(resource) || is_handled_group(resource.get_api_names().0)
    };
    Resource::ADMINISTERED.into_iter().filter(is_read).collect()
}

/// Pods are never cached. The other owners are, wherever a walk is likely to meet them.
pub fn list_watched_resources(config: &KueueConfig) -> Vec<Resource> {
    let walks_from_pods = config.get_pod_support() != Support::Disabled;
    let owners = config.job_types().filter(|job| !job.is_pod() && (job.is_enabled() || walks_from_pods));
    list_administered_resources(config).into_iter().chain(owners.cloned().map(Resource::Owner)).collect()
}

impl LiveCluster {
    /// Keeps the cache current. Never returns.
    pub async fn run(self: Arc<Self>, settings: WatchedValue<Settings>) {
        let crds_changed = Notify::new();
        let crds = Metadata::create_api(&self.client, &ApiResource::erase::<CustomResourceDefinition>(&()), "");
        let expire_reads = async {
            loop {
                sleep(READ_EXPIRY_INTERVAL).await;
                self.cache.write().reads.remove_expired();
            }
        };
        tokio::join!(
            self.run_discovery(settings, &crds_changed),
            signal_changes(crds, watcher::Config::default(), "customresourcedefinitions", &crds_changed),
            expire_reads
        );
    }

    async fn run_discovery(self: &Arc<Self>, settings: WatchedValue<Settings>, crds_changed: &Notify) {
        let task = Task::new("discovery");
        let watches = Mutex::new(HashMap::default());
        let last_settings = Mutex::new(settings);
        let refresh = || async {
            let result = self.refresh_catalog().await;
            let settings = last_settings.lock().borrow_and_update().clone();
            self.update_watches(&mut watches.lock(), settings.as_deref());
            result.map_err(to_anyhow_error)
        };
        let wait_for_settings_change = || async {
            let mut settings = last_settings.lock().clone();
            if settings.changed().await.is_err() {
                std::future::pending().await
            }
        };
        let mut interval = MIN_DISCOVERY_INTERVAL;
        loop {
            task.retry_with_trigger(refresh, wait_for_settings_change).await;
            tokio::select! {
                () = sleep(interval) => interval = MAX_DISCOVERY_INTERVAL.min(interval * 2),
                () = wait_for_settings_change() => {}
                () = crds_changed.notified() => {
                    interval = MIN_DISCOVERY_INTERVAL;
                    // An operator creates its CRDs in a burst.
                    sleep(interval).await;
                }
            }
        }
    }

    /// Starts the watches that `settings` require, and stops all others.
    fn update_watches(
        self: &Arc<Self>,
        watches: &mut HashMap<Resource, AbortOnDropHandle<()>>,
        settings: Option<&Settings>,
    ) {
        let required = settings.map_or_default(|settings| list_watched_resources(&settings.kueue));
        self.sync_status.send_modify(|status| status.required.clone_from(&required));
        for (resource, _) in watches.extract_if(|resource, _| !required.contains(resource)) {
            self.cache.write().replace(&resource, None);
        }
        for resource in &required {
            let spawn_watch = || AbortOnDropHandle::new(tokio::spawn(self.clone().watch_resource(resource.clone())));
            watches.entry(resource.clone()).or_insert_with(spawn_watch);
        }
    }

    /// Watches the preferred served version of `resource`, and restarts when that version changes.
    async fn watch_resource(self: Arc<Self>, resource: Resource) {
        let mut catalog = self.catalog.subscribe();
        loop {
            let Ok(current) = catalog.wait_for(Option::is_some).await.map(|current| current.clone()) else { return };
            let served = current.as_ref().and_then(|current| current.find(&resource));
            let watch = async {
                match (served, &resource) {
                    (Some(api_type), Resource::Owner(_)) => self.sync_cache::<true>(&resource, api_type).await,
                    (Some(api_type), _) => self.sync_cache::<false>(&resource, api_type).await,
                    (None, _) => {}
                }
                self.replace_table(&resource, Table::default());
                // A CRD that is recreated between two discovery runs causes no catalog change, so poll for it.
                if served.is_some() { sleep(MISSING_RESOURCE_INTERVAL).await } else { std::future::pending().await }
            };
            // Only a 404 ends a watch: an API server that is starting briefly omits CRDs from discovery.
            let version_change = catalog.wait_for(|latest| {
                latest
                    .as_ref()
                    .and_then(|latest| latest.find(&resource))
                    .is_some_and(|api_type| Some(api_type) != served)
            });
            tokio::select! {
                () = watch => {}
                _ = version_change => {}
            }
        }
    }

    async fn sync_cache<const M: bool>(&self, resource: &Resource, api_type: &ApiResource) {
        let task = Task::new(format!("watch {}.{}", api_type.plural, api_type.group).trim_end_matches('.'));
        let decode = |object: &RawObject<M>| {
            let record = Record::decode(resource, object.json()).inspect_err(|error| {
                let (namespace, name, cause) = (object.namespace(), object.name(), &error.message);
                let cause = escape_line(cause, 200).to_string();
                tracing::warn!(kind = api_type.kind, namespace, name, cause, "cannot read an object");
            });
            Some(record.unwrap_or(Record::Unreadable))
        };
        let set_record = |object: &RawObject<M>, record| {
            let changed = self.cache.write().set(ObjectRef::new(resource, object.namespace(), object.name()), record);
            if changed && *resource == Resource::LocalQueue {
                self.local_queues_changed.notify_one();
            }
        };
        // The webhook configurations follow these two, with or without reviews.
        let max_silence = match resource {
            Resource::Namespace | Resource::LocalQueue => LONG_STREAM_SILENCE,
            _ => WHOLE_STREAM_SILENCE,
        };
        // A list is buffered and swapped in atomically, so that no review sees a partial list.
        let mut listed = Table::default();
        run_watch(
            RawObject::<M>::create_api(&self.client, api_type, ""),
            watcher::Config::default(),
            max_silence,
            &task,
            |update| {
                match update {
                    Update::Event(Event::Init) => listed = Table::default(),
                    Update::Event(Event::InitApply(object)) => {
                        _ = listed.set(object.namespace(), object.name(), decode(&object))
                    }
                    Update::Event(Event::InitDone) => self.replace_table(resource, std::mem::take(&mut listed)),
                    Update::Event(Event::Apply(object)) => set_record(&object, decode(&object)),
                    Update::Event(Event::Delete(object)) => set_record(&object, None),
                    Update::Current => self.cache.write().set_stale(resource, false),
                    Update::Silent => self.cache.write().mark_unverified(resource),
                    Update::Stale => self.cache.write().set_stale(resource, true),
                    Update::Failed => {
                        self.cache.write().set_stale(resource, true);
                        // Other resources are read on a miss, so one broken CRD need not block readiness.
                        if !matches!(resource, Resource::Namespace | Resource::LocalQueue) {
                            self.mark_synced(resource);
                        }
                    }
                }
            },
        )
        .await;
    }

    fn mark_synced(&self, resource: &Resource) {
        self.sync_status.send_if_modified(|status| status.synced.insert(resource.clone()));
    }

    fn replace_table(&self, resource: &Resource, table: Table) {
        self.cache.write().replace(resource, Some(table));
        self.mark_synced(resource);
        if *resource == Resource::LocalQueue {
            self.local_queues_changed.notify_one();
        }
    }
}
