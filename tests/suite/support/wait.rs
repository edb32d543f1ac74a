//! Polling with a timeout.

use std::thread::sleep;
use std::time::{Duration, Instant};

/// Only a failing test reaches this timeout, so it is long enough for an overloaded machine.
pub const WAIT_TIMEOUT: Duration = Duration::from_secs(90);

/// The result of one poll: `true` or `Some` ends the wait.
pub trait PollResult {
    type Value;
    fn into_option(self) -> Option<Self::Value>;
}

impl PollResult for bool {
    type Value = ();
    fn into_option(self) -> Option<()> {
        self.then_some(())
    }
}

impl<T> PollResult for Option<T> {
    type Value = T;
    fn into_option(self) -> Option<T> {
        self
    }
}

#[track_caller]
pub fn wait_until<P: PollResult>(description: &str, mut poll: impl FnMut() -> P) -> P::Value {
    let deadline = Instant::now() + WAIT_TIMEOUT;
    let mut interval = Duration::from_millis(5);
    loop {
        if let Some(value) = poll().into_option() {
            return value;
        }
        assert!(Instant::now() < deadline, "timed out after {WAIT_TIMEOUT:?} waiting for {description}");
        sleep(interval);
        interval = (interval * 2).min(Duration::from_millis(100));
    }
}
