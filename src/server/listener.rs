//! Accepting connections, up to a limit.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use rustls::ServerConfig;
use tokio::io::BufReader;
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_util::task::TaskTracker;

use super::connection::{ConnectionActivity, Handler, serve_connection};
use super::lifecycle::LifecycleSignals;
use crate::metrics::METRICS;
use crate::watched_value::WatchedValue;

const MAX_CONNECTIONS: usize = 1000;
const MAX_ADMIN_CONNECTIONS: usize = 64;
const READ_BUFFER_BYTES: usize = 32 << 10;
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Listener<H> {
    handler: Arc<H>,
    tls: Option<WatchedValue<ServerConfig>>,
    lifecycle: LifecycleSignals,
    connections: Vec<(Arc<ConnectionActivity>, tokio::task::AbortHandle)>,
    tasks: TaskTracker,
}

impl<H: Handler> Listener<H> {
    pub fn new(handler: Arc<H>, tls: Option<WatchedValue<ServerConfig>>, lifecycle: LifecycleSignals) -> Self {
        Listener { handler, tls, lifecycle, connections: Vec::new(), tasks: TaskTracker::new() }
    }

    /// Returns once the server is closed and every connection has ended.
    pub async fn run(mut self, socket: TcpListener) {
        let closed = self.lifecycle.closed.clone();
        while let Some(accepted) = closed.run_until_cancelled(socket.accept()).await {
            match accepted {
                Ok((stream, _)) => self.spawn_connection(stream),
                Err(error) => {
                    tracing::warn!(cause = %error, "cannot accept a connection");
                    // Probably EMFILE: the file descriptor limit is below the connection limit.
                    self.evict_connection();
                    sleep(Duration::from_millis(100)).await;
                }
            }
        }
        // Closing the socket would reset the connections that the kernel has already accepted.
        while let Some(Ok((stream, _))) = socket.accept().now_or_never() {
            self.spawn_connection(stream);
        }
        drop(socket);
        self.tasks.close();
        self.tasks.wait().await;
    }

    fn spawn_connection(&mut self, stream: TcpStream) {
        let max_connections = if self.tls.is_some() { MAX_CONNECTIONS } else { MAX_ADMIN_CONNECTIONS };
        self.connections.retain(|(_, task)| !task.is_finished());
        if self.connections.len() >= max_connections {
            METRICS.count_rejection("connections");
            if !self.evict_connection() {
                return;
            }
        }
        let _ = stream.set_nodelay(true);
        let activity = Arc::new(ConnectionActivity::new());
        let (handler, lifecycle, task_activity) = (self.handler.clone(), self.lifecycle.clone(), activity.clone());
        let task = match self.tls.as_ref().map(|tls| tls.borrow().clone()) {
            None => self.tasks.spawn(serve_connection(stream, false, handler, task_activity, lifecycle)),
            Some(None) => return,
            Some(Some(config)) => self.tasks.spawn(async move {
                // Without a buffer, rustls makes a system call for every 4 KiB.
                let stream = BufReader::with_capacity(READ_BUFFER_BYTES, stream);
                match timeout(HANDSHAKE_TIMEOUT, TlsAcceptor::from(config).accept(stream)).await {
                    Ok(Ok(stream)) => {
                        let is_http2 = stream.get_ref().1.alpn_protocol() == Some(b"h2");
                        serve_connection(stream, is_http2, handler, task_activity, lifecycle).await;
                    }
                    Ok(Err(error)) => record_handshake_failure(&error),
                    Err(_) => METRICS.count_rejection("handshake"),
                }
            }),
        };
        self.connections.push((activity, task.abort_handle()));
    }

    /// Closes the lowest-priority connection, so that idle ones cannot block the API server. Returns whether it did.
    fn evict_connection(&mut self) -> bool {
        let candidates = self
            .connections
            .iter()
            .enumerate()
            .filter_map(|(index, (activity, _))| Some((activity.get_eviction_priority()?, index)));
        candidates.min().map(|(_, index)| self.connections.swap_remove(index).1.abort()).is_some()
    }
}

fn record_handshake_failure(error: &std::io::Error) {
    METRICS.count_rejection("handshake");
    // A TCP probe disconnects without sending data, which is not logged.
    if error.kind() == std::io::ErrorKind::InvalidData && super::log::acquire_log_permit() {
        tracing::warn!(cause = %error, "TLS handshake failed");
    }
}
