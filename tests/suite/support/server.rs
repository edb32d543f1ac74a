//! `kueue-usher serve` as a child process.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::net::{SocketAddr, TcpStream};
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};

use reqwest::blocking::{Client, Response};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::certs::Certs;
use super::port::Port;
use super::process::Process;
use super::{
    ADMIN, Cluster, CommandOutput, Proxy, Verdict, build_create_review, build_update_review, build_usher_command,
    run_command, wait_until,
};

/// Kueue's Configuration with the Job, JobSet, Pod, Deployment and StatefulSet integrations enabled.
pub const DEFAULT_KUEUE_CONFIG: &str = include_str!("../../golden/default/config.yaml");

/// The flags and files of a server. Setting a flag again replaces its value.
pub struct ServerBuilder {
    flags: Vec<(String, Option<OsString>)>,
    ports: [Port; 2],
    certs: Certs,
    directory: TempDir,
}

impl ServerBuilder {
    pub fn with_flag(mut self, flag: &str, value: impl AsRef<OsStr>) -> ServerBuilder {
        self = self.without_flag(flag);
        self.flags.push((flag.to_owned(), Some(value.as_ref().to_owned())));
        self
    }

    /// Adds a flag that takes no value.
    pub fn with_switch(mut self, flag: &str) -> ServerBuilder {
        self.flags.push((flag.to_owned(), None));
        self
    }

    pub fn without_flag(mut self, flag: &str) -> ServerBuilder {
        self.flags.retain(|(name, _)| name != flag);
        self
    }

    /// Passes `text` in a file named after the flag: `policy.yaml` for `--policy`.
    pub fn with_file(self, flag: &str, text: &str) -> ServerBuilder {
        let file = self.directory.path().join(format!("{}.yaml", flag.trim_start_matches('-')));
        fs::write(&file, text).unwrap();
        self.with_flag(flag, file)
    }

    pub fn address(&self) -> SocketAddr {
        self.ports[0].address()
    }

    /// Starts the server and waits until it is ready.
    pub fn start(self) -> Server {
        let mut server = self.spawn();
        server.wait_until_ready();
        server
    }

    /// Starts the server and waits until it listens.
    pub fn spawn(self) -> Server {
        let mut command = self.build_command();
        let ServerBuilder { ports, certs, directory, .. } = self;
        let process = spawn_and_wait_for_listener(&mut command, directory.path());
        Server { process, client: certs.build_client().http1_only().build().unwrap(), command, ports, certs, directory }
    }

    /// Starts the server and waits until it is ready. [`Server::read_log`] returns an empty string.
    pub fn start_with_stderr(self, stderr: Stdio) -> Server {
        let mut command = self.build_command();
        let ServerBuilder { ports, certs, directory, .. } = self;
        let mut process = Process::spawn_with_stderr(&mut command, &directory.path().join("server.log"), stderr);
        wait_until("the server to listen", || {
            process.assert_running();
            TcpStream::connect(ports[1].address()).is_ok()
        });
        let client = certs.build_client().http1_only().build().unwrap();
        let mut server = Server { process, client, command, ports, certs, directory };
        server.wait_until_ready();
        server
    }

    /// Runs a server whose startup is expected to fail.
    pub fn run_until_exit(self) -> CommandOutput {
        run_command(&mut self.build_command(), "")
    }

    fn build_command(&self) -> Command {
        let mut command = build_usher_command();
        command.arg("serve").stdin(Stdio::null());
        for (flag, value) in &self.flags {
            command.arg(flag).args(value);
        }
        command
    }
}

pub struct Server {
    process: Process,
    client: Client,
    command: Command,
    ports: [Port; 2],
    pub certs: Certs,
    pub directory: TempDir,
}

impl Server {
    /// Configures free ports, certificates and [`DEFAULT_KUEUE_CONFIG`], but no source of cluster objects.
    pub fn configure() -> ServerBuilder {
        let directory = tempfile::tempdir().unwrap();
        let certs = Certs::create(&directory.path().join("certs"));
        let ports = [Port::reserve(), Port::reserve()];
        let ([review_address, admin_address], cert, key) =
            (ports.each_ref().map(Port::to_string), certs.cert.clone(), certs.key.clone());
        ServerBuilder { flags: Vec::new(), ports, certs, directory }
            .with_flag("--listen", review_address)
            .with_flag("--admin-listen", admin_address)
            .with_flag("--tls-cert", cert)
            .with_flag("--tls-key", key)
            .with_file("--config", DEFAULT_KUEUE_CONFIG)
    }

    pub fn configure_with_state(objects: &[Value]) -> ServerBuilder {
        Server::configure()
            .with_file("--state", &json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string())
    }

    pub fn configure_with_cluster(cluster: &Cluster) -> ServerBuilder {
        Server::configure().with_flag("--kubeconfig", &cluster.kubeconfig)
    }

    pub fn configure_with_proxy(proxy: &Proxy, cluster: &Cluster) -> ServerBuilder {
        Server::configure().with_flag("--kubeconfig", cluster.write_kubeconfig(ADMIN, &proxy.url()))
    }

    pub fn url(&self, path: &str) -> String {
        format!("https://{}{path}", self.ports[0])
    }

    pub fn address(&self) -> SocketAddr {
        self.ports[0].address()
    }

    /// Stops the server, which flushes its log, and asserts that no thread has panicked.
    #[track_caller]
    pub fn stop_and_assert_no_panic(mut self) {
        self.send_signal("INT");
        assert!(self.wait_for_exit().success());
        assert!(!self.read_log().contains("panic"), "{}", self.read_log());
    }

    /// Sends a GET request to the admin port.
    pub fn get_admin_endpoint(&self, path: &str) -> Response {
        self.client.get(format!("http://{}{path}", self.ports[1])).send().unwrap()
    }

    /// Sends a POST request over HTTP/1.1, which the API server uses for a Service.
    pub fn post(&self, path: &str, body: impl Into<Vec<u8>>) -> Response {
        self.client.post(self.url(path)).header("content-type", "application/json").body(body.into()).send().unwrap()
    }

    #[track_caller]
    pub fn send_review(&self, path: &str, review: &Value) -> Verdict {
        Verdict::parse(review, self.post(path, review.to_string()))
    }

    /// Mutates and then validates a new object, as the API server would.
    #[track_caller]
    pub fn create(&self, object: &Value) -> Verdict {
        self.admit(build_create_review(object))
    }

    #[track_caller]
    pub fn update(&self, old: &Value, new: &Value) -> Verdict {
        self.admit(build_update_review(old, new))
    }

    #[track_caller]
    fn admit(&self, mut review: Value) -> Verdict {
        review["request"]["object"] = self.send_review("/mutate", &review).assert_allowed();
        self.send_review("/validate", &review)
    }

    pub fn wait_until_ready(&mut self) {
        wait_until("the server to be ready", || {
            self.process.assert_running();
            self.get_admin_endpoint("/readyz").status() == 200
        });
    }

    /// Returns the server's stderr since its last start.
    pub fn read_log(&self) -> String {
        self.process.read_log()
    }

    /// Waits for the first log entry that contains `text`, and returns it.
    #[track_caller]
    pub fn wait_for_log(&self, text: &str) -> Value {
        wait_until(&format!("{text:?} in the log"), || find_log_entry(&self.process, text))
    }

    pub fn pid(&self) -> u32 {
        self.process.pid()
    }

    pub fn send_signal(&mut self, name: &str) {
        self.process.send_signal(name);
    }

    pub fn wait_for_exit(&mut self) -> ExitStatus {
        self.process.wait()
    }

    pub fn kill(&mut self) {
        self.process.kill();
    }

    /// Restarts the server with the same flags and ports, and waits until it listens.
    pub fn restart(&mut self) {
        self.kill();
        self.process = spawn_and_wait_for_listener(&mut self.command, self.directory.path());
        self.client = self.certs.build_client().http1_only().build().unwrap();
    }
}

fn spawn_and_wait_for_listener(command: &mut Command, directory: &Path) -> Process {
    let mut process = Process::spawn(command, &directory.join("server.log"));
    wait_until("the server to listen", || {
        process.assert_running();
        find_log_entry(&process, r#""message":"listening""#)
    });
    process
}

fn find_log_entry(process: &Process, text: &str) -> Option<Value> {
    process.read_log().lines().filter(|line| line.contains(text)).find_map(|line| serde_json::from_str(line).ok())
}
