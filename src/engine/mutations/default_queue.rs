//! A job with no queue label gets the deprecated annotation's value, else its namespace's default queue.

use crate::engine::finding::Verdict;
use crate::engine::review::Review;
use crate::job::keys::Key;

pub fn apply(review: &Review, verdict: &mut Verdict) {
    if let Some(queue) = review.queueing.get_queue() {
        verdict.patch.set_entry(review.job.metadata_ref().label(Key::QueueName), queue);
    }
}
