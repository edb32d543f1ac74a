//! Evaluation in rounds: run the engine, read its lookup misses from the API server, and repeat.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::{Instant, sleep, timeout_at};

use super::live_cluster::LiveCluster;
use crate::cluster::cache::ReviewReads;
use crate::cluster::client::format_kube_error;
use crate::cluster::fetch::fetch;
use crate::cluster::read_cache::{Read, ReadError};
use crate::cluster::retry_after::get_retry_after;
use crate::cluster::watch::record_review;
use crate::engine::records::Record;
use crate::engine::{ClusterState, LookupMiss, LookupRequirement, ObjectKey, Outcome};
use crate::metrics::{METRICS, ReadLabels};
use crate::text::quote;

/// An owner walk takes a round for each of about 32 ancestors, each may need an access review, and a queue's chain
/// takes a few more.
const MAX_ROUNDS: usize = 100;
/// The maximum reads per round. After this many reads in total, a review skips optional lookups.
const MAX_READS: usize = 128;
/// The total time for a review's optional lookups, which only produce warnings.
const OPTIONAL_LOOKUP_TIMEOUT: Duration = Duration::from_secs(1);

/// A miss that is read in this round.
struct PendingRead {
    miss: LookupMiss,
    /// Whether a stale record is used if the read fails.
    has_fallback: bool,
}

impl LiveCluster {
    /// Calls `run` until it reports no lookup miss. Fails with a message if the read for a required lookup fails.
    pub async fn evaluate_with_live_reads<T>(
        &self,
        namespace: &str,
        deadline: Instant,
        run: impl Fn(&dyn ClusterState) -> Outcome<T>,
    ) -> Result<T, String> {
        record_review();
        match self.run_round(&run, &ReviewReads::default(), &[]) {
            (value, pending) if pending.is_empty() => Ok(value),
            // Boxed, since every request's future would otherwise be as large as this one, and be copied.
            (_, pending) => Box::pin(self.run_rounds(namespace, deadline, run, pending)).await,
        }
    }

    /// Runs the rounds after the first, which has left `pending` to read.
    async fn run_rounds<T>(
        &self,
        namespace: &str,
        deadline: Instant,
        run: impl Fn(&dyn ClusterState) -> Outcome<T>,
        mut pending: Vec<PendingRead>,
    ) -> Result<T, String> {
        let mut review_reads = ReviewReads::default();
        let mut failed_optional_keys: Vec<ObjectKey> = Vec::new();
        let (mut optional_deadline, mut fallback_deadline) = (None, None);
        for _ in 1..MAX_ROUNDS {
            let now = Instant::now();
            let reads = pending.iter().map(|PendingRead { miss, has_fallback }| {
                let read_deadline = match miss.requirement {
                    LookupRequirement::Optional => {
                        *optional_deadline.get_or_insert(deadline.min(now + OPTIONAL_LOOKUP_TIMEOUT))
                    }
                    // The other half of the time is left for reads that have no fallback.
                    LookupRequirement::Required if *has_fallback => {
                        *fallback_deadline.get_or_insert(now + (deadline - now) / 2)
                    }
                    LookupRequirement::Required => deadline,
                };
                self.read_with_retries(namespace, &miss.key, read_deadline)
            });
            let results = join_all(reads).await;
            for (PendingRead { miss: LookupMiss { key, requirement }, has_fallback }, result) in
                pending.into_iter().zip(results)
            {
                match (result, requirement) {
                    (Ok(read), _) => review_reads.completed.push((key, read)),
                    (Err(_), _) if has_fallback => review_reads.fallbacks.push(key),
                    (Err(_), LookupRequirement::Optional) => failed_optional_keys.push(key),
                    (Err(ReadError { cause, .. }), LookupRequirement::Required) => {
                        return Err(format!("cannot read {} {}: {cause}", key.resource.kind(), quote(&key.name)));
                    }
                }
            }
            pending = match self.run_round(&run, &review_reads, &failed_optional_keys) {
                (value, pending) if pending.is_empty() => return Ok(value),
                (_, pending) => pending,
            };
        }
        Err(format!("lookups are still unresolved after {MAX_ROUNDS} evaluation rounds"))
    }

    /// Runs the engine once, and returns its result with the misses to read.
    fn run_round<T>(
        &self,
        run: impl Fn(&dyn ClusterState) -> Outcome<T>,
        review_reads: &ReviewReads,
        failed_optional_keys: &[ObjectKey],
    ) -> (T, Vec<PendingRead>) {
        let cache = self.cache.read();
        let view = cache.create_view(review_reads);
        let Outcome { value, mut misses } = run(&view);
        let is_below_limit =
            review_reads.completed.len() + review_reads.fallbacks.len() + failed_optional_keys.len() < MAX_READS;
        misses.retain(|miss| {
            miss.requirement == LookupRequirement::Required
                || (is_below_limit && !failed_optional_keys.contains(&miss.key))
        });
        let create_pending_read =
            |miss: LookupMiss| PendingRead { has_fallback: view.has_unused_fallback(miss.key.as_ref()), miss };
        (value, deduplicate_misses(misses).into_iter().map(create_pending_read).collect())
    }

    /// Reads again after each `Retry-After` that ends before `deadline`.
    async fn read_with_retries(
        &self,
        namespace: &str,
        key: &ObjectKey,
        deadline: Instant,
    ) -> Result<Arc<Read>, ReadError> {
        loop {
            match self.read_object(namespace, key, deadline).await {
                Err(ReadError { retry_after: Some(delay), .. }) if Instant::now() + delay < deadline => {
                    sleep(delay).await
                }
                result => return result,
            }
        }
    }

    async fn read_object(&self, namespace: &str, key: &ObjectKey, deadline: Instant) -> Result<Arc<Read>, ReadError> {
        let count_read = |outcome| {
            METRICS.live_reads.get_or_create(&ReadLabels { kind: key.resource.kind().to_owned(), outcome }).inc();
        };
        let report_timeout = |outcome, cause: &str| {
            count_read(outcome);
            ReadError { cause: cause.to_owned(), retry_after: None }
        };
        let shared = self.cache.read().reads.get(key.as_ref()).cloned();
        let (read, permit) = match shared {
            Some(read) => (read, None),
            None => {
                // A read is shared only once it has a permit, so that no review waits in another namespace's backlog.
                let permit = timeout_at(deadline, self.limiter.acquire_permit(namespace)).await.map_err(|_| {
                    report_timeout("limited", "timed out waiting for earlier reads from the API server; try again")
                })?;
                let mut cache = self.cache.write();
                match cache.reads.get(key.as_ref()) {
                    Some(read) => (read.clone(), None),
                    None => (cache.reads.start_read(key), Some(permit)),
                }
            }
        };
        let send_request = || async {
            let _permit = match permit {
                Some(permit) => permit,
                // The review that started the read has reached its deadline, so this one sends it again.
                None => self.limiter.acquire_permit(namespace).await,
            };
            let result = self.fetch_record(key).await;
            count_read(result.as_ref().map_or("failed", |found| if found.is_some() { "found" } else { "absent" }));
            result.map_err(|error| ReadError { cause: format_kube_error(&error), retry_after: get_retry_after(&error) })
        };
        let result = timeout_at(deadline, read.result.get_or_init(send_request)).await;
        let result = result.map_err(|_| report_timeout("failed", "the read from the API server timed out"))?;
        result.as_ref().map_err(ReadError::clone)?;
        Ok(read)
    }

    async fn fetch_record(&self, key: &ObjectKey) -> kube::Result<Option<Record>> {
        let get_catalog = || self.catalog.borrow().clone().unwrap_or_default();
        // Only discovery knows the plural of an external framework, whose CRD may be newer than the catalog.
        // `Resource::Access` has a fixed plural, so it never causes a refresh.
        if key.resource.get_api_names().2.is_none() && get_catalog().find(&key.resource).is_none() {
            self.refresh_catalog().await?;
        }
        fetch(&self.client, &get_catalog(), key).await
    }
}

/// Keeps one miss per object, preferring `Required`. The engine reports those beyond `MAX_READS` in the next round.
fn deduplicate_misses(mut misses: Vec<LookupMiss>) -> Vec<LookupMiss> {
    misses.sort_by_key(|miss| std::cmp::Reverse(miss.requirement));
    let mut unique: Vec<LookupMiss> = Vec::new();
    for miss in misses {
        if unique.len() < MAX_READS && unique.iter().all(|other| other.key != miss.key) {
            unique.push(miss);
        }
    }
    unique
}
