//! Continuous Job creation in the background of a test.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread;

use super::api::ApiResponse;
use super::{ApiClient, build_job, is_suspended, wait_until};

#[derive(Default)]
pub struct LoadGenerator {
    created_count: AtomicUsize,
    is_stopped: AtomicBool,
}

impl LoadGenerator {
    /// Runs `action` while Jobs without a queue label are created in `namespace`, which has a default queue. Panics if
    /// a Job is created unsuspended. Returns the responses of the unsuccessful requests.
    pub fn run(api: &ApiClient, namespace: &str, action: impl FnOnce(&LoadGenerator)) -> Vec<ApiResponse> {
        static NEXT_INDEX: AtomicUsize = AtomicUsize::new(0);
        let load = LoadGenerator::default();
        let create_jobs = || {
            let mut failures = Vec::new();
            while !load.is_stopped.load(SeqCst) {
                let response = api.create(&build_job(namespace, &format!("load-{}", NEXT_INDEX.fetch_add(1, SeqCst))));
                if response.is_ok() {
                    assert!(is_suspended(&response.body), "a Job was created unsuspended: {}", response.body);
                    load.created_count.fetch_add(1, SeqCst);
                } else {
                    failures.push(response);
                }
            }
            failures
        };
        thread::scope(|scope| {
            let clients = [(); 3].map(|()| scope.spawn(create_jobs));
            {
                let _stop_guard = StopGuard(&load.is_stopped);
                load.wait_for_more_jobs();
                action(&load);
                load.wait_for_more_jobs();
            }
            clients.into_iter().flat_map(|client| client.join().unwrap()).collect()
        })
    }

    /// Waits until 20 more Jobs have been created.
    pub fn wait_for_more_jobs(&self) {
        let target_count = self.created_count.load(SeqCst) + 20;
        wait_until("more Jobs to be created", || self.created_count.load(SeqCst) >= target_count);
    }
}

/// Stops the load on drop, so that a failing test terminates.
struct StopGuard<'a>(&'a AtomicBool);

impl Drop for StopGuard<'_> {
    fn drop(&mut self) {
        self.0.store(true, SeqCst);
    }
}
