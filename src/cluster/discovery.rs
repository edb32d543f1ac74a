//! API discovery: the resources and versions that the API server serves.

use http::StatusCode;
use http::header::{ACCEPT, ETAG, HeaderValue, IF_NONE_MATCH};
use kube::Client;
use kube::api::{ApiResource, GroupVersionKind};
use kube::client::APIGroupDiscoveryList;

use super::status::parse_status;
use crate::engine::Resource;

/// The `Accept` header for aggregated discovery, which is v2beta1 in Kubernetes 1.27 to 1.29. kube's constant also
/// accepts the unaggregated format, which would parse as an empty catalog.
const ACCEPT_AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,\
    application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList";

#[derive(Debug, Clone, PartialEq)]
pub struct ServedResource {
    pub api_type: ApiResource,
    pub namespaced: bool,
    pub short_names: Vec<String>,
}

/// Groups and versions are in the API server's order of preference.
#[derive(Debug, Default)]
pub struct ApiCatalog {
    core: Vec<ServedResource>,
    groups: Vec<ServedResource>,
    etag: Option<HeaderValue>,
}

impl ApiCatalog {
    pub async fn fetch(client: &Client) -> kube::Result<ApiCatalog> {
        Ok(ApiCatalog::default().refetch(client).await?.unwrap_or_default())
    }

    /// Fetches the catalog again. Returns `None` if its ETag is unchanged.
    pub async fn refetch(&self, client: &Client) -> kube::Result<Option<ApiCatalog>> {
        let Some((groups, etag)) = fetch_resources(client, "/apis", self.etag.as_ref()).await? else { return Ok(None) };
        let core = fetch_resources(client, "/api", None).await?.unwrap_or_default().0;
        Ok(Some(ApiCatalog { core, groups, etag }))
    }

    pub fn iter_resources(&self) -> impl Iterator<Item = &ServedResource> {
        self.core.iter().chain(&self.groups)
    }

    pub fn get(&self, api_version: &str, kind: &str) -> Option<&ServedResource> {
        self.iter_resources().find(|served| served.api_type.kind == kind && served.api_type.api_version == api_version)
    }

    /// The most preferred version of `resource` that is served.
    pub fn find(&self, resource: &Resource) -> Option<&ApiResource> {
        let (group, kind, _) = resource.get_api_names();
        let list_versions = || {
            self.iter_resources().map(|served| &served.api_type).filter(|api| api.kind == kind && api.group == group)
        };
        resource.list_versions().into_iter().find_map(|version| list_versions().find(|api| api.version == version))
    }
}

pub fn create_api_resource(group: &str, version: &str, kind: &str, plural: &str) -> ApiResource {
    ApiResource::from_gvk_with_plural(&GroupVersionKind::gvk(group, version, kind), plural)
}

type ResourcesWithEtag = (Vec<ServedResource>, Option<HeaderValue>);

/// Returns `None` for 304 Not Modified. kube's discovery client cannot send `If-None-Match`.
async fn fetch_resources(
    client: &Client,
    path: &str,
    etag: Option<&HeaderValue>,
) -> kube::Result<Option<ResourcesWithEtag>> {
    let mut request = http::Request::get(path).header(ACCEPT, ACCEPT_AGGREGATED);
    if let Some(etag) = etag {
        request = request.header(IF_NONE_MATCH, etag);
    }
    let response = client.send(request.body(Vec::new().into()).map_err(kube::Error::HttpError)?).await?;
    let (status, etag) = (response.status(), response.headers().get(ETAG).cloned());
    let body = response.into_body().collect_bytes().await?;
    if status == StatusCode::NOT_MODIFIED {
        return Ok(None);
    }
    if !status.is_success() {
        return Err(kube::Error::Api(parse_status(status, &body).boxed()));
    }
    let groups = serde_json::from_slice(&body).map_err(kube::Error::SerdeError)?;
    Ok(Some((flatten_groups(groups), etag)))
}

fn flatten_groups(groups: APIGroupDiscoveryList) -> Vec<ServedResource> {
    let mut served = Vec::new();
    for group in groups.items {
        let group_name = group.metadata.and_then(|metadata| metadata.name).unwrap_or_default();
        for version in group.versions {
            let version_name = version.version.unwrap_or_default();
            for resource in version.resources {
                let Some(kind) = resource.response_kind.and_then(|gvk| gvk.kind) else { continue };
                served.push(ServedResource {
                    api_type: create_api_resource(
                        &group_name,
                        &version_name,
                        &kind,
                        &resource.resource.unwrap_or_default(),
                    ),
                    namespaced: resource.scope.as_deref() == Some("Namespaced"),
                    short_names: resource.short_names,
                });
            }
        }
    }
    served
}
