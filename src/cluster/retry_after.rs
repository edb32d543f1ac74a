//! The `Retry-After` header, which kube's errors omit. It is enforced in the client, so no retry loop can ignore it.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use http::header::RETRY_AFTER;
use http::{Response, StatusCode, Uri};
use kube::client::Body;
use kube::core::Status;
use kube::core::response::StatusDetails;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until};

use super::status::parse_status;

const MAX_DELAY: Duration = Duration::from_secs(60);
const MAX_PATH_COUNT: usize = 1024;

/// The earliest time of the next request, by URL path. One resource whose watch cache is initializing returns 429
/// on its own, and must not delay the others.
pub type RetryTimes = Mutex<HashMap<String, Instant>>;

/// The delay that the API server requested with `error`.
pub fn get_retry_after(error: &kube::Error) -> Option<Duration> {
    let kube::Error::Api(status) = error else { return None };
    let seconds = status.details.as_ref()?.retry_after_seconds;
    (seconds > 0).then(|| Duration::from_secs(seconds.into()).min(MAX_DELAY))
}

/// Delays `send` until the last `Retry-After` for the path of `uri` has passed.
pub async fn enforce_retry_after(
    retry_times: Arc<RetryTimes>,
    uri: Uri,
    send: impl Future<Output = kube::Result<Response<Body>>>,
) -> kube::Result<Response<Body>> {
    let retry_time = retry_times.lock().get(uri.path()).copied();
    if let Some(retry_time) = retry_time {
        sleep_until(retry_time).await;
    }
    let response = send.await?;
    let Some(seconds) = parse_retry_after(&response) else { return Ok(response) };
    let status = parse_status(response.status(), &response.into_body().collect_bytes().await?);
    let error = kube::Error::Api(set_retry_after(status, seconds).boxed());

    let (mut retry_times, now) = (retry_times.lock(), Instant::now());
    retry_times.retain(|_, retry_time| *retry_time > now);
    if retry_times.len() < MAX_PATH_COUNT {
        retry_times.insert(uri.path().to_owned(), now + get_retry_after(&error).unwrap_or_default());
    }
    Err(error)
}

fn parse_retry_after(response: &Response<Body>) -> Option<u32> {
    if response.status() != StatusCode::TOO_MANY_REQUESTS && !response.status().is_server_error() {
        return None;
    }
    response.headers().get(RETRY_AFTER)?.to_str().ok()?.parse().ok()
}

fn set_retry_after(status: Status, retry_after_seconds: u32) -> Status {
    let [name, group, kind, uid] = Default::default();
    let details = StatusDetails { name, group, kind, uid, causes: Vec::new(), retry_after_seconds };
    Status { details: Some(details), ..status }
}
