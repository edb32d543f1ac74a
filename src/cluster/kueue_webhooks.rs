//! The state of Kueue's own webhooks.

mod ownership;
mod webhooks;

pub use ownership::WebhookOwnership;
pub use webhooks::{KueueWebhooks, read_webhook_scopes};
