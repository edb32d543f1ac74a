//! The code behind the `kueue-usher` command. It is no library: nothing here is kept stable for other crates.

mod check;
pub mod cli;
pub mod cluster;
pub mod engine;
mod health;
mod inspect;
pub mod install;
pub mod integrations;
pub mod job;
pub mod manifest;
mod metrics;
mod queue_objects;
pub mod server;
pub mod settings;
pub mod text;
mod watched_value;
pub mod x509;

/// The name of the Service, the service account and the main webhook configurations.
const NAME: &str = "kueue-usher";

/// Property tests run the same cases every time, and quickly.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(19);
    proptest::test_runner::Config { cases: 2000, rng_seed, failure_persistence: None, ..Default::default() }
}

#[cfg(test)]
fn build_release_config() -> settings::KueueConfig {
    settings::KueueConfig::from_release("kueue-system", settings::KueueVersion::DEFAULT, integrations::REGISTRY)
        .unwrap()
}
