//! Runs a renderer with a timeout.

use std::io::{self, Seek};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use wait_timeout::ChildExt;

use crate::manifest::Source;

/// Returns the standard output of `command`, or None if its program is not installed.
pub fn run_renderer(command: &mut Command, timeout: Duration) -> anyhow::Result<Option<String>> {
    let program = command.get_program().to_string_lossy().into_owned();
    // Unlike a pipe, a file needs no reader thread, and a grandchild process cannot keep it from ending.
    let (mut stdout, mut stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
    command.stdin(Stdio::null()).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
    // Rendering needs no cluster. A kubeconfig may name a credential plugin, and a kuberc file may add flags.
    command.env("KUBECONFIG", "/dev/null").env("KUBERC", "off").env_remove("KUBERNETES_SERVICE_HOST");
    let mut child = match command.spawn() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        result => result.with_context(|| format!("cannot run {program}"))?,
    };
    let Some(status) = child.wait_timeout(timeout)? else {
        child.kill()?;
        child.wait()?;
        bail!("{program} did not finish within {} s; see --render-timeout", timeout.as_secs());
    };
    stdout.rewind()?;
    stderr.rewind()?;
    ensure!(status.success(), "{program} failed: {}", summarize_errors(&Source::read(&program, stderr)?.text));
    Ok(Some(Source::read(&program, stdout)?.text))
}

/// Joins the lines of `stderr` without warnings and hints. kustomize wraps an error once for each level, so only the
/// innermost cause is kept.
fn summarize_errors(stderr: &str) -> String {
    let is_noise =
        |line: &str| ["# Warning", "WARNING", "level=WARN", "Use --debug"].iter().any(|start| line.starts_with(start));
    let lines: Vec<_> = stderr.lines().map(str::trim).filter(|line| !line.is_empty() && !is_noise(line)).collect();
    let message = lines.join(" ");
    let cause = message.rsplit("recursed accumulation of path ").next().unwrap_or_default();
    let cause = cause.rsplit("couldn't make target for path ").next().unwrap_or_default();
    let cause = cause.strip_prefix('\'').and_then(|quoted| quoted.split_once("': ")).map_or(cause, |(_, rest)| rest);
    // Some versions of kubectl log the error as a quoted string.
    let cause =
        if message.contains(" err=\"") { cause.trim_end_matches('"').replace("\\\"", "\"") } else { cause.to_owned() };
    cause.trim_start_matches("Error: ").trim_start_matches("error: ").to_owned()
}
