//! A request to the `scale` subresource, whose objects are a Scale and not the job itself.

use std::sync::Arc;

use serde::Deserialize;

use super::Admission;
use crate::engine::ScaleRequest;
use crate::job::names::join_api_version;
use crate::settings::{JobType, KueueConfig};

#[derive(Debug, Deserialize)]
pub struct ScaleReview {
    request: Request,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Request {
    name: String,
    resource: GroupVersionResource,
    object: Scale,
    old_object: Scale,
}

#[derive(Debug, Deserialize)]
struct GroupVersionResource {
    group: String,
    version: String,
    resource: String,
}

#[derive(Debug, Deserialize)]
struct Scale {
    #[serde(default)]
    spec: ScaleSpec,
}

#[derive(Debug, Default, Deserialize)]
struct ScaleSpec {
    /// The API server leaves out 0.
    #[serde(default)]
    replicas: i32,
}

impl ScaleReview {
    /// None unless a rule reads the replicas of that resource.
    pub fn to_request<'a>(&'a self, admission: &'a Admission, config: &'a KueueConfig) -> Option<ScaleRequest<'a>> {
        let Request { name, resource, object, old_object } = &self.request;
        let api_version = join_api_version(&resource.group, &resource.version);
        let is_scaled = |job_type: &&Arc<JobType>| {
            job_type.api_version == api_version && job_type.plural == Some(&resource.resource)
        };
        let job_type = config.job_types().find(is_scaled)?;
        (job_type.scale_path.is_some() && job_type.is_enabled()).then(|| ScaleRequest {
            job_type,
            namespace: &admission.namespace,
            name,
            requester: admission.get_requester(),
            old_replicas: old_object.spec.replicas,
            replicas: object.spec.replicas,
        })
    }
}
