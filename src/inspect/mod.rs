//! Troubleshooting queries: the state of LocalQueues, the Pods of a job, and why a job is not running.

mod object_name;
pub mod pods;
mod queue_status;
pub mod queues;
pub mod why;

pub use object_name::ObjectName;
