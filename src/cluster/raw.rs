//! Objects that kube lists and watches as undecoded JSON, so that one decoding error does not fail the list.

use std::borrow::Cow;
use std::sync::Arc;

use kube::api::{Api, ApiResource, ListParams, ObjectMeta};
use kube::{Client, Resource};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

pub const PAGE_SIZE: u32 = 500;

/// With `METADATA_ONLY`, the request asks for `PartialObjectMetadata`.
#[derive(Debug, Clone)]
pub struct RawObject<const METADATA_ONLY: bool> {
    /// Only `name`, `namespace` and `resourceVersion` are set.
    meta: ObjectMeta,
    json: Arc<RawValue>,
}

pub type FullObject = RawObject<false>;
pub type Metadata = RawObject<true>;

impl<const M: bool> RawObject<M> {
    /// The API for `api_type` in `namespace`, or in all namespaces if `namespace` is empty.
    pub fn create_api(client: &Client, api_type: &ApiResource, namespace: &str) -> Api<Self> {
        match namespace {
            "" => Api::all_with(client.clone(), api_type),
            _ => Api::namespaced_with(client.clone(), namespace, api_type),
        }
    }

    pub fn json(&self) -> &str {
        self.json.get()
    }

    pub fn name(&self) -> &str {
        self.meta.name.as_deref().unwrap_or_default()
    }

    pub fn namespace(&self) -> &str {
        self.meta.namespace.as_deref().unwrap_or_default()
    }
}

/// Calls `visit` for each listed object. Only one page is in memory at a time.
pub async fn for_each_object<const M: bool>(
    api: &Api<RawObject<M>>,
    params: ListParams,
    mut visit: impl FnMut(RawObject<M>),
) -> kube::Result<()> {
    list_pages(api, params, |objects, _| objects.into_iter().for_each(&mut visit)).await.map(drop)
}

/// Calls `visit` with each page and the number of objects after it, which is 0 if a selector makes it unknown.
/// Returns the list's `resourceVersion`.
pub async fn list_pages<const M: bool>(
    api: &Api<RawObject<M>>,
    params: ListParams,
    mut visit: impl FnMut(Vec<RawObject<M>>, u64),
) -> kube::Result<Option<String>> {
    let mut params = params.limit(PAGE_SIZE);
    loop {
        let page = api.list(&params).await?;
        visit(page.items, page.metadata.remaining_item_count.unwrap_or(0).unsigned_abs());
        params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
        if params.continue_token.is_none() {
            return Ok(page.metadata.resource_version);
        }
    }
}

impl<'de, const M: bool> Deserialize<'de> for RawObject<M> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct MetadataEnvelope {
            metadata: IdentityFields,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct IdentityFields {
            name: Option<String>,
            namespace: Option<String>,
            resource_version: Option<String>,
        }
        let json = Box::<RawValue>::deserialize(deserializer)?;
        let envelope: MetadataEnvelope = serde_json::from_str(json.get()).map_err(serde::de::Error::custom)?;
        let IdentityFields { name, namespace, resource_version } = envelope.metadata;
        Ok(RawObject {
            meta: ObjectMeta { name, namespace, resource_version, ..Default::default() },
            json: json.into(),
        })
    }
}

impl<const M: bool> Resource for RawObject<M> {
    type DynamicType = ApiResource;
    type Scope = kube::core::DynamicResourceScope;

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
    fn metadata_api() -> bool {
        M
    }
    fn meta(&self) -> &ObjectMeta {
        &self.meta
    }
    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.meta
    }
}
