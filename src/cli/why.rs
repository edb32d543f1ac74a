//! The `why` command.

use std::io::{self, IsTerminal, Write};

use anyhow::ensure;

use super::documents::Encoding;
use super::kubeconfig::KubeconfigArgs;
use super::listing::{align_columns, render_bar};
use super::remote::{ClusterConnection, warn_about_forbidden};
use super::settings::SettingsArgs;
use super::terminal::{Exit, print, start_progress_counter};
use crate::cluster::snapshot::SnapshotScope;
use crate::cluster::state::State;
use crate::inspect::ObjectName;
use crate::inspect::why::explanation::{Eviction, Explanation, JobState, QuotaAvailability, QuotaHolder};
use crate::inspect::why::{ApiReader, explain_job};
use crate::job::names::is_dns_label;
use crate::job::quantity::Quantity;
use crate::text::{escape_line, format_count, quote};

const MAX_LINE_BYTES: usize = 2_000;
const MAX_PRINTED_HOLDERS: usize = 10;

#[derive(clap::Args)]
pub struct Args {
    /// A job of any kind, one of its children or Pods, or workload/NAME, in kubectl's syntax
    #[arg(value_name = "KIND/NAME")]
    job: ObjectName,
    /// The namespace [default: the kubeconfig context's namespace]
    #[arg(short, long, value_name = "NS")]
    namespace: Option<String>,
    /// The output format
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
    #[command(flatten)]
    kubeconfig_args: KubeconfigArgs,
    #[command(flatten)]
    settings: SettingsArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Yaml,
}

pub fn run(args: &Args) -> anyhow::Result<Exit> {
    let connection = ClusterConnection::open(&args.kubeconfig_args)?;
    let (client, catalog) = (&connection.client, &connection.catalog);
    let namespace = args.namespace.as_deref().filter(|name| !name.is_empty()).unwrap_or(client.default_namespace());
    ensure!(is_dns_label(namespace), "{} is not a valid namespace name", quote(namespace));
    let (snapshot, forbidden_setup) =
        connection.read_full_snapshot(&args.settings, SnapshotScope::Namespace(namespace))?;
    let mut state = State::default();
    state.prepend_source(snapshot.into_source())?;
    let settings = args.settings.read_settings(&state)?;

    let progress = start_progress_counter("objects read");
    let reader =
        ApiReader { client, catalog, namespace, on_object: &|| progress.inc(1), forbidden: Default::default() };
    let explanation = connection.block_on(explain_job(&reader, &settings, &state, &args.job))?;
    let forbidden = [reader.forbidden.into_inner(), forbidden_setup].concat();
    drop(progress);
    print(|out| match args.output {
        Format::Text => write_text(&explanation, io::stdout().is_terminal(), out),
        Format::Json => Encoding::Json.write(&explanation, out),
        Format::Yaml => Encoding::Yaml.write(&explanation, out),
    })?;
    warn_about_forbidden(&forbidden);
    Ok(if explanation.state == JobState::Inadmissible { Exit::Findings } else { Exit::Success })
}

fn write_text(explanation: &Explanation, with_bars: bool, out: &mut dyn Write) -> io::Result<()> {
    let Explanation { summary, findings, admission_checks, last_eviction, details, .. } = explanation;
    writeln!(out, "{}", escape_line(summary, MAX_LINE_BYTES))?;
    let mut notes = details.notes.clone();
    notes.extend(findings.iter().map(|finding| match summary.ends_with(&finding.message) {
        true => ("Rule", format!("{}, at {}", finding.rule, finding.field)),
        false => ("Finding", format!("{} [{}]", finding.message, finding.rule)),
    }));
    notes.extend(format_position(explanation).map(|text| ("Position", text)));
    notes.extend(admission_checks.iter().map(|check| {
        let separator = if check.message.is_empty() { "" } else { ": " };
        ("Check", format!("{} is {}{separator}{}", check.name, check.state, check.message))
    }));
    notes.extend(last_eviction.iter().map(|eviction| ("Evicted", format_eviction(eviction))));
    if !notes.is_empty() {
        writeln!(out)?;
    }
    for (heading, text) in notes {
        writeln!(out, "{:12}{}", format!("{heading}:"), escape_line(&text, MAX_LINE_BYTES))?;
    }
    write_quotas(&details.quotas, with_bars, out)?;
    write_holders(&explanation.quota_holders, details.holder_count, out)
}

fn format_position(Explanation { position, details, .. }: &Explanation) -> Option<String> {
    let Some(position) = *position else {
        return details.pending_count.filter(|count| *count > 1).map(|count| format!("unknown, among {count} pending"));
    };
    let total = details.pending_count.map_or_default(|count| format!(" of {} pending", count.max(position)));
    let names = &details.preceding_workloads;
    let preceding = match (names.len(), position.saturating_sub(names.len() + 1)) {
        (0, _) => String::new(),
        (_, 0) => format!(", after {}", names.join(", ")),
        (_, other_count) => format!(", after {} and {other_count} more", names.join(", ")),
    };
    Some(format!("{position}{total}{preceding}"))
}

fn format_eviction(Eviction { reason, time, message, preempted_by }: &Eviction) -> String {
    let preemptor = preempted_by.as_ref().map_or_default(|name| format!(" by Workload {name}"));
    let time = time.map_or_default(|time| format!(" at {time}"));
    format!("{}{preemptor}{time}: {message}", reason.as_deref().unwrap_or("Earlier"))
}

fn write_quotas(quotas: &[QuotaAvailability], with_bars: bool, out: &mut dyn Write) -> io::Result<()> {
    let build_row = |row: &QuotaAvailability| {
        let format_amount = |amount: Quantity| amount.format_for(&row.resource).to_string();
        let get_fraction = |amount: Quantity| amount.to_f64() / row.nominal_quota.to_f64().max(f64::MIN_POSITIVE);
        let lent =
            if row.lent > Quantity::ZERO { format!(", {} lent", format_amount(row.lent)) } else { String::new() };
        let usage = format!("{} of {}{lent}", format_amount(row.reserved), format_amount(row.nominal_quota));
        let bar = render_bar((get_fraction(row.reserved), get_fraction(row.reserved.saturating_add(row.lent))));
        vec![
            row.flavor.clone(),
            row.resource.clone(),
            format_amount(row.needed),
            format_amount(row.free),
            row.borrowable.map_or("unknown".to_owned(), format_amount),
            if with_bars { format!("{bar}   {usage}") } else { usage },
        ]
    };
    write_table(&["FLAVOR", "RESOURCE", "NEEDED", "FREE", "BORROWABLE", "RESERVED"], quotas.iter().map(build_row), out)
}

fn write_holders(holders: &[QuotaHolder], holder_count: usize, out: &mut dyn Write) -> io::Result<()> {
    let build_row = |holder: &QuotaHolder| {
        let amounts =
            holder.reserved.iter().map(|item| format!("{} {} in {}", item.amount, item.resource, item.flavor));
        vec![
            format!("{}/{}", holder.namespace, holder.name),
            holder.job.clone().unwrap_or("<none>".to_owned()),
            holder.cluster_queue.clone(),
            holder.priority.to_string(),
            amounts.collect::<Vec<_>>().join(", "),
        ]
    };
    let printed = &holders[..holders.len().min(MAX_PRINTED_HOLDERS)];
    write_table(&["QUOTA HOLDER", "JOB", "CLUSTERQUEUE", "PRIORITY", "RESERVED"], printed.iter().map(build_row), out)?;
    match holder_count.max(holders.len()) - printed.len() {
        0 => Ok(()),
        other_count => writeln!(out, "Not shown: {} with a quota reservation.", format_count(other_count, "Workload")),
    }
}

/// Writes nothing if there are no `rows`.
fn write_table(
    header: &[&str],
    rows: impl ExactSizeIterator<Item = Vec<String>>,
    out: &mut dyn Write,
) -> io::Result<()> {
    if rows.len() == 0 {
        return Ok(());
    }
    writeln!(out)?;
    let header = header.iter().map(|title| (*title).to_owned()).collect();
    align_columns([header].into_iter().chain(rows)).try_for_each(|line| writeln!(out, "{line}"))
}
