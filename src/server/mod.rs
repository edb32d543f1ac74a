//! The webhook server: TLS, HTTP, limits, health and shutdown.

mod admin;
mod body;
mod connection;
mod lifecycle;
mod listener;
mod liveness;
pub mod log;
mod log_writer;
mod queue_objects;
pub mod reload;
pub mod request;
mod response;
mod reviews;
mod run;
mod shadow;
pub mod tls;

pub use lifecycle::LifecycleSignals;
pub use reviews::{Cluster, ReviewHandler};
pub use run::Server;
pub use shadow::PROBE_JOB_NAME;
