//! Tests that call the engine directly, without a process or a server.

mod custom_kinds;
mod extremes;
mod fixtures;
mod runner;
mod test_cluster;
