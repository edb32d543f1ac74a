//! Standard output, standard error and the exit status.

use std::io::{self, Write};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::text::escape_line;

/// The exit status of a command.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Success = 0,
    Findings = 1,
    Error = 2,
}

/// Whether standard output supports color. Respects `NO_COLOR` and `CLICOLOR_FORCE`.
pub fn is_color_enabled() -> bool {
    anstream::AutoStream::choice(&io::stdout()) != anstream::ColorChoice::Never
}

/// Writes to standard output. A broken pipe, as with `| head`, is not an error.
pub fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let mut out = io::BufWriter::with_capacity(64 << 10, io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}

/// Writes one escaped line to standard error.
pub fn print_diagnostic(text: &str) {
    let _ = writeln!(io::stderr(), "{}", escape_line(text, 4000));
}

/// Shows a counter on standard error, if that is a terminal. Dropping the counter clears it.
pub fn start_progress_counter(label: &'static str) -> ProgressBar {
    let style = ProgressStyle::with_template("{spinner} {human_pos} {msg}")
        .unwrap_or_else(|_| ProgressStyle::default_spinner());
    let progress =
        ProgressBar::new_spinner().with_style(style).with_message(label).with_finish(ProgressFinish::AndClear);
    progress.enable_steady_tick(Duration::from_millis(200));
    progress
}

/// Like [`start_progress_counter`], for work whose total becomes known.
pub fn start_progress_bar(label: &'static str) -> ProgressBar {
    let style = ProgressStyle::with_template("{bar:30} {human_pos}/{human_len} {msg}")
        .unwrap_or_else(|_| ProgressStyle::default_bar());
    start_progress_counter(label).with_style(style)
}
