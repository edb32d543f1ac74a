//! A managed job is created suspended, for Kueue to resume once it has quota.

use crate::engine::finding::Verdict;
use crate::engine::review::Review;
use crate::job::keys::Key;
use crate::job::{Capability, Patch};

pub fn apply(review: &Review, verdict: &mut Verdict) {
    if review.job_type.get_suspend_path().is_some() && review.job.suspend != Some(true) && review.queueing.is_managed()
    {
        suspend_job(review, &mut verdict.patch);
    }
}

/// The API server rejects Kueue's changes to the template of a job that has a start time, so one that ran unqueued
/// would hold quota and never resume.
pub fn finish_stop_on_queueing(review: &Review, verdict: &mut Verdict) {
    let job = review.job;
    let joins_queue = job.metadata.queue().is_some() && review.old.is_some_and(|old| old.metadata.queue().is_none());
    if joins_queue && job.has_started && job.suspend == Some(true) && review.queueing.is_managed() {
        mark_as_stopping(review, &mut verdict.patch);
    }
}

pub fn suspend_job(review: &Review, patch: &mut Patch) {
    if let Some(path) = review.job_type.get_suspend_path() {
        patch.set_spec_field(review.job, path, true);
    }
}

/// With this annotation Kueue completes the stop: it clears the start time and restores the template.
pub fn mark_as_stopping(review: &Review, patch: &mut Patch) {
    if review.job_type.has(Capability::StoppingAnnotation) {
        patch.set_entry(review.job.metadata_ref().annotation(Key::Stopping), "true");
    }
}
