//! API reads for `why`. A read that returns 403 Forbidden is recorded, and does not fail the command.

use std::cell::RefCell;

use kube::api::{ApiResource, ListParams, VersionMatch};
use kube::{Api, Client};
use serde::de::DeserializeOwned;

use crate::cluster::client::{get_status_code, to_anyhow_error};
use crate::cluster::discovery::ApiCatalog;
use crate::cluster::raw::FullObject;
use crate::inspect::object_name::is_valid_path_segment;

pub struct ApiReader<'a> {
    pub client: &'a Client,
    pub catalog: &'a ApiCatalog,
    /// The job's namespace.
    pub namespace: &'a str,
    /// Called for each object that is read, to report progress.
    pub on_object: &'a dyn Fn(),
    /// What the user is not authorized to read, such as `Pod`.
    pub forbidden: RefCell<Vec<String>>,
}

/// The objects of a list, in the API server's order.
pub struct Listing<T> {
    pub items: Vec<T>,
    /// Whether more objects match than were read.
    pub is_truncated: bool,
}

impl ApiReader<'_> {
    pub fn record_forbidden(&self, description: &str) {
        self.forbidden.borrow_mut().push(description.to_owned());
    }

    fn create_api(&self, api_type: &ApiResource, namespace: &str) -> Api<FullObject> {
        FullObject::create_api(self.client, api_type, namespace)
    }

    /// None if the object does not exist, or may not be read.
    pub async fn get_object<T: DeserializeOwned>(
        &self,
        api_type: &ApiResource,
        namespace: &str,
        name: &str,
    ) -> anyhow::Result<Option<T>> {
        // Names come from labels and owner references, and must not change the request's URL path.
        if !is_valid_path_segment(name) || name.contains(['/', '%', '?', '#']) {
            return Ok(None);
        }
        match self.create_api(api_type, namespace).get_opt(name).await {
            Ok(object) => Ok(object.map(|object| serde_json::from_str(object.json())).transpose()?),
            Err(error) if get_status_code(&error) == Some(403) => {
                self.record_forbidden(&api_type.kind);
                Ok(None)
            }
            Err(error) => Err(to_anyhow_error(error)),
        }
    }

    /// Lists up to `params.limit` objects in one request, and skips those that cannot be decoded. An empty `namespace`
    /// means all. None if the list is forbidden.
    pub async fn list_objects<T: DeserializeOwned>(
        &self,
        api_type: &ApiResource,
        namespace: &str,
        params: ListParams,
    ) -> anyhow::Result<Option<Listing<T>>> {
        // Both versions let the API server answer from its watch cache. A consistent or continued list may instead
        // decode every object in etcd to apply the selector. With "0", the API server ignores a limit.
        let resource_version = if params.limit.is_some() { "1" } else { "0" };
        let params = params.at(resource_version).matching(VersionMatch::NotOlderThan);
        let list = match self.create_api(api_type, namespace).list(&params).await {
            Err(error) if get_status_code(&error) == Some(403) => {
                let scope = if namespace == self.namespace { "" } else { " in other namespaces" };
                self.record_forbidden(&format!("{}{scope}", api_type.kind));
                return Ok(None);
            }
            result => result.map_err(to_anyhow_error)?,
        };
        let objects = list.items.iter().inspect(|_| (self.on_object)());
        Ok(Some(Listing {
            items: objects.filter_map(|object| serde_json::from_str(object.json()).ok()).collect(),
            is_truncated: list.metadata.continue_.is_some_and(|token| !token.is_empty()),
        }))
    }

    pub fn is_forbidden(&self, kind: &str) -> bool {
        self.forbidden.borrow().iter().any(|description| description == kind)
    }
}
