//! One connection: HTTP/1.1 or HTTP/2, timeouts and graceful shutdown.

use std::convert::Infallible;
use std::io;
use std::panic::AssertUnwindSafe;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use futures_util::FutureExt;
use http::header::{CONNECTION, CONTENT_TYPE, HeaderValue};
use http::{Request, Response, StatusCode};
use http_body_util::Full;
use hyper::body::Incoming;
use hyper::server::conn::{http1, http2};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::time::{Instant, sleep};

use super::lifecycle::LifecycleSignals;
use crate::metrics::METRICS;

const MAX_HEADER_BYTES: u32 = 64 << 10;
const HEADER_TIMEOUT: Duration = Duration::from_secs(10);
const FIRST_REQUEST_TIMEOUT: Duration = Duration::from_secs(25);
/// Longer than the API server's idle timeout of 90 s, because it does not retry a request whose connection breaks.
const IDLE_TIMEOUT: Duration = Duration::from_secs(120);
/// A connection with more recent activity may be about to send a request, so it is not evicted.
const MIN_IDLE_TIME: Duration = Duration::from_secs(1);
const MAX_STREAMS: u32 = 64;
const STREAM_WINDOW_BYTES: u32 = 128 << 10;

pub type HttpResponse = Response<Full<Bytes>>;

pub trait Handler: Send + Sync + 'static {
    fn handle(&self, request: Request<Incoming>) -> impl Future<Output = HttpResponse> + Send;
}

pub fn create_text_response(status: StatusCode, text: &str) -> HttpResponse {
    let mut response = Response::new(Full::from([text, "\n"].concat()));
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("text/plain; charset=utf-8"));
    response
}

/// Tracks a connection's timeouts. hyper's header timeout also runs while idle, so it cannot separate the two.
pub struct ConnectionActivity(Mutex<ActivityState>);

#[derive(Clone, Copy)]
struct ActivityState {
    in_flight: usize,
    has_served: bool,
    /// Whether the next request has begun to arrive.
    has_partial_request: bool,
    last_change: Instant,
}

impl ConnectionActivity {
    pub fn new() -> ConnectionActivity {
        ConnectionActivity(Mutex::new(ActivityState {
            in_flight: 0,
            has_served: false,
            has_partial_request: false,
            last_change: Instant::now(),
        }))
    }

    /// The connection with the lowest value is evicted first. `None` if it was active within `MIN_IDLE_TIME`.
    pub fn get_eviction_priority(&self) -> Option<(bool, bool, Instant)> {
        let state = *self.0.lock();
        (state.last_change.elapsed() > MIN_IDLE_TIME).then_some((
            state.has_served,
            state.in_flight > 0,
            state.last_change,
        ))
    }

    fn is_timed_out(&self) -> bool {
        let state = *self.0.lock();
        let timeout = match state {
            ActivityState { has_partial_request: true, .. } => HEADER_TIMEOUT,
            ActivityState { has_served: false, .. } => FIRST_REQUEST_TIMEOUT,
            _ => IDLE_TIMEOUT,
        };
        state.in_flight == 0 && state.last_change.elapsed() > timeout
    }

    /// A new connection is about to send a request, which closing it now would lose.
    fn can_close(&self) -> bool {
        let state = *self.0.lock();
        state.has_served || state.in_flight > 0 || state.last_change.elapsed() > MIN_IDLE_TIME
    }
}

struct InFlightGuard(Arc<ConnectionActivity>);

impl InFlightGuard {
    fn new(activity: Arc<ConnectionActivity>) -> InFlightGuard {
        activity.0.lock().in_flight += 1;
        InFlightGuard(activity)
    }
}

impl Drop for InFlightGuard {
    fn drop(&mut self) {
        let mut state = self.0.0.lock();
        *state = ActivityState {
            in_flight: state.in_flight - 1,
            has_served: true,
            has_partial_request: false,
            last_change: Instant::now(),
        };
    }
}

pub async fn serve_connection<H: Handler>(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    is_http2: bool,
    handler: Arc<H>,
    activity: Arc<ConnectionActivity>,
    lifecycle: LifecycleSignals,
) {
    let (service_activity, draining) = (activity.clone(), lifecycle.draining.clone());
    let service = hyper::service::service_fn(move |request| {
        let (handler, in_flight, draining) =
            (handler.clone(), InFlightGuard::new(service_activity.clone()), draining.clone());
        async move {
            let mut response = AssertUnwindSafe(handler.handle(request)).catch_unwind().await.unwrap_or_else(|_| {
                METRICS.count_rejection("panic");
                create_text_response(
                    StatusCode::INTERNAL_SERVER_ERROR,
                    "kueue-usher panicked on this request; see its log",
                )
            });
            if !is_http2 && draining.is_cancelled() {
                response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
            }
            drop(in_flight);
            Ok::<_, Infallible>(response)
        }
    });
    if is_http2 {
        let mut builder = http2::Builder::new(TokioExecutor::new());
        builder.timer(TokioTimer::new()).max_header_list_size(MAX_HEADER_BYTES).max_concurrent_streams(MAX_STREAMS);
        // With a smaller window for the connection, bodies that wait for memory would block other streams.
        builder
            .initial_stream_window_size(STREAM_WINDOW_BYTES)
            .initial_connection_window_size(MAX_STREAMS * STREAM_WINDOW_BYTES);
        // A peer that stalls inside its headers cannot answer a ping.
        builder.keep_alive_interval(HEADER_TIMEOUT).keep_alive_timeout(HEADER_TIMEOUT);
        let connection = builder.serve_connection(TokioIo::new(stream), service);
        let should_close = || lifecycle.draining.is_cancelled();
        Box::pin(drive_connection(connection, &activity, should_close, |connection| connection.graceful_shutdown()))
            .await;
    } else {
        let mut builder = http1::Builder::new();
        builder.max_buf_size(MAX_HEADER_BYTES as usize).auto_date_header(false);
        let connection = builder.serve_connection(TokioIo::new(TrackedStream(stream, activity.clone())), service);
        let should_close = || lifecycle.closed.is_cancelled();
        drive_connection(connection, &activity, should_close, |connection| connection.graceful_shutdown()).await;
    }
}

/// Drives `connection` and checks its timeouts periodically, which is cheaper than a timer per request.
async fn drive_connection<C: Future>(
    connection: C,
    activity: &ConnectionActivity,
    should_close: impl Fn() -> bool,
    close: fn(Pin<&mut C>),
) {
    let mut connection = pin!(connection);
    let mut is_closing = false;
    loop {
        tokio::select! {
            biased;
            _ = &mut connection => return,
            () = sleep(MIN_IDLE_TIME / 2) => {}
        }
        if activity.is_timed_out() {
            return;
        }
        if !is_closing && should_close() && activity.can_close() {
            close(connection.as_mut());
            is_closing = true;
        }
    }
}

/// A stream that records when a request begins to arrive.
struct TrackedStream<S>(S, Arc<ConnectionActivity>);

impl<S: AsyncRead + Unpin> AsyncRead for TrackedStream<S> {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        let result = std::task::ready!(Pin::new(&mut self.0).poll_read(cx, buffer));
        let mut state = self.1.0.lock();
        if !state.has_partial_request && state.in_flight == 0 {
            (state.has_partial_request, state.last_change) = (true, Instant::now());
        }
        Poll::Ready(result)
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for TrackedStream<S> {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write(cx, bytes)
    }
    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(cx)
    }
    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_shutdown(cx)
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream};

    use super::*;

    struct PanickingHandler;

    impl Handler for PanickingHandler {
        async fn handle(&self, request: Request<Incoming>) -> HttpResponse {
            assert_ne!(request.uri().path(), "/panic");
            create_text_response(StatusCode::OK, "ok")
        }
    }

    fn connect() -> DuplexStream {
        let (client, server) = tokio::io::duplex(4096);
        tokio::spawn(serve_connection(
            server,
            false,
            Arc::new(PanickingHandler),
            Arc::new(ConnectionActivity::new()),
            LifecycleSignals::default(),
        ));
        client
    }

    async fn send_request(client: &mut DuplexStream, text: &str) -> String {
        client.write_all(text.as_bytes()).await.unwrap();
        let mut response = Vec::with_capacity(4096);
        client.read_buf(&mut response).await.unwrap();
        String::from_utf8(response).unwrap()
    }

    #[tokio::test]
    async fn panic_fails_only_its_request() {
        let mut client = connect();
        assert!(send_request(&mut client, "GET /panic HTTP/1.1\r\n\r\n").await.starts_with("HTTP/1.1 500"));
        assert!(send_request(&mut client, "GET / HTTP/1.1\r\n\r\n").await.starts_with("HTTP/1.1 200"));
    }

    #[tokio::test(start_paused = true)]
    async fn idle_header_and_first_request_timeouts_differ() {
        let mut client = connect();
        for _ in 0..2 {
            assert!(send_request(&mut client, "GET / HTTP/1.1\r\n\r\n").await.starts_with("HTTP/1.1 200"));
            sleep(Duration::from_secs(100)).await;
        }
        let stalled = Instant::now();
        assert_eq!(send_request(&mut client, "GET / HTTP/1.1\r\nHo").await, "");
        assert_eq!(stalled.elapsed().as_secs(), 10);
        let connected = Instant::now();
        assert_eq!(send_request(&mut connect(), "").await, "");
        assert_eq!(connected.elapsed().as_secs(), 25);
    }
}
