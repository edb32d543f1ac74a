//! A liveness probe of the review runtime. The admin listener runs on another thread, so its response proves nothing.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use tokio::runtime::Handle;
use tokio::time::{sleep, timeout};

const PROBE_INTERVAL: Duration = Duration::from_secs(1);
/// The default webhook `timeoutSeconds`. A runtime that is only busy runs the probe much sooner.
pub const PROBE_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Liveness {
    is_responsive: Arc<AtomicBool>,
}

impl Liveness {
    /// Probes `review_runtime` from the current runtime.
    pub fn spawn_monitor(review_runtime: Handle) -> Liveness {
        let is_responsive = Arc::new(AtomicBool::new(true));
        tokio::spawn(probe_runtime(review_runtime, is_responsive.clone()));
        Liveness { is_responsive }
    }

    pub fn is_responsive(&self) -> bool {
        self.is_responsive.load(Relaxed)
    }
}

async fn probe_runtime(runtime: Handle, is_responsive: Arc<AtomicBool>) {
    loop {
        let mut probe = runtime.spawn(async {});
        if timeout(PROBE_TIMEOUT, &mut probe).await.is_err() {
            is_responsive.store(false, Relaxed);
            tracing::error!(timeout_seconds = PROBE_TIMEOUT.as_secs(), "review runtime unresponsive");
            let _ = probe.await;
            is_responsive.store(true, Relaxed);
        }
        sleep(PROBE_INTERVAL).await;
    }
}
