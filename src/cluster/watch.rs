//! List and watch, with retries.
//!
//! kube's watcher reconnects without reporting it, so its caller cannot know whether a cache is current.
//!
//! Only the end of a stream proves that it had not stalled, and each new stream is a request. So streams are short while
//! reviews arrive, and long while the server is idle. Bookmarks do not help everywhere: for a resource that does not change,
//! the API server sends them only as often as etcd reports its progress, by default every 10 minutes.

use std::pin::pin;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use anyhow::anyhow;
use futures_util::TryStreamExt;
use kube::api::{ListParams, WatchEvent, WatchParams};
use kube::runtime::watcher::{self, Event};
use kube::{Api, ResourceExt};
use tokio::sync::{Mutex, Notify};
use tokio::time::{Instant, interval, sleep, sleep_until, timeout};

use super::client::{get_status_code, to_anyhow_error};
use super::raw::{Metadata, RawObject, list_pages};
use super::retry_after::get_retry_after;
use crate::health::Task;

/// A cache stays current for this long while its next watch request is pending.
const RECONNECT_TIMEOUT: Duration = Duration::from_secs(1);
/// A resumed watch first replays the missed events or reports 410, so it is current only after this long.
const REPLAY_DELAY: Duration = Duration::from_secs(1);
const SHORT_STREAM_SECONDS: u32 = 20;
const LONG_STREAM_SECONDS: u32 = 30 * 60;
/// A short stream without data for longer has stalled, since it should have ended.
const SHORT_STREAM_SILENCE: Duration = Duration::from_secs(SHORT_STREAM_SECONDS as u64 + 3);
/// Longer than the usual interval of bookmarks.
pub const LONG_STREAM_SILENCE: Duration = Duration::from_secs(75);
/// For a watch that only reviews depend on. Its stream is not renewed before it should have ended.
pub const WHOLE_STREAM_SILENCE: Duration = Duration::from_secs(LONG_STREAM_SECONDS as u64 + 3);
/// Shorter than the idle timeout of common load balancers.
const SIGNAL_STREAM_SILENCE: Duration = Duration::from_secs(230);
const SILENCE_CHECK_INTERVAL: Duration = Duration::from_secs(1);

static REVIEW_COUNT: AtomicU64 = AtomicU64::new(0);

/// Tells every watch that the server is not idle.
pub fn record_review() {
    REVIEW_COUNT.fetch_add(1, Ordering::Relaxed);
}

pub enum Update<const M: bool> {
    /// `Event::InitDone` implies `Current`.
    Event(Event<RawObject<M>>),
    /// Implies `Stale`.
    Failed,
    /// Events may be missing from now on.
    Stale,
    /// The stream has had no data for `LONG_STREAM_SILENCE`, so it may have stalled. `Current` ends that.
    Silent,
    /// The stream is open, and has replayed the missed events.
    Current,
}

/// Lists and watches, and relists when the `resourceVersion` expires. Returns only on 404 Not Found.
///
/// While the server is idle, a stream is renewed after `max_silence` without data.
pub async fn run_watch<const M: bool>(
    api: Api<RawObject<M>>,
    config: watcher::Config,
    max_silence: Duration,
    task: &Task,
    on_update: impl FnMut(Update<M>),
) {
    let watch = Mutex::new(Watch {
        api,
        config,
        max_silence,
        task,
        on_update,
        resource_version: None,
        retry_time: None,
        review_count: 0,
    });
    task.retry(|| async { watch.lock().await.run_until_error().await }).await;
}

struct Watch<'a, const M: bool, F> {
    api: Api<RawObject<M>>,
    config: watcher::Config,
    max_silence: Duration,
    task: &'a Task,
    on_update: F,
    /// Where the next stream resumes, or `None` if a list is needed.
    resource_version: Option<String>,
    /// The end of the last error's `retryAfterSeconds`. An error event has no header for the client to enforce.
    retry_time: Option<Instant>,
    /// `REVIEW_COUNT` when the last stream was opened.
    review_count: u64,
}

impl<const M: bool, F: FnMut(Update<M>)> Watch<'_, M, F> {
    /// Returns `Ok` on 404 Not Found, which means that the resource is no longer served.
    async fn run_until_error(&mut self) -> anyhow::Result<()> {
        if let Some(retry_time) = self.retry_time {
            sleep_until(retry_time).await;
        }
        let error = loop {
            let result = match self.resource_version.clone() {
                None => self.list_objects().await,
                Some(resource_version) => self.stream_events(&resource_version).await,
            };
            if let Err(error) = result {
                break error;
            }
        };
        match get_status_code(&error) {
            Some(404) => return Ok(()),
            // The API server no longer has this resourceVersion, or does not have it yet.
            Some(410 | 504) => self.resource_version = None,
            _ => {}
        }
        (self.on_update)(Update::Failed);
        self.retry_time = get_retry_after(&error).map(|delay| Instant::now() + delay);
        Err(to_anyhow_error(error))
    }

    async fn list_objects(&mut self) -> kube::Result<()> {
        let watcher::Config { label_selector, field_selector, .. } = self.config.clone();
        let params = ListParams { label_selector, field_selector, ..ListParams::default() };
        (self.on_update)(Update::Stale);
        (self.on_update)(Update::Event(Event::Init));
        let version = list_pages(&self.api, params, |objects, _| {
            objects.into_iter().for_each(|object| (self.on_update)(Update::Event(Event::InitApply(object))))
        });
        let version = version.await?.filter(|version| !version.is_empty());
        self.resource_version = Some(version.ok_or_else(|| create_error("the list has no resourceVersion"))?);
        (self.on_update)(Update::Event(Event::InitDone));
        Ok(())
    }

    /// Returns when the stream ends.
    async fn stream_events(&mut self, resource_version: &str) -> kube::Result<()> {
        let watcher::Config { label_selector, field_selector, .. } = self.config.clone();
        let is_short = self.has_new_reviews();
        self.review_count = REVIEW_COUNT.load(Ordering::Relaxed);
        let timeout_seconds = if is_short { SHORT_STREAM_SECONDS } else { LONG_STREAM_SECONDS };
        let params = WatchParams { label_selector, field_selector, ..WatchParams::default() }.timeout(timeout_seconds);
        let (api, started) = (self.api.clone(), Instant::now());
        let mut request = pin!(api.watch(&params, resource_version));
        let mut events = pin!(match timeout(RECONNECT_TIMEOUT, &mut request).await {
            Ok(response) => response?,
            Err(_) => {
                (self.on_update)(Update::Stale);
                request.await?
            }
        });
        let (mut replay, mut is_replayed) = (pin!(sleep(REPLAY_DELAY)), false);
        let (mut silence_check, mut last_event_time) = (interval(SILENCE_CHECK_INTERVAL), Instant::now());
        let mut is_silent = false;
        loop {
            let event = tokio::select! {
                event = events.try_next() => event?,
                _ = silence_check.tick() => {
                    let silence = last_event_time.elapsed();
                    if silence > SHORT_STREAM_SILENCE && is_short {
                        return Err(create_error("the watch stream has stalled"));
                    }
                    if silence > self.max_silence || (silence > SHORT_STREAM_SILENCE && self.has_new_reviews()) {
                        return Ok(());
                    }
                    if silence > LONG_STREAM_SILENCE && !std::mem::replace(&mut is_silent, true) {
                        (self.on_update)(Update::Silent);
                    }
                    continue;
                }
                () = &mut replay, if !is_replayed => {
                    is_replayed = true;
                    self.task.record_success();
                    (self.on_update)(Update::Current);
                    continue;
                }
            };
            let Some(event) = event else { break };
            last_event_time = Instant::now();
            self.apply_event(event)?;
            if std::mem::take(&mut is_silent) {
                (self.on_update)(Update::Current);
            }
        }
        if !is_replayed {
            // As an error it gets a backoff, which prevents a busy loop.
            return Err(create_error("the watch stream closed immediately"));
        }
        // A stream that ends before its `timeoutSeconds` was interrupted.
        if started.elapsed().as_secs() + 1 < u64::from(timeout_seconds) {
            (self.on_update)(Update::Stale);
        }
        Ok(())
    }

    fn has_new_reviews(&self) -> bool {
        REVIEW_COUNT.load(Ordering::Relaxed) != self.review_count
    }

    fn apply_event(&mut self, event: WatchEvent<RawObject<M>>) -> kube::Result<()> {
        match event {
            WatchEvent::Added(object) | WatchEvent::Modified(object) => {
                self.resource_version = object.resource_version();
                (self.on_update)(Update::Event(Event::Apply(object)));
            }
            WatchEvent::Deleted(object) => {
                self.resource_version = object.resource_version();
                (self.on_update)(Update::Event(Event::Delete(object)));
            }
            WatchEvent::Bookmark(bookmark) => self.resource_version = Some(bookmark.metadata.resource_version),
            WatchEvent::Error(status) => return Err(kube::Error::Api(status)),
        }
        Ok(())
    }
}

fn create_error(message: &str) -> kube::Error {
    kube::Error::ReadEvents(std::io::Error::other(message))
}

/// Notifies `changed` whenever an object that `config` selects may have changed. Never returns.
pub async fn signal_changes(api: Api<Metadata>, config: watcher::Config, name: &str, changed: &Notify) {
    let task = Task::new(format!("watch {name}"));
    let signal_change = |update| match update {
        Update::Event(_) | Update::Failed => changed.notify_one(),
        Update::Stale | Update::Silent | Update::Current => {}
    };
    task.retry(|| async {
        run_watch(api.clone(), config.clone(), SIGNAL_STREAM_SILENCE, &task, signal_change).await;
        Err(anyhow!("the API server does not serve this resource"))
    })
    .await
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;
    use std::convert::Infallible;
    use std::sync::Arc;

    use bytes::Bytes;
    use futures_util::{StreamExt, stream};
    use http::{Request, Response};
    use http_body_util::StreamBody;
    use hyper::body::Frame;
    use k8s_openapi::api::core::v1::Secret;
    use kube::api::ApiResource;

    use super::*;

    /// An API without objects or bookmarks. A real API server does not follow the paused clock.
    fn create_silent_api(watch_count: Arc<AtomicU64>) -> Api<Metadata> {
        let respond = move |request: Request<kube::client::Body>| {
            let is_watch = request.uri().query().is_some_and(|query| query.contains("watch=true"));
            watch_count.fetch_add(is_watch.into(), Ordering::Relaxed);
            let list = Bytes::from(r#"{"metadata": {"resourceVersion": "1"}, "items": []}"#);
            let frames = match is_watch {
                true => stream::pending().boxed(),
                false => stream::iter([Ok::<_, Infallible>(Frame::data(list))]).boxed(),
            };
            std::future::ready(Ok::<_, Infallible>(Response::new(StreamBody::new(frames))))
        };
        let client = kube::Client::new(tower::service_fn(respond), "default");
        Metadata::create_api(&client, &ApiResource::erase::<Secret>(&()), "")
    }

    #[tokio::test(start_paused = true)]
    async fn silent_stream_is_reported_and_renewed_only_for_a_review() {
        let (watch_count, is_silent, task) = (Arc::new(AtomicU64::new(0)), Cell::new(false), Task::new("test"));
        let api = create_silent_api(watch_count.clone());
        let record_update = |update| is_silent.set(matches!(update, Update::Silent));
        let get_state = || (watch_count.load(Ordering::Relaxed), is_silent.get());
        let observe = async {
            sleep(Duration::from_secs(70)).await;
            assert_eq!(get_state(), (1, false));
            sleep(Duration::from_mins(25)).await;
            assert_eq!(get_state(), (1, true));
            record_review();
            sleep(Duration::from_secs(3)).await;
            assert_eq!(get_state(), (2, false));
        };
        tokio::select! {
            () = run_watch(api, watcher::Config::default(), WHOLE_STREAM_SILENCE, &task, record_update) => panic!("the watch ended"),
            () = observe => {}
        }
    }
}
