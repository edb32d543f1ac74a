//! Installation in a cluster: certificates, webhook registration and `doctor`.

pub mod certificates;
pub mod doctor;
mod leader_election;
pub mod registrar;
pub mod secret;
mod selectors;
pub mod webhooks;
