//! The release's files, from packaging to installation by the action and use as a kubectl plugin.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use super::{VERSION, get_source_path, prepend_to_path};
use crate::support::*;

const PLATFORMS: [&str; 4] = ["linux-amd64", "linux-arm64", "darwin-amd64", "darwin-arm64"];
const IMAGE_REPOSITORY: &str = "registry.example.com/owner/kueue-usher";

fn get_archive_name(platform: &str) -> String {
    format!("kueue-usher-{VERSION}-{platform}.tar.gz")
}

/// Only the archive for linux-arm64 contains a binary, so an installer that selects another one fails.
fn package_release(repository_url: &str, output_directory: &Path) {
    fs::create_dir_all(output_directory).unwrap();
    for platform in PLATFORMS {
        fs::write(output_directory.join(get_archive_name(platform)), platform).unwrap();
    }
    let mut package_binary = Command::new(get_source_path(".github/release/package-binary"));
    package_binary.args([env!("CARGO_BIN_EXE_kueue-usher"), "linux-arm64"]).arg(output_directory);
    run_command(&mut package_binary, "").assert_success();

    let helm = build_tool_command("helm");
    let mut package_manifests = Command::new(get_source_path(".github/release/package-manifests"));
    package_manifests.env("PATH", prepend_to_path(Path::new(helm.get_program()).parent().unwrap()));
    package_manifests.args([VERSION, repository_url, IMAGE_REPOSITORY]).arg(output_directory);
    run_command(&mut package_manifests, "").assert_success();
}

/// Runs the action's installer with `directory` as both the server's root and the runner's temporary directory.
fn install_release(directory: &Path) -> CommandOutput {
    let mut install = Command::new(get_source_path(".github/actions/check/install"));
    install.envs([("INPUT_INSTALL", "release"), ("RUNNER_OS", "Linux"), ("RUNNER_ARCH", "ARM64")]);
    install.env("GITHUB_SERVER_URL", format!("file://{}", directory.display())).env("ACTION_REPOSITORY", "owner/usher");
    run_command(install.env("RUNNER_TEMP", directory).env("GITHUB_PATH", directory.join("path")), "")
}

#[test]
fn packaged_release_is_verified_installed_and_run() {
    let temporary_directory = tempfile::tempdir().unwrap();
    let directory = temporary_directory.path();
    assert!(install_release(directory).stderr.contains("Set install to source"));

    let repository_url = format!("file://{}/owner/usher", directory.display());
    let output_directory = directory.join(format!("owner/usher/releases/download/v{VERSION}"));
    package_release(&repository_url, &output_directory);
    let read_output = |name: &str| fs::read_to_string(output_directory.join(name)).unwrap();
    assert!(read_output("install.yaml").contains(&format!("image: \"{IMAGE_REPOSITORY}:{VERSION}\"")));
    let (checksums, krew_manifest) = (read_output("SHA256SUMS"), read_output("kueue-usher.yaml"));
    for archive in PLATFORMS.map(get_archive_name) {
        let checksum = checksums.lines().find_map(|line| line.strip_suffix(&archive)).unwrap().trim();
        let expected = format!("uri: file://{}/{archive}\n    sha256: \"{checksum}\"", output_directory.display());
        assert!(krew_manifest.contains(&expected), "{krew_manifest}");
    }

    install_release(directory).assert_success();
    let added_path = fs::read_to_string(directory.join("path")).unwrap();
    let binary_directory = Path::new(added_path.trim_end());
    // krew names the symlink after the plugin, with underscores for dashes.
    symlink("kueue-usher", binary_directory.join("kubectl-kueue_usher")).unwrap();
    let args = ["check", "jobs.yaml", "--state", "state.yaml"];
    let [actual, expected] = [
        build_tool_command("kubectl").env("PATH", prepend_to_path(binary_directory)).arg("kueue-usher"),
        &mut build_usher_command(),
    ]
    .map(|command| run_command(command.current_dir(get_source_path("manifests/sample")).args(args), ""));
    assert!(actual.stdout.contains("[queue-not-found]"), "{actual:?}");
    assert_eq!((actual.code, actual.stdout), (expected.code, expected.stdout));

    fs::write(output_directory.join(get_archive_name("linux-arm64")), "corrupt").unwrap();
    let output = install_release(directory);
    assert!(output.code == Some(2) && output.stderr.contains("does not match its checksum"), "{output:?}");
}
