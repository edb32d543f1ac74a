//! Starting the listeners, and graceful shutdown.

use std::sync::Arc;
use std::time::Duration;

use rustls::ServerConfig;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};

use super::admin::AdminHandler;
use super::lifecycle::LifecycleSignals;
use super::listener::Listener;
use super::liveness::Liveness;
use super::reviews::ReviewHandler;
use crate::watched_value::{WatchedValue, wait_for_first_value};

/// With the default `--shutdown-delay`, shutdown ends within the default `terminationGracePeriodSeconds` of 30.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(20);

pub struct Server {
    pub listener: TcpListener,
    pub admin_listener: TcpListener,
    pub reviews: Arc<ReviewHandler>,
    pub review_runtime: tokio::runtime::Handle,
    pub tls: WatchedValue<ServerConfig>,
    pub shutdown_delay: Duration,
}

impl Server {
    /// Serves until SIGTERM or SIGINT, then drains the requests in flight.
    pub async fn run(self) -> std::io::Result<()> {
        let Server { listener, admin_listener, reviews, review_runtime, tls, shutdown_delay } = self;
        let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        tracing::info!(reviews = %listener.local_addr()?, admin = %admin_listener.local_addr()?, "listening");
        let lifecycle = reviews.lifecycle.clone();
        let admin =
            AdminHandler { lifecycle: lifecycle.clone(), liveness: Liveness::spawn_monitor(review_runtime.clone()) };
        // The admin listener gets its own signals, so it serves until the process exits.
        tokio::spawn(Listener::new(Arc::new(admin), None, LifecycleSignals::default()).run(admin_listener));
        let listener = listener.into_std()?;
        let listener = {
            let _runtime_guard = review_runtime.enter();
            TcpListener::from_std(listener)?
        };
        let listener_task =
            review_runtime.spawn(Listener::new(reviews.clone(), Some(tls.clone()), lifecycle.clone()).run(listener));
        tokio::spawn(async move {
            reviews.wait_until_ready().await;
            wait_for_first_value(&tls).await;
            reviews.lifecycle.ready.cancel();
            tracing::info!("ready");
        });

        let delay = tokio::select! {
            _ = terminate.recv() => shutdown_delay,
            // SIGINT comes from a terminal, where there are no Service endpoints to update.
            _ = interrupt.recv() => Duration::ZERO,
        };
        lifecycle.draining.cancel();
        tracing::info!(delay_seconds = delay.as_secs_f64(), "shutting down");
        let drain = async {
            // A Pod is removed from its Service's endpoints some time after SIGTERM.
            tokio::time::sleep(delay).await;
            lifecycle.closed.cancel();
            tokio::time::timeout(DRAIN_TIMEOUT, listener_task).await
        };
        tokio::select! {
            _ = drain => {}
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        Ok(())
    }
}
