//! Whether a cluster would accept one of Kueue's own objects: the rules of its CRDs and of Kueue's webhooks.
//!
//! `decode` reports unknown fields and wrong types, `garde` the constraints on single fields, and each kind's `check`
//! function the rules that relate several fields or compare an update with the old object.

mod admission_check;
mod api_version;
mod cluster_queue;
mod cohort;
mod decode;
mod formats;
mod local_queue;
mod metadata;
mod multikueue_config;
mod priority_class;
mod quotas;
mod report;
mod resource_flavor;
mod structure;
mod topology;
mod validate;

pub use api_version::find_intended_kind;
pub use validate::{OldVersion, validate_queue_object};
