//! Reading a request body with limits on size, time and memory.

use std::io::Write;
use std::mem::DropGuard;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use bytes::Bytes;
use http::StatusCode;
use http_body_util::BodyExt;
use hyper::body::{Body as _, Incoming};
use memmap2::MmapMut;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Instant, timeout, timeout_at};

use super::response::HttpError;

/// Bodies up to 64 KiB are read without a semaphore permit, so small requests never wait for memory.
pub const SMALL_BODY_BYTES: usize = 64 << 10;
/// Bodies up to 1 MiB have a separate memory pool, so they never wait behind larger ones.
pub const MEDIUM_BODY_BYTES: usize = 1 << 20;
const MEDIUM_POOL_BYTES: usize = 16 << 20;
const LARGE_POOL_BYTES: usize = 32 << 20;
/// The maximum time between frames of a body that holds a permit, while other bodies wait for one.
const FRAME_TIMEOUT: Duration = Duration::from_secs(2);
const MAX_WAITERS: usize = 200;
/// Above this number of incomplete bodies, a new body must arrive within `OVERLOAD_READ_TIMEOUT`.
const MAX_PENDING_BODIES: usize = 400;
const OVERLOAD_READ_TIMEOUT: Duration = Duration::from_millis(500);

pub struct BodyReader {
    max_bytes: usize,
    medium_pool: MemoryPool,
    large_pool: MemoryPool,
    pending_count: AtomicUsize,
}

struct MemoryPool {
    /// One permit per byte.
    semaphore: Semaphore,
    waiter_count: AtomicUsize,
}

pub struct Body<'a> {
    pub bytes: Bytes,
    _permit: Option<SemaphorePermit<'a>>,
}

/// Increments `counter` until the returned guard is dropped. Also returns the previous value.
fn increment_counter(counter: &AtomicUsize) -> (usize, impl Sized) {
    let previous = counter.fetch_add(1, Relaxed);
    (previous, DropGuard::new(counter, |counter| _ = counter.fetch_sub(1, Relaxed)))
}

impl BodyReader {
    pub fn new(max_bytes: usize) -> BodyReader {
        // glibc keeps free memory up to twice the largest block that it has unmapped. Without this block it returns
        // each medium body's memory to the kernel, and the page faults take a sixth of such a review's CPU.
        drop(std::hint::black_box(Vec::<u8>::with_capacity(2 * MEDIUM_BODY_BYTES)));
        let create_pool = |size| MemoryPool { semaphore: Semaphore::new(size), waiter_count: AtomicUsize::new(0) };
        let (medium_pool, large_pool) = (create_pool(MEDIUM_POOL_BYTES), create_pool(LARGE_POOL_BYTES.max(max_bytes)));
        BodyReader { max_bytes, medium_pool, large_pool, pending_count: AtomicUsize::new(0) }
    }

    pub fn create_overload_error() -> HttpError {
        HttpError::new(StatusCode::SERVICE_UNAVAILABLE, "body-budget", "too many concurrent large requests; try again")
    }

    pub async fn read(&self, mut body: Incoming, deadline: Instant) -> Result<Body<'_>, HttpError> {
        let result = self.read_frames(&mut body, deadline).await;
        if result.as_ref().is_err_and(|error| error.status != StatusCode::REQUEST_TIMEOUT) {
            // Closing with unread bytes resets the connection, and the client would not receive the error.
            tokio::spawn(timeout(FRAME_TIMEOUT, async move { while let Some(Ok(_)) = body.frame().await {} }));
        }
        result
    }

    async fn read_frames(&self, body: &mut Incoming, deadline: Instant) -> Result<Body<'_>, HttpError> {
        let content_length = body.size_hint().exact().map(|bytes| usize::try_from(bytes).unwrap_or(usize::MAX));
        let expected_length = content_length.unwrap_or(self.max_bytes);
        let create_size_error = || {
            let text = format!("the request body exceeds the limit of {} MiB (--max-body-mib)", self.max_bytes >> 20);
            HttpError::new(StatusCode::PAYLOAD_TOO_LARGE, "body-size", text)
        };
        if expected_length > self.max_bytes {
            return Err(create_size_error());
        }
        let (pending_count, _pending_guard) = increment_counter(&self.pending_count);
        let initial_deadline = if pending_count < MAX_PENDING_BODIES {
            deadline
        } else {
            deadline.min(Instant::now() + OVERLOAD_READ_TIMEOUT)
        };
        let (mut bytes, mut permit) = (Buffer::Heap(Vec::new()), None);
        let pool = if expected_length <= MEDIUM_BODY_BYTES { &self.medium_pool } else { &self.large_pool };
        loop {
            let frame_deadline =
                if permit.is_some() { deadline.min(Instant::now() + FRAME_TIMEOUT) } else { initial_deadline };
            let chunk = match timeout_at(frame_deadline, body.frame()).await {
                Ok(Some(Ok(frame))) => frame.into_data().unwrap_or_default(),
                Ok(None) => break,
                Ok(Some(Err(error))) => {
                    return Err(HttpError::malformed(format!("cannot read the request body: {error}")));
                }
                Err(_) if permit.is_some() && frame_deadline < deadline && pool.waiter_count.load(Relaxed) == 0 => {
                    continue;
                }
                Err(_) => {
                    return Err(HttpError::new(
                        StatusCode::REQUEST_TIMEOUT,
                        "body-time",
                        "timed out reading the request body",
                    ));
                }
            };
            if Some(chunk.len()) == content_length {
                return Ok(Body { bytes: chunk, _permit: None });
            }
            let length = bytes.as_ref().len() + chunk.len();
            if length > self.max_bytes {
                return Err(create_size_error());
            }
            if length > SMALL_BODY_BYTES && permit.is_none() {
                permit = Some(pool.reserve(expected_length, deadline).await?);
                bytes.grow_to(expected_length).map_err(|_| BodyReader::create_overload_error())?;
            }
            bytes.push(&chunk, expected_length.min(SMALL_BODY_BYTES));
        }
        Ok(Body { bytes: Bytes::from_owner(bytes), _permit: permit })
    }
}

impl MemoryPool {
    /// Acquires permits for the whole body at once, because partial reservations could deadlock.
    async fn reserve(&self, bytes: usize, deadline: Instant) -> Result<SemaphorePermit<'_>, HttpError> {
        let (waiter_count, _waiter_guard) = increment_counter(&self.waiter_count);
        let acquire_deadline = if waiter_count < MAX_WAITERS { deadline } else { Instant::now() };
        let permit =
            timeout_at(acquire_deadline, self.semaphore.acquire_many(u32::try_from(bytes).unwrap_or(u32::MAX))).await;
        permit.ok().and_then(Result::ok).ok_or_else(BodyReader::create_overload_error)
    }
}

/// Large bodies use an anonymous memory map, because the allocator would retain their memory per thread.
enum Buffer {
    Heap(Vec<u8>),
    Mapped(MmapMut, usize),
}

impl Buffer {
    fn grow_to(&mut self, size: usize) -> std::io::Result<()> {
        let Buffer::Heap(prefix) = self else { return Ok(()) };
        if size <= MEDIUM_BODY_BYTES {
            prefix.reserve_exact(size.saturating_sub(prefix.len()));
        } else {
            let prefix = std::mem::take(prefix);
            *self = Buffer::Mapped(MmapMut::map_anon(size)?, 0);
            self.push(&prefix, 0);
        }
        Ok(())
    }

    fn push(&mut self, chunk: &[u8], capacity_hint: usize) {
        match self {
            Buffer::Heap(bytes) => {
                bytes.reserve(capacity_hint.saturating_sub(bytes.len()));
                bytes.extend_from_slice(chunk);
            }
            // hyper ends a body at its declared length, which is the length of the map.
            Buffer::Mapped(map, length) => *length += (&mut map[*length..]).write(chunk).unwrap_or(0),
        }
    }
}

impl AsRef<[u8]> for Buffer {
    fn as_ref(&self) -> &[u8] {
        match self {
            Buffer::Heap(bytes) => bytes,
            Buffer::Mapped(map, length) => &map[..*length],
        }
    }
}
