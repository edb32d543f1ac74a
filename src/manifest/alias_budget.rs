//! Limits alias expansion across documents, since many small ones can each stay within their own limit.

use std::sync::atomic::{AtomicUsize, Ordering};

pub(super) const MAX_SHARED_ALIAS_BYTES: usize = 16 << 20;

/// The bytes by which documents together may expand beyond ten times their own length.
#[derive(Default)]
pub struct AliasBudget {
    used_bytes: AtomicUsize,
}

impl AliasBudget {
    /// Returns false if `byte_count` exceeds what is left.
    pub(super) fn reserve_bytes(&self, byte_count: usize) -> bool {
        byte_count == 0
            || self.used_bytes.fetch_add(byte_count, Ordering::Relaxed) + byte_count <= MAX_SHARED_ALIAS_BYTES
    }
}
