//! Kueue trusts fields that any user can write. Each is trusted here only from a requester who is authorized for what
//! it implies. Offline, every requester is.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Deserialize;

use super::context::Context;
use super::lookup::LookupRequirement::{self, Required};
use super::resource::{AccessRequest, ObjectRef, Resource};
use crate::settings::JobType;

/// Where the API server puts the uid of the Pod that a service account token is bound to.
const POD_UID_EXTRA: &str = "authentication.kubernetes.io/pod-uid";
const WORKLOAD_API_VERSION: &str = "kueue.x-k8s.io/v1beta2";

#[derive(Clone, Copy)]
pub struct Authorizer<'a>(pub &'a Context<'a>);

/// The `apiVersion`, kind and plural of a resource. Discovery supplies a plural that is None.
type ResourceNames<'a> = (&'a str, &'a str, Option<&'static str>);

impl Authorizer<'_> {
    /// Whether the requester is the controller that the job's owner reference names.
    pub fn is_controller(self, requirement: LookupRequirement) -> bool {
        let Context { config, job, request, .. } = self.0;
        let Some(owner) = job.metadata.controller() else { return false };
        let job_type = config.job_type(&owner.api_version, &owner.kind);
        if job_type.is_some_and(|job_type| job_type.is_pod()) && self.is_pod(&owner.uid) {
            return true;
        }
        let plural =
            if owner.is_daemon_set() { Some("daemonsets") } else { job_type.and_then(|job_type| job_type.plural) };
        let names = (&*owner.api_version, &*owner.kind, plural);
        self.is_allowed("update", names, Some("status"), (request.namespace, &owner.name), requirement)
    }

    /// An owner reference that an update leaves unchanged was authorized when it was written.
    pub fn trusts_controller(self, requirement: LookupRequirement) -> bool {
        self.0.request.old.is_some_and(|old| !self.0.job.gains_controller(old)) || self.is_controller(requirement)
    }

    pub fn may_update_status(self, job_type: &JobType, name: &str) -> bool {
        let names = (&*job_type.api_version, &*job_type.kind, job_type.plural);
        self.is_allowed("update", names, Some("status"), (self.0.request.namespace, name), Required)
    }

    pub fn may_patch_node(self, node: &str) -> bool {
        self.is_allowed("patch", ("v1", "Node", Some("nodes")), None, ("", node), Required)
    }

    pub fn may_create_workloads(self) -> bool {
        self.may_write_workloads("create", None)
    }

    pub fn may_admit_workloads(self) -> bool {
        self.may_write_workloads("update", Some("status"))
    }

    /// Whether a built-in controller copied the Pod from a user's template, so that the requester's own permissions
    /// say nothing about its fields.
    pub fn is_copying_template(self) -> bool {
        self.is_enabled() && self.0.job.metadata.controller().is_some_and(|owner| owner.has_built_in_controller())
    }

    fn is_enabled(self) -> bool {
        self.0.reader.state.can_authorize() && !self.0.is_previous_version
    }

    fn is_pod(self, uid: &str) -> bool {
        #[derive(Deserialize)]
        struct UserInfo {
            extra: BTreeMap<String, Vec<String>>,
        }
        let user =
            self.0.request.requester.and_then(|requester| serde_json::from_str::<UserInfo>(requester.user_info).ok());
        user.is_some_and(|user| user.extra.get(POD_UID_EXTRA).is_some_and(|uids| uids == &[uid]))
    }

    fn may_write_workloads(self, verb: &'static str, subresource: Option<&'static str>) -> bool {
        let names = (WORKLOAD_API_VERSION, "Workload", Some("workloads"));
        self.is_allowed(verb, names, subresource, (self.0.request.namespace, ""), Required)
    }

    /// `object` is a namespace and a name. True while the answer is unknown, since the engine then runs again.
    fn is_allowed(
        self,
        verb: &'static str,
        (api_version, kind, plural): ResourceNames,
        subresource: Option<&'static str>,
        object: (&str, &str),
        requirement: LookupRequirement,
    ) -> bool {
        let Some(requester) = self.0.request.requester.filter(|_| self.is_enabled()) else { return true };
        let [user_info, api_version, kind] = [requester.user_info, api_version, kind].map(str::to_owned);
        let resource =
            Resource::Access(Arc::new(AccessRequest { user_info, verb, api_version, kind, plural, subresource }));
        // Controllers have cluster-wide permissions, so one cached answer serves all of their requests.
        [("", ""), object].into_iter().any(|(namespace, name)| {
            !self.0.reader.get_record(ObjectRef::new(&resource, namespace, name), requirement).is_absent()
        })
    }
}
