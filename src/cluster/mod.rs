//! Cluster state, loaded from files or from an API server through watches and live reads.

mod cache;
pub mod client;
pub mod discovery;
mod fetch;
pub mod installed_policy;
pub mod kueue;
pub mod kueue_webhooks;
mod live;
pub mod raw;
mod read_cache;
mod read_limiter;
mod retry_after;
pub mod snapshot;
pub mod state;
mod status;
mod store;
pub mod watch;
pub mod webhook_configuration;

pub use fetch::{fetch, list_api_candidates};
pub use live::{LiveCluster, list_administered_resources, list_watched_resources};
pub use store::Store;
