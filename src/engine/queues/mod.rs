//! Properties that depend only on the queue objects: whether each queue is active, and its maximum quota.

mod cohort_tree;
mod dependencies;
mod health;
mod overlay;
mod problems;
mod review;
mod summary;
mod typed_lookup;

pub use dependencies::{Dependency, DependencyKind};
pub use health::InactiveReason;
pub use overlay::{RecordChanges, StateOverlay};
pub use problems::match_namespace;
pub use review::{apply_policy, keep_new_findings, reaches_any, review_queue_objects};
pub use summary::{ClusterQueueSummaries, ClusterQueueSummary, ClusterState, TopologySupport, find_inactive_reason};
pub use typed_lookup::get_record;
