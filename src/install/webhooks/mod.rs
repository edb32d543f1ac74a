//! The server's own webhook configurations.

mod builder;
mod conditions;
mod configuration;
mod constraint_scopes;
mod inputs;
mod namespace_partition;
mod queue_objects;
mod route;
mod routes;

pub use builder::build_webhooks;
pub use configuration::{Configuration, SHADOW_ANNOTATION};
pub use inputs::{QueueNamespaces, RegistrationOptions, WebhookInputs};
