//! The retry loop of the background tasks, and their status for logs, metrics and `/readyz`.

use std::collections::BTreeMap;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use parking_lot::Mutex;
use tokio::time::timeout;

use crate::metrics::{METRICS, TaskLabels};

pub const POLICY_TASK_NAME: &str = "load policy";
pub const POLICY_KINDS_TASK_NAME: &str = "resolve the policy's kinds";
/// What the server tells `doctor` while [`is_policy_rejected`].
pub const POLICY_REJECTED_WARNING: &str = "kueue-usher has rejected its policy.";
const MAX_BASE_DELAY: Duration = Duration::from_millis(2560);
/// Jitter adds up to 100% to each delay, so that replicas and watches do not retry simultaneously.
const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(160))
    .with_max_delay(MAX_BASE_DELAY)
    .with_jitter()
    .without_max_times();

/// The latest error of each failing task, by task name.
static FAILURE_CAUSES: Mutex<BTreeMap<String, String>> = Mutex::new(BTreeMap::new());

/// A watch or another background operation that is retried until it succeeds.
pub struct Task {
    labels: TaskLabels,
    /// `Some` while the task is failing.
    backoff: Mutex<Option<ExponentialBackoff>>,
}

impl Task {
    pub fn new(name: impl Into<String>) -> Task {
        let labels = TaskLabels { task: name.into() };
        METRICS.task_healthy.get_or_create(&labels).set(1);
        METRICS.task_failures.get_or_create(&labels).inc_by(0);
        Task { labels, backoff: Mutex::new(None) }
    }

    /// Calls `attempt` with exponential backoff until it succeeds, and records each result.
    pub async fn retry<T, A>(&self, attempt: impl Fn() -> A) -> T
    where
        A: Future<Output = anyhow::Result<T>>,
    {
        self.retry_with_trigger(attempt, std::future::pending).await
    }

    /// Like [`Task::retry`], but a backoff delay ends early when the future from `trigger` completes.
    ///
    /// backon's own loop supports neither that nor an attempt that resets the backoff while it runs, as a watch does.
    pub async fn retry_with_trigger<T, A, W>(&self, attempt: impl Fn() -> A, trigger: impl Fn() -> W) -> T
    where
        A: Future<Output = anyhow::Result<T>>,
        W: Future<Output = ()>,
    {
        loop {
            match attempt().await {
                Ok(value) => {
                    self.record_success();
                    return value;
                }
                Err(error) => self.record_failure(&format!("{error:#}")),
            }
            let delay = self.backoff.lock().as_mut().and_then(Iterator::next).unwrap_or(MAX_BASE_DELAY);
            let _ = timeout(delay, trigger()).await;
        }
    }

    /// Counts every failure, and logs it only if `cause` differs from the previous one.
    pub fn record_failure(&self, cause: &str) {
        METRICS.task_healthy.get_or_create(&self.labels).set(0);
        METRICS.task_failures.get_or_create(&self.labels).inc();
        let previous_cause = FAILURE_CAUSES.lock().insert(self.labels.task.clone(), cause.to_owned());
        if previous_cause.as_deref() != Some(cause) {
            tracing::warn!(task = self.labels.task, cause, "failing");
        }
        self.backoff.lock().get_or_insert_with(|| BACKOFF.build());
    }

    /// Marks the task as healthy and resets its backoff.
    pub fn record_success(&self) {
        if self.backoff.lock().take().is_some() {
            METRICS.task_healthy.get_or_create(&self.labels).set(1);
            FAILURE_CAUSES.lock().remove(&self.labels.task);
            tracing::info!(task = self.labels.task, "recovered");
        }
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        METRICS.task_healthy.remove(&self.labels);
        FAILURE_CAUSES.lock().remove(&self.labels.task);
    }
}

/// Whether the policy file is invalid, or names a kind that Kueue's Configuration lacks.
pub fn is_policy_rejected() -> bool {
    let causes = FAILURE_CAUSES.lock();
    causes.contains_key(POLICY_TASK_NAME) || causes.contains_key(POLICY_KINDS_TASK_NAME)
}

/// Formats one `task: cause` line per failing task.
pub fn format_task_failures() -> String {
    FAILURE_CAUSES.lock().iter().map(|(task, cause)| format!("{task}: {cause}\n")).collect()
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use anyhow::ensure;
    use tokio::time::{Instant, sleep};

    use super::*;

    /// Returns the delays between the attempts of a task that fails `failure_count` times.
    async fn measure_delays(task: &Task, failure_count: usize, trigger_delay: Duration) -> Vec<Duration> {
        let start_times = RefCell::new(Vec::new());
        let attempt = || async {
            start_times.borrow_mut().push(Instant::now());
            ensure!(start_times.borrow().len() > failure_count, "injected failure");
            Ok(())
        };
        task.retry_with_trigger(attempt, || sleep(trigger_delay)).await;
        start_times.take().windows(2).map(|pair| pair[1] - pair[0]).collect()
    }

    #[tokio::test(start_paused = true)]
    async fn backoff_is_capped_and_resets_after_success() {
        let task = Task::new("backoff test");
        for _ in 0..2 {
            let delays = measure_delays(&task, 7, Duration::from_hours(1)).await;
            assert_eq!(delays.len(), 7);
            for (delay, base_millis) in delays.iter().zip([160, 320, 640, 1280, 2560, 2560, 2560]) {
                assert!((base_millis..=2 * base_millis + 1).contains(&delay.as_millis()), "{delays:?}");
            }
            assert!(!format_task_failures().contains("backoff test"));
        }
    }

    #[tokio::test(start_paused = true)]
    async fn trigger_ends_backoff_delay() {
        let trigger_delay = Duration::from_millis(10);
        assert_eq!(measure_delays(&Task::new("trigger test"), 3, trigger_delay).await, [trigger_delay; 3]);
    }
}
