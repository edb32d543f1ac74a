//! The `check` command: its flags, its inputs and its exit code.

use std::path::PathBuf;

use anyhow::ensure;
use foldhash::HashSet;

use super::check_fix::{print_diff, print_rendered_note, write_fixes};
use super::check_inputs::InputArgs;
use super::check_sets::{Inputs, check_manifests};
use super::impersonation::ImpersonationArgs;
use super::kubeconfig::KubeconfigArgs;
use super::remote::ClusterConnection;
use super::settings::SettingsArgs;
use super::{Exit, is_color_enabled, print, print_diagnostic};
use crate::check::formats::{Format, Options, text};
use crate::check::old_sets::read_state;
use crate::check::project_file::Project;
use crate::check::{Manifests, Report};
use crate::engine::{LookupRequirement, Resource};
use crate::manifest::FileError;
use crate::path;
use crate::settings::Policy;
use crate::text::quote;

const MAX_FIX_ROUNDS: usize = 5;

#[derive(clap::Args)]
pub struct Args {
    /// Files, directories, or - for standard input. Without any, the file of --policy is checked
    #[arg(required_unless_present = "policy", value_name = "PATH")]
    pub(super) paths: Vec<PathBuf>,
    /// The namespace of objects that name none [default: default]
    #[arg(short, long, value_name = "NS")]
    pub(super) namespace: Option<String>,
    /// The report's format
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
    /// Fail on warnings too, and if a kustomization, chart or template is not rendered
    #[arg(long)]
    strict: bool,
    /// Also print what the server would change
    #[arg(long)]
    show_mutations: bool,
    /// Correct misspelt and misplaced keys, the deprecated queue annotation and missing quotes in plain files
    #[arg(long, conflicts_with = "write_baseline")]
    fix: bool,
    /// Print the changes of --fix as a unified diff instead of a report, and exit with 1 if there are any
    #[arg(long, conflicts_with_all = ["fix", "output", "show_mutations", "write_baseline"])]
    diff: bool,
    /// Do not report the findings in this file
    #[arg(long, value_name = "FILE")]
    pub(super) baseline: Option<PathBuf>,
    /// Record the current findings in this file, for --baseline
    #[arg(long, value_name = "FILE", conflicts_with_all = ["baseline", "since", "old"])]
    pub(super) write_baseline: Option<PathBuf>,
    /// Check each object as an update of what it was at this Git revision
    #[arg(long, value_name = "GIT_REF", conflicts_with = "old", help_heading = "Updates")]
    pub(super) since: Option<String>,
    /// Check each object as an update of the one of its name in these files or directories
    #[arg(long, value_name = "PATH", help_heading = "Updates")]
    pub(super) old: Vec<PathBuf>,
    /// Take queues, classes and namespaces from these files or directories
    #[arg(long, value_name = "PATH", help_heading = "Cluster")]
    pub(super) state: Vec<PathBuf>,
    /// Take them from the cluster, and check objects that exist there as updates
    #[arg(long, help_heading = "Cluster")]
    pub(super) cluster: bool,
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    access: KubeconfigArgs,
    #[command(flatten)]
    pub(super) settings: SettingsArgs,
    #[command(flatten)]
    pub(super) requester: ImpersonationArgs,
}

impl Args {
    /// Takes from `project` each setting that no flag sets.
    fn apply_project(&mut self, project: &mut Project) {
        if self.state.is_empty() && !self.cluster {
            self.state = std::mem::take(&mut project.state);
        }
        self.namespace = self.namespace.take().or(project.namespace.take());
        self.baseline = self.baseline.take().or(project.baseline.take()).filter(|_| self.write_baseline.is_none());
        self.settings.policy = self.settings.policy.take().or(project.policy.take());
        self.settings.kueue.config = self.settings.kueue.config.take().or(project.config.take());
    }

    pub(super) fn get_namespace(&self) -> &str {
        self.namespace.as_deref().unwrap_or("default")
    }

    pub(super) fn is_policy_only(&self) -> bool {
        self.paths.is_empty()
    }

    pub(super) fn has_state(&self) -> bool {
        self.cluster || !self.state.is_empty()
    }
}

pub fn run(mut args: Args) -> anyhow::Result<Exit> {
    let mut project = args.input.read_project()?;
    args.apply_project(&mut project);
    let args = &args;
    ensure!(args.cluster || !args.access.has_cluster_flag(), "--kubeconfig and --context are used only with --cluster");
    let is_stdin = |path: &&PathBuf| path.as_os_str() == "-";
    ensure!(
        args.paths.iter().chain(&args.state).chain(&args.old).filter(is_stdin).count() < 2,
        "standard input can be read only once"
    );
    let reads_stdin = args.paths.iter().any(|path| is_stdin(&path));
    ensure!(reads_stdin || args.input.stdin_filename.is_none(), "--stdin-filename is used only with the path -");

    let options = args.input.build_read_options(&mut project, args.get_namespace(), args.has_state())?;
    ensure!(
        !args.fix
            || args.paths.iter().all(|path| !is_stdin(&path) && (path.is_file() || path.is_dir() || !path.exists())),
        "--fix cannot write to standard input or a pipe; use --diff"
    );
    let read_manifests = || match &args.settings.policy {
        Some(path) if args.is_policy_only() => Manifests::read_whole_file(path),
        _ => Manifests::read(&args.paths, &options),
    };
    let (mut manifests, state) = rayon::join(read_manifests, || read_state(&args.state, &options.render));
    let (mut state, remote) = (state?, args.cluster.then(|| ClusterConnection::open(&args.access)).transpose()?);
    if let Some(remote) = &remote {
        let namespaces = manifests.sets.iter().flat_map(|set| {
            let default_namespace = set.get_namespace().unwrap_or(args.get_namespace());
            set.entries().into_iter().map(|entry| entry.item.identity(default_namespace).0)
        });
        state.prepend_source(remote.take_full_snapshot(&args.settings, namespaces)?.into_source())?;
    }
    let policy = if args.is_policy_only() { Policy::default() } else { args.settings.read_policy(&state)? };
    let inputs = Inputs {
        args,
        options: &options,
        policy: &policy,
        state: &state,
        remote: remote.as_ref(),
        project_directory: project.directory,
    };
    let mut failed_names = HashSet::default();
    // One fix can reveal another finding, as when a renamed key is misplaced too.
    for _ in 0..if args.fix { MAX_FIX_ROUNDS } else { 0 } {
        if !check_manifests(&inputs, &manifests, |report| Ok(write_fixes(report, &mut failed_names)))? {
            break;
        }
        manifests = read_manifests();
    }
    for path in &manifests.excluded_arguments {
        print_diagnostic(&format!("note: {} is excluded", path.display()));
    }
    let exit = check_manifests(&inputs, &manifests, |report| print_result(args, report))?;
    // The process is about to exit, so dropping these large values would only waste time.
    std::mem::forget((manifests, state));
    Ok(exit)
}

fn print_result(args: &Args, report: &mut Report) -> anyhow::Result<Exit> {
    print_diagnostics(args, report);
    let mut has_failure =
        report.count_denials() > 0 || (args.strict && report.count_warnings() + report.unrendered.len() > 0);
    if args.diff {
        has_failure |= print_diff(report)?;
    } else {
        print_report(args, report)?;
    }
    Ok(match () {
        () if !report.errors.is_empty() => Exit::Error,
        () if has_failure => Exit::Findings,
        () => Exit::Success,
    })
}

fn print_diagnostics(args: &Args, report: &Report) {
    if args.cluster && report.objects.iter().any(|object| object.entry.item.has(path!["metadata", "uid"])) {
        print_diagnostic(
            "note: an object that exists is checked as an update, so only new problems are reported; \
             `kueue-usher audit` checks the jobs in a cluster",
        );
    }
    for error in &report.errors {
        print_diagnostic(&format!("error: {error}"));
    }
    for FileError { file, cause, .. } in &report.unrendered {
        print_diagnostic(&format!("warning: {file} is not rendered: {cause}"));
    }
    let mut misses = report.objects.iter().flat_map(|object| &object.misses);
    if let Some(miss) =
        misses.find(|miss| miss.key.resource == Resource::Namespace && miss.requirement == LookupRequirement::Required)
    {
        let name = quote(&miss.key.name);
        print_diagnostic(&format!(
            "note: the settings select namespaces by label, and {name} is taken to have none; give it with --state"
        ));
    }
    if args.fix || args.diff {
        print_rendered_note(report);
    }
}

fn print_report(args: &Args, report: &mut Report) -> std::io::Result<()> {
    if args.output == Format::Sarif {
        report.compute_fixes();
    }
    let options = Options { use_color: is_color_enabled(), strict: args.strict, show_mutations: args.show_mutations };
    if args.show_mutations && !matches!(args.output, Format::Text | Format::Json) {
        let _ = text::write_mutations(report, &mut std::io::stderr());
    }
    print(|out| args.output.write(report, options, out))
}
