//! A temporary directory of manifests in which the command runs.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use serde_json::Value;
use tempfile::TempDir;

use crate::support::{CommandOutput, build_tool_command, build_usher_command, run_command};

pub const NO_FINDINGS: [&str; 0] = [];

/// A Job of 13 lines. Its queue is at 6:32, and its cpu at 13:37.
pub fn format_job(queue: &str) -> String {
    format!(
        "apiVersion: batch/v1
kind: Job
metadata:
  name: train
  labels:
    kueue.x-k8s.io/queue-name: {queue}
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
      - image: train:1
        resources: {{requests: {{cpu: 1}}}}
"
    )
}

/// Objects as YAML documents of one line each.
pub fn format_documents(objects: &[Value]) -> String {
    objects.iter().map(|object| format!("---\n{object}\n")).collect()
}

pub struct Project(TempDir);

impl Project {
    pub fn new() -> Project {
        Project(tempfile::tempdir().unwrap())
    }

    /// A project whose only file is `job.yaml`.
    pub fn with_job_file(content: impl AsRef<[u8]>) -> Project {
        let project = Project::new();
        project.write("job.yaml", content);
        project
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Project {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
        self
    }

    /// Builds a command from the space-separated `args`.
    pub fn build_command(&self, args: &str) -> Command {
        let mut command = self.isolate_command(build_usher_command());
        command.env("PATH", build_search_path()).args(args.split_whitespace());
        command
    }

    pub fn run(&self, args: &str) -> CommandOutput {
        run_command(&mut self.build_command(args), "")
    }

    /// Runs `check`, asserts that it exits with 0 or 1, and returns the JSON report.
    #[track_caller]
    pub fn get_report(&self, args: &str) -> Value {
        let run = self.run(&format!("check --output json {args}"));
        assert!(matches!(run.code, Some(0 | 1)), "{run:?}");
        run.stdout.parse().unwrap()
    }

    /// Runs `check` and returns each finding as `file:line:column rule`.
    #[track_caller]
    pub fn locate_findings(&self, args: &str) -> Vec<String> {
        format_locations(&self.get_report(args))
    }

    /// Runs the command, asserts that it exits with 2, and returns its stderr.
    #[track_caller]
    pub fn run_expecting_error(&self, args: &str) -> String {
        let run = self.run(args);
        assert_eq!(run.code, Some(2), "{run:?}");
        run.stderr
    }

    #[track_caller]
    pub fn run_git(&self, args: &str) -> &Project {
        let mut git = self.isolate_command(Command::new("git"));
        git.args(["-c", "user.name=Test", "-c", "user.email=test@example.com"]).args(args.split_whitespace());
        run_command(&mut git, "").assert_success();
        self
    }

    pub fn commit(&self) -> &Project {
        self.run_git("init").run_git("add --all").run_git("commit --message=change")
    }

    /// Isolates `command` from the developer's Git settings and from the repository of a Git hook that runs the tests.
    fn isolate_command(&self, mut command: Command) -> Command {
        command.current_dir(&self.0).env("HOME", self.0.path()).env("GIT_CONFIG_NOSYSTEM", "1");
        for name in ["XDG_CONFIG_HOME", "GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "CLICOLOR_FORCE", "NO_COLOR"] {
            command.env_remove(name);
        }
        command
    }
}

/// `PATH`, with the directories of the tools that render.
fn build_search_path() -> std::ffi::OsString {
    let get_directory = |name| Path::new(build_tool_command(name).get_program()).parent().unwrap().to_owned();
    let inherited = env::var_os("PATH").unwrap();
    env::join_paths(env::split_paths(&inherited).chain(["kubectl", "helm"].map(get_directory))).unwrap()
}

/// The names of the inputs that were not rendered.
pub fn list_unrendered(report: &Value) -> Vec<&str> {
    report["unrendered"].as_array().unwrap().iter().map(|input| get_string(input, "file")).collect()
}

pub fn get_findings(report: &Value) -> &[Value] {
    report["findings"].as_array().unwrap()
}

pub fn get_string<'a>(finding: &'a Value, key: &str) -> &'a str {
    finding[key].as_str().unwrap()
}

pub fn get_rule_names(report: &Value) -> Vec<&str> {
    get_findings(report).iter().map(|finding| get_string(finding, "rule")).collect()
}

pub fn format_locations(report: &Value) -> Vec<String> {
    let format_location = |finding: &Value| {
        format!(
            "{}:{}:{} {}",
            get_string(finding, "file"),
            finding["line"],
            finding["column"],
            get_string(finding, "rule")
        )
    };
    get_findings(report).iter().map(format_location).collect()
}
