//! The `snapshot` command.

use super::documents::Encoding;
use super::kubeconfig::KubeconfigArgs;
use super::remote::ClusterConnection;
use super::settings::SettingsArgs;
use super::terminal::{Exit, print};
use crate::manifest::Source;

#[derive(clap::Args)]
pub struct Args {
    /// The output format
    #[arg(short, long, value_name = "FORMAT", default_value = "yaml")]
    output: Encoding,
    /// Include the queues' status and usage, for `queues --state`
    #[arg(long)]
    usage: bool,
    #[command(flatten)]
    kubeconfig_args: KubeconfigArgs,
    #[command(flatten)]
    settings: SettingsArgs,
}

pub fn run(args: &Args) -> anyhow::Result<Exit> {
    let mut snapshot = ClusterConnection::open(&args.kubeconfig_args)?.take_full_snapshot(&args.settings, [])?;
    if let Some(path) = &args.settings.policy {
        snapshot.add_policy(&Source::open(path)?)?;
    }
    if !args.usage {
        snapshot.remove_usage();
    }
    print(|out| args.output.write_documents(&snapshot.documents, out))?;
    // An incomplete snapshot exits with 1, so that a CI job that refreshes it fails.
    Ok(if snapshot.forbidden.is_empty() { Exit::Success } else { Exit::Findings })
}
