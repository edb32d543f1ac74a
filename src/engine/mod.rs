//! Every decision: `mutate` and `validate`. It is synchronous and does no I/O, so `serve` and `check` cannot disagree.
//!
//! The engine reads cluster objects through a [`Lookup`]. What that cannot answer comes back as a [`LookupMiss`], which
//! the caller may resolve before it runs the engine again. It names no kind: it reads descriptors and capabilities.

mod ancestry;
mod authorization;
mod constraints;
mod context;
mod evaluate;
mod finding;
mod lookup;
mod messages;
mod mutations;
mod namespace;
mod old_violations;
mod ownership;
mod pod_set_source;
mod queueing;
mod queueing_status;
pub mod queues;
mod reader;
pub mod records;
mod request;
mod resource;
mod review;
mod rule;
pub mod rules;
mod scheduling;
mod unadmitted_start;
mod validation;
mod workload_job;
mod workloads;

pub use evaluate::{Engine, Outcome};
pub use finding::{Category, Cause, Correction, Finding, RuleDoc, Verdict};
pub use lookup::{Lookup, LookupMiss, LookupRequirement, LookupResult, Records};
pub use namespace::DEFAULT_QUEUE;
pub use queueing_status::QueueingStatus;
pub use queues::ClusterState;
pub use request::{Phase, Request, Requester, ScaleRequest};
pub use resource::{AccessRequest, KUEUE_GROUP, ObjectKey, ObjectRef, Resource};
pub use rule::Rule;
pub use workload_job::{WorkloadJob, WorkloadPodSet};
