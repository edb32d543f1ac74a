//! What the engine is asked to review.

use std::sync::Arc;

use serde::Deserialize;

use crate::job::JobView;
use crate::settings::JobType;

/// A creation, or with `old` an update.
#[derive(Debug, Clone, Copy)]
pub struct Request<'a> {
    pub job_type: &'a Arc<JobType>,
    pub namespace: &'a str,
    /// None for a manifest, which nobody has sent and which has not passed Kueue's own mutating webhooks.
    pub requester: Option<Requester<'a>>,
    pub object: &'a JobView<'a>,
    pub old: Option<&'a JobView<'a>>,
}

/// An update of the `scale` subresource, which carries only the replica counts.
#[derive(Debug, Clone, Copy)]
pub struct ScaleRequest<'a> {
    pub job_type: &'a Arc<JobType>,
    pub namespace: &'a str,
    pub name: &'a str,
    pub requester: Requester<'a>,
    pub old_replicas: i32,
    pub replicas: i32,
}

#[derive(Debug, Clone, Copy)]
pub struct Requester<'a> {
    pub username: &'a str,
    /// The AdmissionReview's `userInfo`, in JSON.
    pub user_info: &'a str,
}

impl Requester<'_> {
    pub fn list_groups(&self) -> Vec<String> {
        #[derive(Deserialize)]
        struct UserInfo {
            groups: Vec<String>,
        }
        serde_json::from_str::<UserInfo>(self.user_info).map_or_default(|user| user.groups)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    Mutate,
    Validate,
}

impl Phase {
    pub fn name(self) -> &'static str {
        if self == Phase::Mutate { "mutate" } else { "validate" }
    }
}
