//! Values that change while the server runs.

use std::sync::Arc;

use tokio::sync::watch;

/// The latest published value, or `None` before the first.
pub type WatchedValue<T> = watch::Receiver<Option<Arc<T>>>;
pub type ValuePublisher<T> = watch::Sender<Option<Arc<T>>>;

/// Waits until `value` is `Some`. Never returns if the publisher is dropped before that.
pub async fn wait_for_first_value<T>(value: &WatchedValue<T>) {
    if value.clone().wait_for(Option::is_some).await.is_err() {
        std::future::pending().await
    }
}
