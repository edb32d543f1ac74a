//! The `pods` command.

use k8s_openapi::api::core::v1::Pod;
use serde_json::{Value, json};

use super::kubeconfig::KubeconfigArgs;
use super::listing::{ListFormat, align_columns};
use super::remote::ClusterConnection;
use super::terminal::{Exit, print, print_diagnostic, start_progress_counter};
use crate::cluster::raw::FullObject;
use crate::inspect::ObjectName;
use crate::inspect::pods::{PodSearch, PodSearchResult, find_waiting_state};
use crate::text::{escape, escape_line, quote};

#[derive(clap::Args)]
pub struct Args {
    /// The job, of any kind and in kubectl's syntax, or workload/NAME
    #[arg(long = "for", value_name = "KIND/NAME")]
    job: ObjectName,
    /// The namespace [default: the kubeconfig context's namespace]
    #[arg(short, long, value_name = "NS")]
    namespace: Option<String>,
    /// The output format
    #[arg(short, long, value_name = "FORMAT", default_value = "table")]
    output: ListFormat,
    #[command(flatten)]
    kubeconfig_args: KubeconfigArgs,
}

pub fn run(args: &Args) -> anyhow::Result<Exit> {
    let connection = ClusterConnection::open(&args.kubeconfig_args)?;
    let (client, catalog, progress) = (&connection.client, &connection.catalog, start_progress_counter("objects read"));
    let namespace = args.namespace.as_deref().filter(|name| !name.is_empty()).unwrap_or(client.default_namespace());
    let search = PodSearch { client, catalog, namespace, on_object: &|| progress.inc(1) };
    let PodSearchResult { pods, forbidden_kinds } = connection.block_on(search.find_pods(&args.job))?;
    drop(progress);
    match args.output {
        ListFormat::Table if pods.is_empty() => {
            let (kind, name) = (escape_line(&args.job.kind, 320), escape_line(&args.job.name, 253));
            print_diagnostic(&format!(
                "No Pods belong to {kind} {}. A suspended job has none; `kueue-usher why {kind}/{name} -n {}` \
                shows what it waits for.",
                quote(&args.job.name),
                escape(namespace)
            ));
        }
        ListFormat::Table => {
            let header = ["NAME", "STATUS", "NODE", "GATES"].map(String::from).to_vec();
            let rows = [header].into_iter().chain(pods.iter().map(build_row));
            print(|out| align_columns(rows).try_for_each(|line| writeln!(out, "{line}")))?;
        }
        ListFormat::Name => print(|out| pods.iter().try_for_each(|pod| writeln!(out, "pod/{}", pod.name())))?,
        format => print(|out| format.write_items(&pods.iter().map(to_manifest).collect::<Vec<_>>(), out))?,
    }
    if !forbidden_kinds.is_empty() {
        let kinds = Vec::from_iter(forbidden_kinds).join(", ");
        print_diagnostic(&format!(
            "warning: this list may be incomplete, because you are not authorized to read these owner kinds: {kinds}"
        ));
    }
    Ok(Exit::Success)
}

/// Adds `apiVersion` and `kind` and removes `managedFields`, as kubectl does.
fn to_manifest(pod: &FullObject) -> Value {
    let mut manifest = json!({"apiVersion": "v1", "kind": "Pod"});
    for (key, mut value) in serde_json::from_str::<serde_json::Map<_, _>>(pod.json()).unwrap_or_default() {
        value.as_object_mut().map(|fields| fields.shift_remove("managedFields"));
        manifest[key] = value;
    }
    manifest
}

fn build_row(object: &FullObject) -> Vec<String> {
    let pod: Pod = serde_json::from_str(object.json()).unwrap_or_default();
    let (spec, status) = (pod.spec.unwrap_or_default(), pod.status.unwrap_or_default());
    let gates: Vec<_> = spec.scheduling_gates.into_iter().flatten().map(|gate| gate.name).collect();
    let state = if pod.metadata.deletion_timestamp.is_some() {
        "Terminating"
    } else if !gates.is_empty() {
        "SchedulingGated"
    } else {
        let waiting_reason = find_waiting_state(&status).and_then(|state| state.reason.as_deref());
        status.reason.as_deref().or(waiting_reason).or(status.phase.as_deref()).unwrap_or("Unknown")
    };
    let or_none = |text: String| if text.is_empty() { "<none>".to_owned() } else { text };
    let node_name = spec.node_name.unwrap_or_default();
    vec![object.name().to_owned(), state.to_owned(), or_none(node_name), or_none(gates.join(","))]
}
