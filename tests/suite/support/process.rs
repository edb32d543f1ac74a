//! Lookup, execution and cleanup of child processes.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::{env, fs, thread};

use super::wait_until;

/// Returns a command for a program that `tests/get-tools` provides, with the same search path.
pub fn build_tool_command(name: &str) -> Command {
    let assets = env::var_os("KUBEBUILDER_ASSETS").map(PathBuf::from);
    let path = env::var_os("PATH").unwrap_or_default();
    let download_directory = Path::new(env!("CARGO_MANIFEST_DIR")).join(".tools/bin");
    let directories = assets.into_iter().chain(env::split_paths(&path)).chain([download_directory]);
    match directories.map(|directory| directory.join(name)).find(|file| file.is_file()) {
        Some(file) => build_isolated_command(&std::path::absolute(file).unwrap()),
        None => panic!("{name} is not in KUBEBUILDER_ASSETS, PATH or .tools/bin. Run `make test`, which fetches it."),
    }
}

/// Returns a command for `kueue-usher`. The benchmarks set KUEUE_USHER to a release build.
pub fn build_usher_command() -> Command {
    build_isolated_command(Path::new(&env::var_os("KUEUE_USHER").unwrap_or(env!("CARGO_BIN_EXE_kueue-usher").into())))
}

/// Removes the developer's cluster and proxy settings from the environment.
fn build_isolated_command(program: &Path) -> Command {
    let mut command = Command::new(program);
    command.env("KUBECONFIG", "/dev/null");
    for name in ["KUBERNETES_SERVICE_HOST", "RUST_LOG", "HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"] {
        command.env_remove(name);
    }
    command
}

/// The exit code and output of a finished command.
#[derive(Debug)]
pub struct CommandOutput {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

pub fn run_command(command: &mut Command, stdin: &str) -> CommandOutput {
    let [mut input, stdout, stderr] = [(); 3].map(|()| tempfile::NamedTempFile::new().unwrap());
    input.write_all(stdin.as_bytes()).unwrap();
    command.stdin(input.reopen().unwrap()).stdout(stdout.reopen().unwrap());
    let code = Process::spawn(command, stderr.path()).wait().code();
    CommandOutput { code, stdout: fs::read_to_string(stdout).unwrap(), stderr: fs::read_to_string(stderr).unwrap() }
}

impl CommandOutput {
    #[track_caller]
    pub fn assert_success(self) -> CommandOutput {
        assert_eq!(self.code, Some(0), "{}{}", self.stdout, self.stderr);
        self
    }
}

/// A child process. It is killed on drop, and the tail of its log is printed if the test has panicked.
pub struct Process {
    name: String,
    child: Child,
    /// Kills the child when its stdin closes, which handles a test process that exits without unwinding.
    watchdog: Child,
    log: PathBuf,
}

impl Process {
    /// Starts `command` with its stderr in the file `log`.
    pub fn spawn(command: &mut Command, log: &Path) -> Process {
        Process::spawn_with_stderr(command, log, File::create(log).unwrap().into())
    }

    pub fn spawn_with_stderr(command: &mut Command, log: &Path, stderr: Stdio) -> Process {
        let name = Path::new(command.get_program()).file_name().unwrap().to_string_lossy().into_owned();
        let child = command.stderr(stderr).spawn();
        let child = child.unwrap_or_else(|error| panic!("cannot start {name}: {error}"));
        let mut watchdog = Command::new("sh");
        watchdog.args(["-c", "read -r line; kill -KILL $0", &child.id().to_string()]);
        let watchdog = watchdog.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        Process { name, child, watchdog, log: log.to_owned() }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn read_log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap_or_default()).into_owned()
    }

    /// Sends a signal by name, such as `TERM`.
    #[track_caller]
    pub fn send_signal(&mut self, name: &str) {
        self.assert_running();
        let kill_status = Command::new("sh").args(["-c", "kill -s $0 $1", name, &self.pid().to_string()]).status();
        assert!(kill_status.unwrap().success(), "cannot send {name} to {}", self.name);
    }

    #[track_caller]
    pub fn assert_running(&mut self) {
        if let Some(status) = self.poll_exit_status() {
            panic!("{} exited with {status}", self.name);
        }
    }

    #[track_caller]
    pub fn wait(&mut self) -> ExitStatus {
        wait_until(&format!("{} to exit", self.name), || self.poll_exit_status())
    }

    pub fn kill(&mut self) {
        for process in [&mut self.watchdog, &mut self.child] {
            let _ = process.kill();
            let _ = process.wait();
        }
    }

    fn poll_exit_status(&mut self) -> Option<ExitStatus> {
        // The watchdog must not outlive the child, whose pid may be reused.
        self.child.try_wait().unwrap().inspect(|_| self.kill())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        if thread::panicking() {
            let log = self.read_log();
            let lines: Vec<_> = log.lines().collect();
            eprintln!(
                "--- log tail of {}\n{}",
                self.name,
                lines[lines.len().saturating_sub(if self.name == "kueue-usher" { 25 } else { 4 })..].join("\n")
            );
        }
    }
}
