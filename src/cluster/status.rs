//! The `Status` in an error response of the API server.

use http::StatusCode;
use kube::core::Status;

/// Parses the body of an error response, which is a `Status` or plain text.
pub fn parse_status(code: StatusCode, body: &[u8]) -> Status {
    let wrap_text = |_| Status::failure(String::from_utf8_lossy(body).trim(), "");
    serde_json::from_slice(body).unwrap_or_else(wrap_text).with_code(code.into())
}
