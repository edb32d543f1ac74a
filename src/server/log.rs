//! JSON logging. Per-request lines are rate-limited so that they cannot fill a disk; metrics count every event.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tracing_subscriber::EnvFilter;

use super::log_writer::spawn_writer;
use crate::metrics::METRICS;

const MAX_LINES_PER_SECOND: u32 = 20;

/// Installs the global subscriber. The caller holds the result until the process exits.
pub fn init() -> impl Sized {
    // kube's log lines duplicate ours, and at debug level they contain whole objects.
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new("kueue_usher=info"));
    let (writer, flush_guard) = spawn_writer(std::io::stderr(), METRICS.log_lines_dropped.clone());
    tracing_subscriber::fmt()
        .json()
        .flatten_event(true)
        .with_env_filter(filter)
        .with_writer(move || writer.clone())
        .init();
    // A panic's message could quote an object.
    std::panic::set_hook(Box::new(|panic| tracing::error!(at = panic.location().map(ToString::to_string), "panic")));
    flush_guard
}

pub fn acquire_log_permit() -> bool {
    static WINDOW: Mutex<Option<(Instant, u32)>> = Mutex::new(None);
    let mut window = WINDOW.lock();
    let current = window.filter(|(start, _)| start.elapsed() < Duration::from_secs(1));
    let (start, line_count) = current.unwrap_or_else(|| (Instant::now(), 0));
    *window = Some((start, line_count.saturating_add(1)));
    line_count < MAX_LINES_PER_SECOND
}
