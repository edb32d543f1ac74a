//! The bound on concurrent live reads. A read waits for a permit and is never rejected.
//!
//! Both semaphores are FIFO, so a read waits behind at most `MAX_READS_PER_NAMESPACE` reads of any other namespace.

use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, SemaphorePermit};

const MAX_READS_PER_NAMESPACE: usize = 32;
const MAX_READS: usize = 128;

pub struct ReadLimiter {
    global: Semaphore,
    /// Only the namespaces that have a read running or waiting.
    namespaces: Mutex<HashMap<String, Arc<Semaphore>>>,
}

/// Held while a read runs.
pub struct ReadPermit<'a> {
    limiter: &'a ReadLimiter,
    namespace: &'a str,
    namespace_permit: Option<OwnedSemaphorePermit>,
    global_permit: Option<SemaphorePermit<'a>>,
}

impl Default for ReadLimiter {
    fn default() -> ReadLimiter {
        ReadLimiter { global: Semaphore::new(MAX_READS), namespaces: Mutex::default() }
    }
}

impl ReadLimiter {
    pub async fn acquire_permit<'a>(&'a self, namespace: &'a str) -> ReadPermit<'a> {
        // Created before the first await, so that a cancelled wait also removes the namespace's semaphore.
        let mut permit = ReadPermit { limiter: self, namespace, namespace_permit: None, global_permit: None };
        // `acquire` fails only on a closed semaphore, and these are never closed.
        permit.namespace_permit = self.get_semaphore(namespace).acquire_owned().await.ok();
        permit.global_permit = self.global.acquire().await.ok();
        permit
    }

    fn get_semaphore(&self, namespace: &str) -> Arc<Semaphore> {
        let create_semaphore = || Arc::new(Semaphore::new(MAX_READS_PER_NAMESPACE));
        self.namespaces.lock().entry(namespace.to_owned()).or_insert_with(create_semaphore).clone()
    }
}

impl Drop for ReadPermit<'_> {
    fn drop(&mut self) {
        self.namespace_permit = None;
        let mut namespaces = self.limiter.namespaces.lock();
        if namespaces.get(self.namespace).is_some_and(|semaphore| Arc::strong_count(semaphore) == 1) {
            namespaces.remove(self.namespace);
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    fn acquire_available_permits<'a>(limiter: &'a ReadLimiter, namespace: &'a str) -> Vec<ReadPermit<'a>> {
        (0..1000).filter_map(|_| limiter.acquire_permit(namespace).now_or_never()).collect()
    }

    #[test]
    fn namespace_at_limit_does_not_block_another() {
        let limiter = ReadLimiter::default();
        let permits = acquire_available_permits(&limiter, "busy");
        assert_eq!(permits.len(), MAX_READS_PER_NAMESPACE);
        assert!(limiter.acquire_permit("other").now_or_never().is_some());
    }

    #[test]
    fn other_namespace_precedes_backlog_of_busy_namespace() {
        let limiter = ReadLimiter::default();
        let mut permits = ["a", "b", "c", "d", "e"].map(|namespace| acquire_available_permits(&limiter, namespace));
        assert_eq!(permits.iter().map(Vec::len).sum::<usize>(), MAX_READS);
        let [mut backlog, mut other] = ["a", "other"].map(|namespace| Box::pin(limiter.acquire_permit(namespace)));
        assert!(backlog.as_mut().now_or_never().is_none() && other.as_mut().now_or_never().is_none());
        permits[0].pop();
        assert!(backlog.as_mut().now_or_never().is_none());
        assert!(other.now_or_never().is_some());
        assert!(backlog.now_or_never().is_some());
    }

    #[test]
    fn finished_and_cancelled_reads_remove_semaphore() {
        let limiter = ReadLimiter::default();
        let permits = acquire_available_permits(&limiter, "busy");
        let mut waiting = Box::pin(limiter.acquire_permit("busy"));
        assert!(waiting.as_mut().now_or_never().is_none());
        drop(permits);
        drop(waiting);
        assert!(limiter.namespaces.lock().is_empty());
    }
}
