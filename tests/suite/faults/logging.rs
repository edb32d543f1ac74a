use std::fs::File;
use std::io::Write;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::Stdio;

use super::assert_queued;
use crate::support::*;

fn start_server(stderr: impl Into<Stdio>) -> Server {
    Server::configure_with_state(&build_team_objects("ml", &["default"]))
        .with_flag("--shutdown-delay", "0")
        .start_with_stderr(stderr.into())
}

fn assert_responds_and_exits(mut server: Server) {
    // This error is logged by the thread that handles reviews.
    assert_eq!(server.post("/mutate", "{").status(), 400);
    assert_queued(&server, &build_job("ml", "a"));
    assert_eq!(server.get_admin_endpoint("/healthz").status(), 200);
    server.send_signal("TERM");
    assert!(server.wait_for_exit().success());
}

#[test]
fn closed_pipe_or_full_disk_only_drops_log_lines() {
    let (_, closed_pipe) = std::io::pipe().unwrap();
    let full_disk = File::options().write(true).open("/dev/full").unwrap();
    for stderr in [Stdio::from(closed_pipe), Stdio::from(full_disk)] {
        let server = start_server(stderr);
        wait_until("dropped lines to be counted", || server.get_metric("log_lines_dropped_total") > 0.0);
        assert_responds_and_exits(server);
    }
}

#[test]
fn blocked_log_reader_blocks_neither_reviews_nor_exit() {
    let (_reader, mut stderr) = UnixStream::pair().unwrap();
    stderr.set_nonblocking(true).unwrap();
    while stderr.write(b"\n").is_ok() {}
    stderr.set_nonblocking(false).unwrap();
    assert_responds_and_exits(start_server(OwnedFd::from(stderr)));
}

#[test]
fn log_is_flushed_before_exit() {
    let mut server = Server::configure_with_state(&build_team_objects("ml", &[])).start();
    server.send_signal("INT");
    assert!(server.wait_for_exit().success());
    assert!(server.read_log().contains("shutting down"), "{}", server.read_log());
}
