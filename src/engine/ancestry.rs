//! The walk up a job's controller owner references. Whatever ends it, what was found so far is used.

use std::sync::Arc;

use super::context::Context;
use super::lookup::LookupResult;
use super::records::{Owner, Record};
use super::resource::{ObjectKey, ObjectRef, Resource};
use crate::job::{Capability, Role};
use crate::settings::JobType;

/// As in Kueue 0.19.
pub const MAX_ANCESTORS: usize = 10;

#[derive(Default)]
pub struct Ancestry<'a> {
    /// The topmost ancestor that Kueue manages.
    pub managed: Option<Ancestor<'a>>,
    /// Whether the Workload of `managed` reserves quota for the object.
    pub is_counted: bool,
    /// The nearest ancestor of a kind that Kueue manages, queued or not.
    pub nearest_enabled: Option<Ancestor<'a>>,
    /// The nearest ancestor whose Pods create parts of it, as a Spark driver creates executors.
    pub pod_parent_job: Option<Ancestor<'a>>,
    /// The queue of the nearest ancestor that names one.
    pub queue: Option<&'a str>,
    /// The uid of every controller that an owner reference named.
    pub uids: Vec<&'a str>,
    /// The owner whose lookup was unknown, which ended the walk.
    pub unknown: Option<ObjectKey>,
    /// Why Kueue's controller fails on this chain, and so never reconciles the job.
    pub error: Option<OwnerChainError>,
}

#[derive(Clone, Copy)]
pub enum OwnerChainError {
    TooDeep,
    Cycle,
}

#[derive(Clone, Copy)]
pub struct Ancestor<'a> {
    pub job_type: &'a Arc<JobType>,
    pub name: &'a str,
    pub record: &'a Owner,
}

impl<'a> Ancestry<'a> {
    pub fn walk(context: &Context<'a>) -> Self {
        let mut ancestry = Ancestry::default();
        let chain = ancestry.read_chain(context);
        let list_enabled = || chain.iter().filter(|ancestor| ancestor.job_type.is_enabled());
        ancestry.nearest_enabled = list_enabled().next().copied();
        ancestry.pod_parent_job =
            list_enabled().find(|ancestor| ancestor.job_type.has(Capability::PodsOwnChildren)).copied();
        ancestry.queue = list_enabled().find_map(|ancestor| ancestor.record.queue.as_deref());
        let is_managed = |ancestor: &Ancestor| {
            ancestor.job_type.is_enabled() && (ancestor.record.queue.is_some() || context.config.manage_all)
        };
        if let Some(index) = chain.iter().rposition(is_managed) {
            ancestry.managed = Some(chain[index]);
            ancestry.is_counted = is_counted(context, &chain[..=index]);
        }
        ancestry
    }

    /// The ancestors, nearest first. Sets `uids`, `unknown` and `error`.
    fn read_chain(&mut self, context: &Context<'a>) -> Vec<Ancestor<'a>> {
        let (mut chain, metadata) = (Vec::new(), &context.job.metadata);
        let mut next = metadata.controller().map(|owner| [&*owner.api_version, &owner.kind, &owner.name, &owner.uid]);
        while let Some([api_version, kind, name, uid]) = next {
            if self.uids.contains(&uid) || uid == &*metadata.uid {
                self.error = Some(OwnerChainError::Cycle);
                break;
            }
            self.uids.push(uid);
            let Some(job_type) = context.config.job_type(api_version, kind) else { break };
            let owner = ObjectRef {
                resource: &Resource::Owner(job_type.clone()),
                namespace: context.request.namespace,
                name,
                uid,
            };
            let record = match context.reader.state.get(owner) {
                LookupResult::Known(Record::Owner(record)) => record,
                result => {
                    self.unknown = matches!(result, LookupResult::Unknown).then(|| owner.to_key());
                    break;
                }
            };
            if chain.len() == MAX_ANCESTORS {
                self.error = Some(OwnerChainError::TooDeep);
                break;
            }
            chain.push(Ancestor { job_type, name, record });
            next = record.controller.as_ref().map(|owner| [&*owner.api_version, &owner.kind, &owner.name, &owner.uid]);
        }
        chain
    }
}

/// Whether the last ancestor of `chain` reserves quota for what the first one owns.
fn is_counted(context: &Context, chain: &[Ancestor]) -> bool {
    let Some(top) = chain.last() else { return false };
    let mut pods = chain.iter().filter(|ancestor| ancestor.job_type.is_pod());
    if pods.any(|pod| !top.job_type.has(Capability::PodsOwnChildren) || pod.record.is_standalone_pod) {
        return false;
    }
    // No webhook reviews a ReplicaSet, so its owner and its template are whatever a user wrote. Only its position below
    // a Deployment is credible, and a queued Deployment reserves nothing: each of its Pods has its own Workload.
    let has_workload_per_pod = |ancestor: &Ancestor| ancestor.job_type.has(Capability::WorkloadPerPod);
    let is_forged =
        |pair: &[Ancestor]| matches!(pair[0].job_type.role, Role::OwnerLink(_)) && !has_workload_per_pod(&pair[1]);
    let is_unmarked_replica = has_workload_per_pod(top) && top.record.queue.is_some();
    !(context.reader.state.can_authorize() && (is_unmarked_replica || chain.windows(2).any(is_forged)))
}
