//! Reads one object that the engine looked up from the API server.

use k8s_openapi::api::authentication::v1::UserInfo;
use k8s_openapi::api::authorization::v1::{ResourceAttributes, SubjectAccessReview, SubjectAccessReviewSpec};
use kube::api::{ApiResource, GroupVersionKind, PostParams};
use kube::{Api, Client};

use super::discovery::{ApiCatalog, create_api_resource};
use super::raw::RawObject;
use crate::engine::records::Record;
use crate::engine::{AccessRequest, ObjectKey, Resource};
use crate::job::names::split_api_version;

/// The object's record, or None if there is no such object.
pub async fn fetch(client: &Client, catalog: &ApiCatalog, key: &ObjectKey) -> kube::Result<Option<Record>> {
    if let Resource::Access(access) = &key.resource {
        return Ok(review_access(client, catalog, access, key).await?.then_some(Record::Exists));
    }
    // No object has such a name, and it must not change the request's URL path.
    let is_segment = |text: &str| text.len() <= 253 && !matches!(text, "." | "..") && !text.contains(['/', '%']);
    let lacks_namespace = key.resource.is_namespaced() && key.namespace.is_empty();
    if key.name.is_empty() || lacks_namespace || !is_segment(&key.name) || !is_segment(&key.namespace) {
        return Ok(None);
    }
    for api_type in list_api_candidates(catalog, &key.resource) {
        let found = match key.resource {
            Resource::Owner(_) => get_record::<true>(client, &api_type, key).await,
            _ => get_record::<false>(client, &api_type, key).await,
        };
        match found {
            // A version that is not served gets a 404 that names no object.
            Err(kube::Error::Api(status)) if status.code == 404 => match status.details {
                Some(details) if !details.name.is_empty() => return Ok(None),
                _ => continue,
            },
            found => return found.map(|record| Some(record).filter(|record| record.matches_uid(key.as_ref()))),
        }
    }
    Ok(None)
}

async fn review_access(
    client: &Client,
    catalog: &ApiCatalog,
    access: &AccessRequest,
    scope: &ObjectKey,
) -> kube::Result<bool> {
    let AccessRequest { user_info, verb, api_version, kind, plural, subresource } = access;
    let UserInfo { username, uid, groups, extra } = serde_json::from_str(user_info).unwrap_or_default();
    // The API server rejects a SubjectAccessReview that has no subject.
    if username.is_none() && groups.is_none() {
        return Ok(false);
    }
    let (group, version) = split_api_version(api_version);
    let served = catalog.get(api_version, kind).map(|served| served.api_type.plural.clone());
    let guess_plural = || ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, kind)).plural;
    let attributes = ResourceAttributes {
        verb: Some((*verb).to_owned()),
        group: Some(group.to_owned()),
        resource: Some(plural.map(str::to_owned).or(served).unwrap_or_else(guess_plural)),
        subresource: subresource.map(str::to_owned),
        namespace: Some(scope.namespace.clone()),
        name: Some(scope.name.clone()),
        ..Default::default()
    };
    let resource_attributes = Some(attributes);
    let spec =
        SubjectAccessReviewSpec { user: username, uid, groups, extra, resource_attributes, ..Default::default() };
    let review = SubjectAccessReview { spec, ..Default::default() };
    let response = Api::all(client.clone()).create(&PostParams::default(), &review).await?;
    Ok(response.status.is_some_and(|status| status.allowed))
}

async fn get_record<const M: bool>(client: &Client, api_type: &ApiResource, key: &ObjectKey) -> kube::Result<Record> {
    let object = RawObject::<M>::create_api(client, api_type, &key.namespace).get(&key.name).await?;
    Ok(Record::decode(&key.resource, object.json()).unwrap_or(Record::Unreadable))
}

/// The version in `catalog`, then the others: a CRD may have been installed or upgraded since discovery.
pub fn list_api_candidates(catalog: &ApiCatalog, resource: &Resource) -> Vec<ApiResource> {
    let (listed, (group, kind, plural)) = (catalog.find(resource), resource.get_api_names());
    let versions = resource
        .list_versions()
        .into_iter()
        .filter_map(|version| Some(create_api_resource(group, version, kind, plural?)));
    listed.cloned().into_iter().chain(versions.filter(|other| Some(other) != listed)).collect()
}
