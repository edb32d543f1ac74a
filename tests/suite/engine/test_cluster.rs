//! The settings and the cluster state of one engine test.

use kueue_usher::cluster::Store;
use kueue_usher::cluster::state::State;
use kueue_usher::engine::queues::ClusterQueueSummaries;
use kueue_usher::engine::records::Record;
use kueue_usher::engine::{AccessRequest, ClusterState, Lookup, LookupResult, ObjectRef, Records, Resource};
use kueue_usher::integrations::REGISTRY;
use kueue_usher::manifest::Source;
use kueue_usher::settings::{KueueConfig, KueueVersion, Policy, Settings};
use serde_json::{Value, json};

/// The namespace of every object that sets none.
pub const DEFAULT_NAMESPACE: &str = "team";
pub const KUEUE_NAMESPACE: &str = "kueue-system";

pub struct TestCluster {
    pub settings: Settings,
    store: Store,
    /// What the requester is allowed, such as `update workloads/status`. None if there is no requester or authorizer.
    pub permissions: Option<Vec<String>>,
}

impl TestCluster {
    /// Of two `objects` with the same kind and name, the later one is used.
    pub fn new(settings: Settings, objects: &[Value]) -> TestCluster {
        let list = json!({"apiVersion": "v1", "kind": "List", "items": objects});
        let mut state = State::default();
        state.prepend_source(Source::new("state", list.to_string())).unwrap();
        let store = state.store(&settings.kueue, DEFAULT_NAMESPACE).unwrap();
        TestCluster { settings, store, permissions: None }
    }
}

/// The Configuration of Kueue's release manifest, and the default policy.
pub fn build_default_settings(version: KueueVersion) -> Settings {
    let kueue = KueueConfig::from_release(KUEUE_NAMESPACE, version, REGISTRY).unwrap();
    Settings { kueue, policy: Policy::default() }
}

fn format_permission(access: &AccessRequest) -> String {
    let subresource = access.subresource.map(|name| format!("/{name}")).unwrap_or_default();
    format!("{} {}{subresource}", access.verb, access.plural.unwrap_or(&access.kind))
}

impl Lookup for TestCluster {
    fn get(&self, object: ObjectRef) -> LookupResult<&Record> {
        let Resource::Access(access) = object.resource else { return self.store.get(object) };
        if self.permissions.iter().flatten().any(|permission| *permission == format_permission(access)) {
            LookupResult::Known(&Record::Exists)
        } else {
            LookupResult::Absent
        }
    }

    fn list(&self, resource: &Resource, namespace: &str) -> Records<'_> {
        self.store.list(resource, namespace)
    }

    fn is_complete(&self, resource: &Resource) -> bool {
        self.store.is_complete(resource)
    }

    fn can_authorize(&self) -> bool {
        self.permissions.is_some()
    }
}

impl ClusterState for TestCluster {
    fn get_queue_summaries(&self) -> &ClusterQueueSummaries {
        self.store.get_queue_summaries()
    }
}
