//! A bounded, lossy queue between the code that logs and a thread that writes the lines.
//!
//! tracing-appender is not used: it does not count failed writes, and at exit it prints to stdout, which can block.

use std::io::{self, Write};
use std::sync::mpsc::{Receiver, Sender, SyncSender, channel, sync_channel};
use std::thread;
use std::time::Duration;

use prometheus_client::metrics::counter::Counter;

const MAX_QUEUED_LINES: usize = 1024;
const FLUSH_TIMEOUT: Duration = Duration::from_secs(1);

enum Message {
    Line(Vec<u8>),
    /// Acknowledged once every earlier line is written.
    Flush(Sender<()>),
}

/// Each `write` is one line. It never blocks and never fails.
#[derive(Clone)]
pub struct LogWriter {
    queue: SyncSender<Message>,
    dropped_lines: Counter,
}

/// On drop, waits up to `FLUSH_TIMEOUT` for the queued lines to be written.
pub struct FlushGuard(SyncSender<Message>);

pub fn spawn_writer(output: impl Write + Send + 'static, dropped_lines: Counter) -> (LogWriter, FlushGuard) {
    let (queue, receiver) = sync_channel(MAX_QUEUED_LINES);
    let writer = LogWriter { queue: queue.clone(), dropped_lines: dropped_lines.clone() };
    thread::spawn(move || write_lines(receiver, output, dropped_lines));
    (writer, FlushGuard(queue))
}

fn write_lines(receiver: Receiver<Message>, mut output: impl Write, dropped_lines: Counter) {
    for message in receiver {
        match message {
            Message::Line(line) => {
                if output.write_all(&line).is_err() {
                    dropped_lines.inc();
                }
            }
            Message::Flush(acknowledgement) => _ = acknowledgement.send(()),
        }
    }
}

impl Write for LogWriter {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        if self.queue.try_send(Message::Line(line.to_vec())).is_err() {
            self.dropped_lines.inc();
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for FlushGuard {
    fn drop(&mut self) {
        let (acknowledgement, receiver) = channel();
        // A full queue means that the output is blocked, so there is nothing to wait for.
        if self.0.try_send(Message::Flush(acknowledgement)).is_ok() {
            let _ = receiver.recv_timeout(FLUSH_TIMEOUT);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocked_output_drops_and_counts_lines() {
        const LINE_COUNT: usize = 10_000;
        let ((reader, output), dropped_lines) = (io::pipe().unwrap(), Counter::default());
        let (mut writer, guard) = spawn_writer(output, dropped_lines.clone());
        let line = "x".repeat(1000) + "\n";
        for _ in 0..LINE_COUNT {
            writer.write_all(line.as_bytes()).unwrap();
        }
        drop((writer, guard));
        let written_count = io::read_to_string(reader).unwrap().lines().count();
        assert!((MAX_QUEUED_LINES..LINE_COUNT).contains(&written_count), "{written_count}");
        assert_eq!(written_count + dropped_lines.get() as usize, LINE_COUNT);
    }
}
