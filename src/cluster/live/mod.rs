//! A live cluster: watches fill the cache, and a cache miss causes a live read.

mod live_cluster;
mod reads;
mod watches;

pub use live_cluster::LiveCluster;
pub use watches::{list_administered_resources, list_watched_resources};
