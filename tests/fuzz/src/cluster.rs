//! The clusters that reviews are decided in.

use std::path::Path;
use std::sync::LazyLock;

use kueue_usher::cluster::Store;
use kueue_usher::cluster::state::State;
use kueue_usher::engine::Engine;
use kueue_usher::integrations::REGISTRY;
use kueue_usher::manifest::Source;
use kueue_usher::settings::{KueueConfig, Policy, Settings};

pub struct Cluster {
    pub settings: Settings,
    pub store: Store,
}

/// Those of the golden reviews.
pub static GOLDEN: LazyLock<[Cluster; 4]> = LazyLock::new(|| {
    ["default", "gates-off", "jobs-only", "manage-all"].map(|name| {
        let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("../golden").join(name);
        let kueue =
            KueueConfig::parse(&Source::open(&directory.join("config.yaml")).unwrap(), "kueue-system", REGISTRY)
                .unwrap();
        let store = State::read(&[directory.join("state.json")]).unwrap().store(&kueue, "default").unwrap();
        Cluster { settings: Settings { kueue, policy: Policy::default() }, store }
    })
});

impl Cluster {
    /// None if `--state` would reject the text.
    pub fn from_state(text: String) -> Option<Cluster> {
        let mut state = State::default();
        state.prepend_source(Source::new("state", text)).ok()?;
        let kueue = state.configuration("kueue-system").ok()?.unwrap_or_else(|| GOLDEN[0].settings.kueue.clone());
        let store = state.store(&kueue, "default").ok()?;
        Some(Cluster { settings: Settings { kueue, policy: Policy::default() }, store })
    }

    pub fn get_engine(&self) -> Engine<'_> {
        Engine { settings: &self.settings, cluster: &self.store }
    }
}
