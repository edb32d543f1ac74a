//! The server's lifecycle events.

use tokio_util::sync::CancellationToken;

/// Each token is cancelled once, when its event occurs.
#[derive(Clone, Default)]
pub struct LifecycleSignals {
    /// The settings and a certificate are loaded, and the caches are synced.
    pub ready: CancellationToken,
    /// A shutdown signal was received. `/readyz` fails, and clients are told to close their connections.
    pub draining: CancellationToken,
    /// The listener accepts no more connections.
    pub(super) closed: CancellationToken,
}
