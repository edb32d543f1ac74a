//! Finds the Pods of a job of any kind by following their owner references.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::bail;
use foldhash::{HashMap, HashSet};
use futures_util::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::core::v1::{ContainerStateWaiting, Pod, PodStatus};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference};
use kube::Client;
use kube::api::{ApiResource, ListParams};
use serde::Deserialize;
use serde::de::value::MapDeserializer;
use serde_json::value::RawValue;

use super::object_name::{ObjectName, is_valid_path_segment};
use crate::cluster::client::{get_status_code, to_anyhow_error};
use crate::cluster::discovery::{ApiCatalog, ServedResource};
use crate::cluster::raw::{FullObject, Metadata, RawObject, for_each_object};
use crate::engine::Resource;
use crate::job::keys::Key;
use crate::job::names::split_api_version;
use crate::text::quote;

const MAX_CONCURRENT_GETS: usize = 16;
/// Above this many objects, one LIST request is faster than a GET request for each.
const LIST_THRESHOLD: usize = 100;

pub struct PodSearchResult {
    /// Sorted by name.
    pub pods: Vec<FullObject>,
    /// The owner kinds that returned 403 Forbidden. Pods owned through them may be missing from `pods`.
    pub forbidden_kinds: BTreeSet<String>,
}

/// An object in the ownership graph.
struct OwnershipNode {
    uid: String,
    name: String,
    labels: BTreeMap<String, String>,
    owner_references: Vec<OwnerReference>,
}

impl OwnershipNode {
    fn new(object: &Metadata) -> OwnershipNode {
        let metadata = parse_metadata(object.json()).unwrap_or_default();
        OwnershipNode {
            uid: metadata.uid.unwrap_or_default(),
            name: metadata.name.unwrap_or_default(),
            labels: metadata.labels.unwrap_or_default(),
            owner_references: metadata.owner_references.unwrap_or_default(),
        }
    }
}

/// Skips `managedFields`, which is unused here and would dominate the parsing time.
fn parse_metadata(json: &str) -> Option<ObjectMeta> {
    let parse_fields = serde_json::from_str::<BTreeMap<&str, &RawValue>>;
    let mut fields = parse_fields(parse_fields(json).ok()?.remove("metadata")?.get()).ok()?;
    fields.remove("managedFields");
    ObjectMeta::deserialize(MapDeserializer::new(fields.into_iter())).ok()
}

pub struct PodSearch<'a> {
    pub client: &'a Client,
    pub catalog: &'a ApiCatalog,
    pub namespace: &'a str,
    /// Called for each object that is read, to report progress.
    pub on_object: &'a dyn Fn(),
}

impl PodSearch<'_> {
    pub async fn find_pods(&self, job: &ObjectName) -> anyhow::Result<PodSearchResult> {
        let served = job.resolve_resource(self.catalog)?;
        let root_uids = self.fetch_root_uids(served, &job.name).await?;
        self.find_descendant_pods(&root_uids, served.namespaced, "").await
    }

    /// Finds the Pods that match `label_selector`, and are among `root_uids` or are owned by one of them.
    pub(super) async fn find_descendant_pods(
        &self,
        root_uids: &HashSet<String>,
        is_root_namespaced: bool,
        label_selector: &str,
    ) -> anyhow::Result<PodSearchResult> {
        let mut pods = Vec::new();
        let api = Metadata::create_api(self.client, &ApiResource::erase::<Pod>(&()), self.namespace);
        self.list_nodes(&api, label_selector, &mut pods).await.map_err(to_anyhow_error)?;
        let mut forbidden_kinds = BTreeSet::new();
        let ancestors = self.fetch_ancestors(&pods, root_uids, is_root_namespaced, &mut forbidden_kinds).await?;
        let descendant_uids = collect_descendant_uids(root_uids, ancestors.iter().chain(&pods));
        let job_pods: Vec<_> = pods.iter().filter(|pod| descendant_uids.contains(&*pod.uid)).collect();
        Ok(PodSearchResult { pods: self.fetch_full_pods(&job_pods).await.map_err(to_anyhow_error)?, forbidden_kinds })
    }

    fn build_api<const M: bool>(&self, served: &ServedResource) -> kube::Api<RawObject<M>> {
        RawObject::create_api(self.client, &served.api_type, if served.namespaced { self.namespace } else { "" })
    }

    /// Returns the UID of the object `name`, and for a Workload also the UIDs of its job.
    async fn fetch_root_uids(&self, served: &ServedResource, name: &str) -> anyhow::Result<HashSet<String>> {
        let ApiResource { group, kind, .. } = &served.api_type;
        let Some(object) = self.build_api(served).get_opt(name).await.map_err(to_anyhow_error)? else {
            bail!("{kind} {} does not exist in namespace {}", quote(name), quote(self.namespace));
        };
        let mut root = OwnershipNode::new(&object);
        let mut uids = HashSet::from_iter([root.uid]);
        // A Workload does not own Pods. Its owner is the job, or each Pod of a Pod group.
        if (&**group, &**kind, Some("workloads")) == Resource::Workload.get_api_names() {
            uids.extend(root.owner_references.into_iter().map(|owner| owner.uid));
            uids.extend(root.labels.remove(&Key::JobUid.to_string()));
        }
        Ok(uids)
    }

    async fn list_nodes(
        &self,
        api: &kube::Api<Metadata>,
        label_selector: &str,
        nodes: &mut Vec<OwnershipNode>,
    ) -> kube::Result<()> {
        for_each_object(api, ListParams::default().labels(label_selector), |object| {
            (self.on_object)();
            nodes.push(OwnershipNode::new(&object));
        })
        .await
    }

    /// Fetches the ancestors of `pods` breadth-first, each once, and stops at `root_uids`.
    async fn fetch_ancestors(
        &self,
        pods: &[OwnershipNode],
        root_uids: &HashSet<String>,
        is_root_namespaced: bool,
        forbidden_kinds: &mut BTreeSet<String>,
    ) -> anyhow::Result<Vec<OwnershipNode>> {
        let (mut visited_uids, mut ancestors) = (root_uids.clone(), Vec::new());
        let mut references = collect_unvisited_owners(pods, &mut visited_uids);
        while !references.is_empty() {
            let level_start = ancestors.len();
            references.sort_by(|a, b| (&a.api_version, &a.kind).cmp(&(&b.api_version, &b.kind)));
            for batch in references.chunk_by(|a, b| (&a.api_version, &a.kind) == (&b.api_version, &b.kind)) {
                let (group, kind) = (split_api_version(&batch[0].api_version).0, &batch[0].kind);
                let served = self
                    .catalog
                    .iter_resources()
                    .find(|served| served.api_type.group == group && served.api_type.kind == *kind);
                // A namespaced object cannot own a cluster-scoped object.
                let Some(served) = served.filter(|served| served.namespaced || !is_root_namespaced) else { continue };
                match self.fetch_owners(served, batch, &mut ancestors).await {
                    Err(error) if get_status_code(&error) == Some(403) => _ = forbidden_kinds.insert(kind.clone()),
                    result => result.map_err(to_anyhow_error)?,
                }
            }
            references = collect_unvisited_owners(&ancestors[level_start..], &mut visited_uids);
        }
        Ok(ancestors)
    }

    async fn fetch_owners(
        &self,
        served: &ServedResource,
        references: &[OwnerReference],
        owners: &mut Vec<OwnershipNode>,
    ) -> kube::Result<()> {
        let api = self.build_api(served);
        if references.len() > LIST_THRESHOLD && self.list_nodes(&api, "", owners).await.is_ok() {
            return Ok(());
        }
        let names = references.iter().map(|reference| &*reference.name).filter(|name| is_valid_path_segment(name));
        let mut responses = stream::iter(names).map(|name| api.get_opt(name)).buffer_unordered(MAX_CONCURRENT_GETS);
        while let Some(owner) = responses.try_next().await? {
            (self.on_object)();
            owners.extend(owner.as_ref().map(OwnershipNode::new));
        }
        Ok(())
    }

    /// Fetches the spec and status of `pods`, and sorts them by name.
    async fn fetch_full_pods(&self, pods: &[&OwnershipNode]) -> kube::Result<Vec<FullObject>> {
        let api = FullObject::create_api(self.client, &ApiResource::erase::<Pod>(&()), self.namespace);
        let mut full_pods = Vec::new();
        if pods.len() <= LIST_THRESHOLD {
            let responses = stream::iter(pods).map(|pod| api.get_opt(&pod.name)).buffer_unordered(MAX_CONCURRENT_GETS);
            full_pods.extend(responses.try_collect::<Vec<_>>().await?.into_iter().flatten());
        } else {
            let names: HashSet<_> = pods.iter().map(|pod| &*pod.name).collect();
            for_each_object(&api, ListParams::default().labels(&build_common_selector(pods)), |pod| {
                (self.on_object)();
                full_pods.extend(names.contains(pod.name()).then_some(pod));
            })
            .await?;
        }
        full_pods.sort_by(|a, b| a.name().cmp(b.name()));
        Ok(full_pods)
    }
}

fn collect_unvisited_owners(nodes: &[OwnershipNode], visited_uids: &mut HashSet<String>) -> Vec<OwnerReference> {
    visited_uids.extend(nodes.iter().map(|node| node.uid.clone()));
    let references = nodes.iter().flat_map(|node| &node.owner_references);
    references.filter(|reference| visited_uids.insert(reference.uid.clone())).cloned().collect()
}

/// Returns `root_uids` and the UIDs of the `nodes` that they own, directly or transitively.
fn collect_descendant_uids<'a>(
    root_uids: &'a HashSet<String>,
    nodes: impl Iterator<Item = &'a OwnershipNode>,
) -> HashSet<&'a str> {
    let mut children: HashMap<&str, Vec<&str>> = HashMap::default();
    for node in nodes {
        for owner in &node.owner_references {
            children.entry(&owner.uid).or_default().push(&node.uid);
        }
    }
    let mut descendants: HashSet<&str> = root_uids.iter().map(String::as_str).collect();
    let mut pending = Vec::from_iter(descendants.iter().copied());
    while let Some(uid) = pending.pop() {
        pending.extend(children.remove(uid).into_iter().flatten().filter(|child| descendants.insert(child)));
    }
    descendants
}

/// Builds a label selector from the labels that all `pods` have in common.
fn build_common_selector(pods: &[&OwnershipNode]) -> String {
    let labels = pods.first().into_iter().flat_map(|first| &first.labels);
    let common = labels.filter(|(key, value)| pods.iter().all(|pod| pod.labels.get(*key) == Some(value)));
    common.map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(",")
}

/// Returns the state of the first waiting container that has a reason, such as `ImagePullBackOff`.
pub fn find_waiting_state(status: &PodStatus) -> Option<&ContainerStateWaiting> {
    let containers = status.init_container_statuses.iter().chain(&status.container_statuses).flatten();
    containers.filter_map(|container| container.state.as_ref()?.waiting.as_ref()).find(|state| state.reason.is_some())
}
