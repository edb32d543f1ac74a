//! Parses the command line and dispatches to the subcommand.

use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use super::terminal::{Exit, print, print_diagnostic};
use super::{audit, certs, check, doctor, explain, pods, queues, schema, serve, snapshot, webhooks, why};

/// Admission webhooks for Kueue, and the same verdicts on manifests in CI
#[derive(Parser)]
#[command(
    name = "kueue-usher",
    version,
    after_help = "Exit status: 0 success, 1 a denial or a failed check, 2 an error prevented the command from running."
)]
enum Command {
    /// Run the webhook server
    Serve(serve::Args),
    /// Check manifests with the server's rules, and report findings by file, line and column
    Check(check::Args),
    /// Check the unfinished jobs in a cluster with the server's rules and policy
    Audit(audit::Args),
    /// Print the cluster's queues, classes, namespaces and Kueue Configuration, for --state
    Snapshot(snapshot::Args),
    /// Explain a rule, or list all rules
    Explain(explain::Args),
    /// Explain why a job is not running, and what it waits for
    Why(why::Args),
    /// List LocalQueues with their health and usage
    Queues(queues::Args),
    /// List the Pods of a job of any kind, by following owner references
    Pods(pods::Args),
    /// Write a CA and a serving certificate to a directory
    Certs(certs::Args),
    /// Print the webhook configurations, to apply them with GitOps
    Webhooks(webhooks::Args),
    /// Diagnose an installation, and print a fix for each failed check
    Doctor(doctor::Args),
    /// Print the JSON Schema of the policy file or of the project file
    Schema(schema::Args),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

pub fn run() -> ExitCode {
    let result = match Command::parse() {
        Command::Serve(args) => serve::run(args),
        Command::Check(args) => check::run(args),
        Command::Audit(args) => audit::run(&args),
        Command::Snapshot(args) => snapshot::run(&args),
        Command::Explain(args) => explain::run(&args),
        Command::Why(args) => why::run(&args),
        Command::Queues(args) => queues::run(&args),
        Command::Pods(args) => pods::run(&args),
        Command::Certs(args) => certs::run(&args),
        Command::Webhooks(args) => webhooks::run(&args),
        Command::Doctor(args) => doctor::run(&args),
        Command::Schema(args) => schema::run(&args),
        Command::Completions { shell } => print_completions(shell),
    };
    let exit = result.unwrap_or_else(|error| {
        print_diagnostic(&format!("error: {error:#}"));
        Exit::Error
    });
    ExitCode::from(exit as u8)
}

fn print_completions(shell: clap_complete::Shell) -> anyhow::Result<Exit> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Command::command(), "kueue-usher", &mut script);
    print(|out| out.write_all(&script))?;
    Ok(Exit::Success)
}
