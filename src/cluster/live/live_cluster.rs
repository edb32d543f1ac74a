//! The state that the watches and the live reads share.

use std::sync::Arc;

use foldhash::HashSet;
use kube::Client;
use parking_lot::RwLock;
use tokio::sync::{Notify, watch};

use crate::cluster::cache::Cache;
use crate::cluster::discovery::ApiCatalog;
use crate::cluster::read_limiter::ReadLimiter;
use crate::engine::Resource;
use crate::watched_value::ValuePublisher;

pub struct LiveCluster {
    pub client: Client,
    /// `None` until discovery has succeeded once.
    pub catalog: ValuePublisher<ApiCatalog>,
    /// Notified when a LocalQueue may have been created or deleted.
    pub local_queues_changed: Notify,
    pub(super) cache: RwLock<Cache>,
    pub(super) limiter: ReadLimiter,
    pub(super) sync_status: watch::Sender<SyncStatus>,
}

#[derive(Default)]
pub(super) struct SyncStatus {
    /// The watched resources. Empty until the settings are loaded.
    pub required: Vec<Resource>,
    /// The resources that have been listed once, or whose failure does not block readiness.
    pub synced: HashSet<Resource>,
}

impl LiveCluster {
    pub fn new(client: Client) -> Arc<LiveCluster> {
        Arc::new(LiveCluster {
            client,
            catalog: watch::Sender::new(None),
            local_queues_changed: Notify::new(),
            cache: RwLock::default(),
            limiter: ReadLimiter::default(),
            sync_status: watch::Sender::default(),
        })
    }

    /// Waits for the initial cache sync.
    pub async fn wait_until_synced(&self) {
        let is_synced = |SyncStatus { required, synced }: &SyncStatus| {
            !required.is_empty() && required.iter().all(|resource| synced.contains(resource))
        };
        let _ = self.sync_status.subscribe().wait_for(is_synced).await;
    }

    pub(super) async fn refresh_catalog(&self) -> kube::Result<()> {
        let current = self.catalog.borrow().clone().unwrap_or_default();
        if let Some(changed) = current.refetch(&self.client).await? {
            self.catalog.send_replace(Some(Arc::new(changed)));
        }
        Ok(())
    }
}
