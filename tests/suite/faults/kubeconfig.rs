use super::start_cluster_with_default_queue;
use crate::support::*;

#[test]
fn kubeconfig_list_skips_missing_file_but_rejects_malformed_file() {
    let cluster = start_cluster_with_default_queue();
    let directory = tempfile::tempdir().unwrap();
    let [missing, malformed] = ["missing", "malformed"].map(|name| directory.path().join(name));
    std::fs::write(&malformed, "clusters: 7").unwrap();
    for flags in [&[][..], &["--context", "test"]] {
        let run_with_list = |paths: &[&std::path::Path]| {
            let path_list = std::env::join_paths(paths).unwrap();
            run_command(build_usher_command().env("KUBECONFIG", path_list).arg("snapshot").args(flags), "")
        };
        let run = run_with_list(&[&missing, "".as_ref(), &cluster.kubeconfig, &missing]).assert_success();
        assert!(run.stdout.contains("LocalQueue"), "{run:?}");
        assert_eq!(run_with_list(&[&malformed, &cluster.kubeconfig]).code, Some(2));
        let run = run_with_list(&[&missing]);
        assert!(run.code == Some(2) && run.stderr.contains(missing.to_str().unwrap()), "{run:?}");
    }
}
