//! The test harness: a real control plane, the server under test, and builders of minimal objects.

mod api;
mod certs;
mod cluster;
mod crds;
pub mod golden;
mod installation;
mod load;
mod metrics;
mod objects;
mod port;
mod process;
mod proxy;
mod raw_connection;
mod relay;
mod review;
mod server;
mod third_party_webhook;
mod wait;
mod webhooks;
mod workloads;

pub use api::{ApiClient, ApiResponse, get_object_path};
pub use certs::Certs;
pub use cluster::{ADMIN, CONTROLLERS, Cluster, GUEST};
pub use crds::{Crds, OPERATOR_KINDS};
pub use installation::{Installation, WEBHOOK_CONFIGURATION_PATHS, build_kueue_config_map};
pub use load::LoadGenerator;
pub use objects::*;
pub use process::{CommandOutput, build_tool_command, build_usher_command, run_command};
pub use proxy::{Fault, Proxy};
pub use raw_connection::RawConnection;
pub use relay::Relay;
pub use review::{Verdict, build_create_review, build_update_review};
pub use server::{Server, ServerBuilder};
pub use third_party_webhook::ThirdPartyWebhook;
pub use wait::wait_until;
pub use workloads::*;
