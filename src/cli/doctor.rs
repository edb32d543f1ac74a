use super::kubeconfig::KubeconfigArgs;
use super::remote::ClusterConnection;
use super::settings::KueueArgs;
use super::{Exit, print};
use crate::cluster::kueue;
use crate::install::doctor::{CheckStatus, Diagnosis, Doctor};
use crate::server::PROBE_JOB_NAME;
use crate::text::escape_line;

#[derive(clap::Args)]
pub struct Args {
    /// The namespace of the dry-run Job, if Kueue manages it [default: any managed namespace]
    #[arg(short, long, value_name = "NS")]
    namespace: Option<String>,
    #[command(flatten)]
    kubeconfig: KubeconfigArgs,
    #[command(flatten)]
    kueue: KueueArgs,
}

pub fn run(args: &Args) -> anyhow::Result<Exit> {
    let remote = ClusterConnection::open(&args.kubeconfig)?;
    let (client, namespace) = (&remote.client, &*args.kueue.kueue_namespace);
    let installation = remote.block_on(kueue::find(client, namespace));
    let config = args.kueue.read_config_or(|| Ok(installation.as_ref().ok().map(|found| found.config.clone())))?;
    let doctor = Doctor {
        client,
        catalog: &remote.catalog,
        namespace,
        config: &config,
        installation: &installation,
        has_config_file: args.kueue.config.is_some(),
        probe_namespace: args.namespace.as_deref(),
        probe_job_name: PROBE_JOB_NAME,
    };
    let results = remote.block_on(doctor.run_checks());
    print(|out| {
        results.iter().try_for_each(|(name, Diagnosis { status, finding, remedy })| {
            let label = match status {
                CheckStatus::Ok => "ok",
                CheckStatus::Note => "note",
                CheckStatus::Fail => "FAIL",
            };
            writeln!(out, "{label:6}{name:14}{}", escape_line(finding, 1000))?;
            if remedy.is_empty() { Ok(()) } else { writeln!(out, "{:20}{}", "", escape_line(remedy, 1000)) }
        })
    })?;
    Ok(if results.iter().any(|(_, result)| result.status == CheckStatus::Fail) {
        Exit::Findings
    } else {
        Exit::Success
    })
}
