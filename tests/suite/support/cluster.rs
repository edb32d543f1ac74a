//! A temporary control plane on loopback, with a real etcd and kube-apiserver.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use parking_lot::{Condvar, Mutex};
use reqwest::Method;
use serde_json::json;
use tempfile::TempDir;

use super::certs::Certs;
use super::port::Port;
use super::process::{Process, build_tool_command};
use super::{ApiClient, CommandOutput, Crds, build_namespace, run_command, wait_until};

/// A user in `system:masters`. Each token equals its user name.
pub const ADMIN: &str = "admin";
/// A user without RBAC permissions until a test grants some.
pub const GUEST: &str = "guest";

/// Authenticates as `system:kube-controller-manager`.
pub const CONTROLLERS: &str = "controllers";

pub struct Cluster {
    /// Authenticated as [`ADMIN`].
    pub api: ApiClient,
    pub kubeconfig: PathBuf,
    // Fields are dropped in declaration order: processes, then their files, then the permit.
    controllers: Option<Process>,
    api_server: Option<Process>,
    etcd: Process,
    port: Port,
    etcd_ports: [Port; 2],
    certs: Certs,
    directory: TempDir,
    _permit: ClusterPermit,
}

impl Cluster {
    /// Starts a cluster with the CRDs of Kueue 0.19 and JobSet.
    pub fn start() -> Cluster {
        Cluster::start_with_crds(&[Crds::Kueue019, Crds::JobSet])
    }

    pub fn start_with_crds(crds: &[Crds]) -> Cluster {
        let permit = ClusterPermit::acquire();
        let directory = tempfile::tempdir().unwrap();
        let certs = Certs::create(&directory.path().join("certs"));
        let tokens = format!(
            "{ADMIN},{ADMIN},1,system:masters\n{GUEST},{GUEST},2\n{CONTROLLERS},system:kube-controller-manager,3,system:masters\n"
        );
        fs::write(directory.path().join("tokens"), tokens).unwrap();
        let [port, client, peer_port] = [(); 3].map(|()| Port::reserve());
        let mut etcd = build_tool_command("etcd");
        etcd.args(["--data-dir=etcd", "--unsafe-no-fsync", "--heartbeat-interval=20", "--election-timeout=200"]).args(
            [
                format!("--listen-client-urls=http://{client}"),
                format!("--advertise-client-urls=http://{client}"),
                format!("--listen-peer-urls=http://{peer_port}"),
                format!("--initial-advertise-peer-urls=http://{peer_port}"),
                format!("--initial-cluster=default=http://{peer_port}"),
            ],
        );
        let mut cluster = Cluster {
            api: build_api_client(&certs, &port, ADMIN),
            kubeconfig: PathBuf::new(),
            controllers: None,
            api_server: None,
            etcd: spawn_process(&directory, "etcd", &mut etcd),
            port,
            etcd_ports: [client, peer_port],
            certs,
            directory,
            _permit: permit,
        };
        cluster.kubeconfig = cluster.write_kubeconfig(ADMIN, cluster.url());
        cluster.start_api_server();
        cluster.install_crds(crds);
        cluster.api.create(&build_namespace("kueue-system")).assert_success();
        cluster
    }

    pub fn url(&self) -> &str {
        &self.api.url
    }

    /// Returns a client with a separate connection pool.
    pub fn connect_with_token(&self, token: &str) -> ApiClient {
        build_api_client(&self.certs, &self.port, token)
    }

    /// Writes a kubeconfig. `url` is [`Cluster::url`] or the URL of a proxy.
    pub fn write_kubeconfig(&self, token: &str, url: &str) -> PathBuf {
        let config = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "test",
            "clusters": [{"name": "test", "cluster": {"server": url, "certificate-authority": self.certs.ca}}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        });
        let (_, file) =
            tempfile::NamedTempFile::with_prefix_in("kubeconfig-", &self.directory).unwrap().keep().unwrap();
        fs::write(&file, config.to_string()).unwrap();
        file
    }

    pub fn run_kubectl(&self, args: &[&str], stdin: &str) -> CommandOutput {
        let mut kubectl = build_tool_command("kubectl");
        kubectl.env("KUBECONFIG", &self.kubeconfig).env("KUBECACHEDIR", self.directory.path().join("cache"));
        run_command(kubectl.env("KUBERC", "off").args(args), stdin)
    }

    /// Runs `kueue-usher` as [`ADMIN`].
    pub fn run_usher(&self, args: &[&str]) -> CommandOutput {
        run_command(super::build_usher_command().env("KUBECONFIG", &self.kubeconfig).args(args), "")
    }

    /// Grants `user` the RBAC `rules` in every namespace, replacing any previous grant.
    pub fn grant_permissions(&self, user: &str, rules: serde_json::Value) {
        let build_object =
            |kind| json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": kind, "metadata": {"name": user}});
        let (mut role, mut binding) = (build_object("ClusterRole"), build_object("ClusterRoleBinding"));
        role["rules"] = rules;
        binding["roleRef"] = json!({"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": user});
        binding["subjects"] = json!([{"kind": "User", "name": user}]);
        self.run_kubectl(&["apply", "-f", "-"], &format!("{role}{binding}")).assert_success();
    }

    pub fn stop_api_server(&mut self) {
        self.api_server = None;
    }

    /// Starts or restarts the API server with the same port and etcd data.
    pub fn start_api_server(&mut self) {
        self.stop_api_server();
        let (cert, key) = (self.certs.cert.display(), self.certs.key.display());
        let mut command = build_tool_command("kube-apiserver");
        command.args([
            &format!("--etcd-servers=http://{}", self.etcd_ports[0]),
            &format!("--secure-port={}", self.port.address().port()),
            &format!("--tls-cert-file={cert}"),
            &format!("--tls-private-key-file={key}"),
            &format!("--service-account-key-file={cert}"),
            &format!("--service-account-signing-key-file={key}"),
            "--service-account-issuer=https://localhost",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=127.1.0.0/24",
            "--token-auth-file=tokens",
            "--authorization-mode=RBAC",
            // This plugin requires a `default` service account for every Pod, and no controller creates one.
            "--disable-admission-plugins=ServiceAccount",
        ]);
        let api_server = self.api_server.insert(spawn_process(&self.directory, "kube-apiserver", &mut command));
        wait_until("kube-apiserver to be ready", || {
            self.etcd.assert_running();
            api_server.assert_running();
            self.api.try_send_request(Method::GET, "/readyz", None).is_ok_and(|response| response.is_ok())
        });
    }

    /// Runs the built-in controllers that create Jobs and Pods, and the garbage collector.
    pub fn start_controllers(&mut self) {
        let mut command = build_tool_command("kube-controller-manager");
        command.arg("--kubeconfig").arg(self.write_kubeconfig(CONTROLLERS, self.url())).args([
            "--secure-port=0",
            "--leader-elect=false",
            "--controllers=job,cronjob,deployment,replicaset,statefulset,daemonset,garbagecollector,namespace",
        ]);
        self.controllers = Some(spawn_process(&self.directory, "kube-controller-manager", &mut command));
    }
}

fn build_api_client(certs: &Certs, port: &Port, token: &str) -> ApiClient {
    ApiClient { client: certs.build_client().build().unwrap(), url: format!("https://{port}"), token: token.to_owned() }
}

fn spawn_process(directory: &TempDir, name: &str, command: &mut Command) -> Process {
    command.current_dir(directory).stdin(Stdio::null()).stdout(Stdio::null());
    Process::spawn(command, &directory.path().join(format!("{name}.log")))
}

/// A semaphore permit to run a cluster. More than two concurrent clusters overload a small machine.
struct ClusterPermit;

static AVAILABLE_PERMITS: Mutex<usize> = Mutex::new(2);
static PERMIT_RELEASED: Condvar = Condvar::new();

impl ClusterPermit {
    fn acquire() -> ClusterPermit {
        let mut available_count = AVAILABLE_PERMITS.lock();
        PERMIT_RELEASED.wait_while(&mut available_count, |available_count| *available_count == 0);
        *available_count -= 1;
        ClusterPermit
    }
}

impl Drop for ClusterPermit {
    fn drop(&mut self) {
        *AVAILABLE_PERMITS.lock() += 1;
        PERMIT_RELEASED.notify_one();
    }
}
