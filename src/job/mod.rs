//! The kind-independent view of a job, and the Kubernetes types that it is made of.
//!
//! A view borrows from the JSON and holds only what some rule reads. Everything else is skipped while parsing.

pub mod custom_kind;
pub mod descriptor;
pub mod field_path;
pub mod gates;
pub mod json;
pub mod json_path;
pub mod json_reader;
pub mod keys;
pub mod metadata;
pub mod metadata_ref;
pub mod metadata_syntax;
pub mod names;
pub mod patch;
pub mod pod;
mod pod_role;
pub mod quantity;
pub mod selector;
pub mod status;
pub mod version;
pub mod view;
pub mod violation;

pub use descriptor::{Capability, Descriptor, Role, Suspension};
pub use field_path::FieldPath;
pub use patch::Patch;
pub use view::{JobView, PodSet};
