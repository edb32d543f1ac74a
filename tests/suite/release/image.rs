//! The image, run by runc with the chart's arguments and security context.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::chart::apply_chart;
use crate::support::*;

/// An OCI runtime bundle. Dropping it deletes its container.
struct Bundle {
    directory: TempDir,
    root_filesystem: PathBuf,
    image_config: Value,
    container_id: String,
}

impl Bundle {
    fn unpack_image(archive: &str) -> Bundle {
        let directory = tempfile::tempdir().unwrap();
        let run_buildah = |args: &[&str]| {
            let mut buildah = Command::new("buildah");
            buildah.arg("--storage-driver=vfs").arg("--root").arg(directory.path().join("storage"));
            buildah.arg("--runroot").arg(directory.path().join("run")).args(args);
            run_command(&mut buildah, "").assert_success().stdout.trim().to_owned()
        };
        run_buildah(&["from", "--name=server", &format!("oci-archive:{archive}")]);
        let root_filesystem = run_buildah(&["mount", "server"]).into();
        let inspection: Value = run_buildah(&["inspect", "server"]).parse().unwrap();
        let container_id = format!("kueue-usher-test-{}", std::process::id());
        Bundle { directory, root_filesystem, image_config: inspection["OCIv1"]["config"].clone(), container_id }
    }

    fn get_path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    fn build_runc_command(&self, subcommand: &[&str]) -> Command {
        let mut runc = Command::new("runc");
        runc.current_dir(&self.directory).arg("--root").arg(self.get_path("runc"));
        runc.args(subcommand).arg(&self.container_id).stdin(Stdio::null());
        runc
    }

    /// Writes the files that the kubelet mounts, and returns their mounts.
    fn write_pod_files(&self, cluster: &Cluster, service_account: &str) -> Vec<Value> {
        const ACCOUNT_DIRECTORY: &str = "/var/run/secrets/kubernetes.io/serviceaccount";
        let kubeconfig: Value = fs::read_to_string(&cluster.kubeconfig).unwrap().parse().unwrap();
        let ca_path = kubeconfig["clusters"][0]["cluster"]["certificate-authority"].as_str().unwrap();
        let files = [
            (format!("{ACCOUNT_DIRECTORY}/token"), cluster.create_token("kueue-system", service_account)),
            (format!("{ACCOUNT_DIRECTORY}/ca.crt"), fs::read_to_string(ca_path).unwrap()),
            (format!("{ACCOUNT_DIRECTORY}/namespace"), "kueue-system".to_owned()),
            ("/etc/hosts".to_owned(), "127.0.0.1 localhost\n".to_owned()),
        ];
        let mut mounts = Vec::new();
        for (destination, content) in files {
            let source = self.directory.path().join(Path::new(&destination).file_name().unwrap());
            fs::write(&source, content).unwrap();
            mounts.push(json!({"destination": destination, "source": source, "options": ["bind", "ro"]}));
        }
        mounts
    }

    /// Starts the container of `pod_spec` in the host's network namespace, without capabilities.
    fn start_container(&self, cluster: &Cluster, pod_spec: &Value) -> Process {
        let container = &pod_spec["containers"][0];
        let args = [&self.image_config["Entrypoint"], &container["args"]].map(|args| args.as_array().unwrap().clone());
        let (uid, gid) = self.image_config["User"].as_str().unwrap().split_once(':').unwrap();
        let api_server_port = cluster.url().rsplit_once(':').unwrap().1;
        let mut mounts = self.write_pod_files(cluster, pod_spec["serviceAccountName"].as_str().unwrap());
        mounts.push(json!({"destination": "/proc", "type": "proc", "source": "proc"}));
        mounts.push(json!({"destination": "/dev", "type": "tmpfs", "source": "tmpfs", "options": ["mode=755"]}));
        let config = json!({
            "ociVersion": "1.0.2",
            "root": {"path": self.root_filesystem, "readonly": container["securityContext"]["readOnlyRootFilesystem"]},
            "process": {
                "args": args.concat(),
                "cwd": "/",
                // A host name, so that the static binary's resolver runs without any shared library.
                "env": ["KUBERNETES_SERVICE_HOST=localhost", format!("KUBERNETES_SERVICE_PORT={api_server_port}")],
                "user": {"uid": uid.parse::<u32>().unwrap(), "gid": gid.parse::<u32>().unwrap()},
                "capabilities": {},
                "noNewPrivileges": container["securityContext"]["allowPrivilegeEscalation"] == false,
            },
            "mounts": mounts,
            "linux": {"namespaces": [{"type": "pid"}, {"type": "mount"}, {"type": "ipc"}]},
        });
        fs::write(self.get_path("config.json"), config.to_string()).unwrap();
        Process::spawn(&mut self.build_runc_command(&["run"]), &self.get_path("server.log"))
    }

    fn read_proc_file(&self, name: &str) -> String {
        let state = run_command(&mut self.build_runc_command(&["state"]), "").assert_success().stdout;
        fs::read_to_string(format!("/proc/{}/{name}", state.parse::<Value>().unwrap()["pid"])).unwrap()
    }
}

impl Drop for Bundle {
    fn drop(&mut self) {
        // Killing `runc run` leaves the container running.
        let _ = self.build_runc_command(&["delete", "--force"]).output();
    }
}

#[test]
#[ignore = "needs root, buildah, runc and the image; run `make test-image`"]
fn unprivileged_container_mutates_and_validates_jobs() {
    let archive = env::var("KUEUE_USHER_IMAGE_ARCHIVE").expect("`make test-image` sets KUEUE_USHER_IMAGE_ARCHIVE");
    let installation = Installation::start();
    let cluster = &installation.cluster;
    let [reviews_port, admin_port] = [(); 2].map(|()| Port::reserve());
    let values = json!({
        "hostNetwork": true,
        "ports": {"reviews": reviews_port.address().port(), "admin": admin_port.address().port()},
        // No kube-proxy implements the Service.
        "extraArgs": [format!("--register-url=https://{reviews_port}")],
    });
    let pod_spec = &apply_chart(cluster, &values)["spec"]["template"]["spec"];
    let bundle = Bundle::unpack_image(&archive);
    let mut process = bundle.start_container(cluster, pod_spec);

    let client = reqwest::blocking::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
    for probe in ["livenessProbe", "readinessProbe"] {
        let url =
            format!("http://{admin_port}{}", pod_spec["containers"][0][probe]["httpGet"]["path"].as_str().unwrap());
        wait_until(probe, || {
            process.assert_running();
            client.get(&url).send().is_ok_and(|response| response.status() == 200)
        });
    }
    let status = bundle.read_proc_file("status");
    for expected_line in ["Uid:\t65532\t", "CapEff:\t0000000000000000", "NoNewPrivs:\t1"] {
        assert!(status.contains(expected_line), "{status}");
    }
    let mounts = bundle.read_proc_file("mountinfo");
    assert!(mounts.lines().any(|line| line.contains(" / ro,")), "{mounts}");

    installation.wait_until_registered();
    let job = build_job("probe", "train").with_queue("main").with_suspend(false);
    cluster.api.create(&job).assert_success();
    assert!(is_suspended(&cluster.api.get(&job).assert_success()));
    cluster.api.create(&build_job("probe", "invalid").with_queue("Not_A_Queue")).assert_denied_by("invalid-queue-name");

    // The server is PID 1, which ignores SIGTERM unless it has a handler. runc forwards the signal.
    process.send_signal("TERM");
    assert!(process.wait().success());
}
