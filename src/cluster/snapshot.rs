//! A cluster's queues, classes and namespaces as documents that [`super::state`] reads.

use std::collections::BTreeMap;

use futures_util::future::try_join_all;
use kube::Client;
use kube::api::{ApiResource, ListParams};
use serde_json::{Map, Value, json};

use super::client::{get_status_code, to_anyhow_error};
use super::discovery::ApiCatalog;
use super::raw::{FullObject, for_each_object};
use super::state::{SNAPSHOT_API_VERSION, SNAPSHOT_KIND};
use crate::engine::Resource;
use crate::engine::rules::list_configurable_rules;
use crate::job::selector::Selector;
use crate::manifest::{FileError, Source};
use crate::settings::{KueueConfig, KueueVersion, Policy, WebhookScope};

/// The only annotation that a snapshot keeps, since `no-matching-flavor` reads it.
const DEFAULT_TOLERATIONS: &str = "scheduler.alpha.kubernetes.io/defaultTolerations";

pub struct Snapshot {
    /// The header, then the objects by kind, namespace and name.
    pub documents: Vec<Value>,
    /// The kinds that returned HTTP 403.
    pub forbidden: Vec<ForbiddenResource>,
}

pub struct ForbiddenResource {
    pub resource: Resource,
    /// Whether it could be read in a fallback namespace.
    pub is_partly_read: bool,
}

/// Where Namespaces and namespaced kinds are read.
#[derive(Clone, Copy)]
pub enum SnapshotScope<'a> {
    Namespace(&'a str),
    /// A kind that is forbidden cluster-wide is read in each of these namespaces instead.
    Cluster {
        fallback_namespaces: &'a [String],
    },
}

impl Snapshot {
    /// `on_object` is for showing progress.
    pub async fn take(
        client: &Client,
        catalog: &ApiCatalog,
        resources: &[Resource],
        scope: SnapshotScope<'_>,
        on_object: &dyn Fn(),
    ) -> anyhow::Result<Snapshot> {
        let (namespace, fallback_namespaces) = match scope {
            SnapshotScope::Namespace(namespace) => (namespace, &[][..]),
            SnapshotScope::Cluster { fallback_namespaces } => ("", fallback_namespaces),
        };
        let read = |resource, namespace| read_objects(client, catalog, resource, namespace, on_object);
        let results = try_join_all(resources.iter().map(|resource| read(resource, namespace))).await?;
        let (mut documents, mut covers, mut forbidden) = (Vec::new(), Vec::new(), Vec::new());
        let mut covers_by_namespace = BTreeMap::<&str, Vec<&str>>::new();
        for (resource, objects) in resources.iter().zip(results) {
            if let Some(objects) = objects {
                covers.push(resource.kind());
                documents.extend(objects);
                continue;
            }
            let has_fallback = resource.is_namespaced() || *resource == Resource::Namespace;
            let namespaces = if has_fallback { fallback_namespaces } else { &[] };
            let results = try_join_all(namespaces.iter().map(|namespace| read(resource, namespace))).await?;
            let is_partly_read = results.iter().any(Option::is_some);
            forbidden.push(ForbiddenResource { resource: resource.clone(), is_partly_read });
            for (namespace, objects) in namespaces.iter().zip(results) {
                let Some(objects) = objects else { continue };
                covers_by_namespace.entry(namespace).or_default().push(resource.kind());
                documents.extend(objects);
            }
        }
        let mut header = json!({"apiVersion": SNAPSHOT_API_VERSION, "kind": SNAPSHOT_KIND, "covers": covers});
        if !covers_by_namespace.is_empty() {
            header["coversByNamespace"] = json!(covers_by_namespace);
        }
        documents.insert(0, header);
        Ok(Snapshot { documents, forbidden })
    }

    /// Adds Kueue's Configuration, with the gates of its command line written into it.
    /// The version and the webhook scopes go into the header.
    pub fn add_configuration(&mut self, config: &KueueConfig) -> serde_json::Result<()> {
        let mut document: Map<String, Value> = serde_json::from_str(&config.document)?;
        document.insert("namespace".to_owned(), config.namespace().into());
        document.insert("featureGates".to_owned(), serde_json::to_value(config.gates())?);
        self.documents.insert(1, document.into());
        self.add_version(config.version);
        if !config.webhook_scopes.is_empty() {
            self.documents[0]["webhookScopes"] = config.webhook_scopes.iter().map(serialize_scope).collect();
        }
        Ok(())
    }

    /// Adds a policy file to the header, or fails if the file is invalid.
    pub fn add_policy(&mut self, source: &Source) -> Result<(), FileError> {
        Policy::parse(source, &list_configurable_rules())?;
        if let Some(document) = source.parse_all_documents()?.first() {
            self.documents[0]["policy"] = source.decode(&document.root())?;
        }
        Ok(())
    }

    /// Removes the status of the queues and cohorts, which changes with every job. No verdict depends on it.
    pub fn remove_usage(&mut self) {
        let resources = [Resource::LocalQueue, Resource::ClusterQueue, Resource::Cohort];
        let queues = self
            .documents
            .iter_mut()
            .filter(|document| resources.iter().any(|resource| document["kind"] == resource.kind()));
        for queue in queues.filter_map(Value::as_object_mut) {
            queue.shift_remove("status");
        }
    }

    pub fn add_version(&mut self, version: Option<KueueVersion>) {
        if let Some(version) = version {
            self.documents[0]["kueueVersion"] = version.to_string().into();
        }
    }

    pub fn into_source(self) -> Source {
        let lines: String = self.documents.into_iter().map(|document| document.to_string() + "\n").collect();
        Source::new("the cluster", lines)
    }
}

/// Returns the trimmed objects of `resource` in `namespace`, or in all if that is empty. None after HTTP 403.
async fn read_objects(
    client: &Client,
    catalog: &ApiCatalog,
    resource: &Resource,
    namespace: &str,
    on_object: &dyn Fn(),
) -> anyhow::Result<Option<Vec<Value>>> {
    let Some(api_type) = catalog.find(resource) else { return Ok(Some(Vec::new())) };
    let api = FullObject::create_api(client, api_type, if resource.is_namespaced() { namespace } else { "" });
    let mut objects = BTreeMap::new();
    let add_object = |object: FullObject| {
        on_object();
        objects.insert((object.namespace().to_owned(), object.name().to_owned()), trim_object(api_type, &object));
    };
    // A RoleBinding can grant `get` on its own Namespace, but not `list`.
    let result = match *resource == Resource::Namespace && !namespace.is_empty() {
        true => api.get_opt(namespace).await.map(|object| object.into_iter().for_each(add_object)),
        false => for_each_object(&api, ListParams::default(), add_object).await,
    };
    match result {
        Ok(()) => Ok(Some(objects.into_values().collect())),
        Err(error) if get_status_code(&error) == Some(403) => Ok(None),
        Err(error) => Err(to_anyhow_error(error)),
    }
}

fn serialize_scope(scope: &WebhookScope) -> Value {
    let serialize_selector = |selector: &Selector| json!({"matchExpressions": selector.0});
    json!({
        "kind": scope.kind,
        "namespaceSelector": serialize_selector(&scope.namespace_selector),
        "objectSelector": serialize_selector(&scope.object_selector),
    })
}

/// Omits volatile fields, so that snapshots of an unchanged cluster are equal, and annotations, which may contain
/// arbitrary data.
fn trim_object(api_type: &ApiResource, object: &FullObject) -> Value {
    let mut fields: Map<String, Value> = serde_json::from_str(object.json()).unwrap_or_default();
    let mut metadata = json!({"name": object.name()});
    if !object.namespace().is_empty() {
        metadata["namespace"] = object.namespace().into();
    }
    if api_type.kind == "Namespace" {
        metadata["labels"] = fields.get("metadata").map(|metadata| metadata["labels"].clone()).unwrap_or_default();
        if let Some(tolerations) =
            fields.get("metadata").and_then(|metadata| metadata["annotations"].get(DEFAULT_TOLERATIONS))
        {
            metadata["annotations"] = json!({DEFAULT_TOLERATIONS: tolerations});
        }
        fields.clear();
    }
    if let Some(status) = fields.get_mut("status").and_then(Value::as_object_mut) {
        status.shift_remove("fairSharing");
        for condition in status.get_mut("conditions").and_then(Value::as_array_mut).into_iter().flatten() {
            if let Some(condition) = condition.as_object_mut() {
                condition.retain(|key, _| !matches!(key.as_str(), "lastTransitionTime" | "observedGeneration"));
            }
        }
    }
    let head = [("apiVersion", json!(api_type.api_version)), ("kind", json!(api_type.kind)), ("metadata", metadata)];
    fields.retain(|key, _| head.iter().all(|(name, _)| name != key));
    head.into_iter().map(|(name, value)| (name.to_owned(), value)).chain(fields).collect::<Map<_, _>>().into()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::state::State;

    #[test]
    fn webhook_scopes_survive_round_trip() {
        let mut config = crate::build_release_config();
        config.webhook_scopes = vec![WebhookScope {
            kind: "Pod".to_owned(),
            namespace_selector: serde_json::from_value(json!({"matchLabels": {"team": "ml"}})).unwrap(),
            object_selector: serde_json::from_value(
                json!({"matchExpressions": [{"key": "debug", "operator": "DoesNotExist"}]}),
            )
            .unwrap(),
        }];
        let header = json!({"apiVersion": SNAPSHOT_API_VERSION, "kind": SNAPSHOT_KIND, "covers": []});
        let mut snapshot = Snapshot { documents: vec![header], forbidden: Vec::new() };
        snapshot.add_configuration(&config).unwrap();
        let mut state = State::default();
        state.prepend_source(snapshot.into_source()).unwrap();
        assert_eq!(state.get_kueue_metadata().unwrap().webhook_scopes, config.webhook_scopes);
    }
}
