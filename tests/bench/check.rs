//! Times `check` on small and large inputs, and conftest if it is installed.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::measure::{add_realistic_fields, time_command};
use crate::support::*;

const CONFTEST_POLICY: &str = r#"package main
deny contains "no queue" if { input.kind == "Job"; not input.metadata.labels["kueue.x-k8s.io/queue-name"] }
"#;

/// Every 50th manifest has an invalid queue name.
fn build_manifest(index: usize) -> Value {
    add_realistic_fields(build_job(&format!("team-{}", index % 5000), &format!("job-{index}")))
        .with_queue(if index.is_multiple_of(50) { "Main" } else { "main" })
}

fn format_yaml(objects: impl Iterator<Item = Value>) -> String {
    objects.map(|object| format!("---\n{}", serde_saphyr::to_string(&object).unwrap())).collect()
}

pub fn run() {
    let directory = tempfile::tempdir().unwrap();
    let write_file = |name: &str, text: &str| {
        let path = directory.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    };
    let time_check = |title: &str, args: &[&str]| {
        time_command(title, 5, build_usher_command().current_dir(&directory).arg("check").args(args))
    };
    write_file("one.yaml", &format_yaml((1..2).map(build_manifest)));
    time_check("1 manifest", &["one.yaml"]);
    for count in [3_000, 30_000] {
        let texts: Vec<_> = (0..count).map(|index| format_yaml([build_manifest(index)].into_iter())).collect();
        texts
            .iter()
            .enumerate()
            .for_each(|(index, text)| write_file(&format!("{count}/{}/{index}.yaml", index / 100), text));
        write_file(&format!("{count}.yaml"), &texts.concat());
        let list =
            json!({"apiVersion": "v1", "kind": "List", "items": (0..count).map(build_manifest).collect::<Value>()});
        write_file(&format!("{count}.json"), &list.to_string());
        write_file(&format!("{count}-list.yaml"), &format_yaml([list].into_iter()));
        time_check(&format!("{count} files"), &[&count.to_string()]);
        time_check(&format!("{count} documents in one file"), &[&format!("{count}.yaml")]);
        time_check(&format!("{count} items in one YAML List"), &[&format!("{count}-list.yaml")]);
        time_check(&format!("{count} items in one JSON List"), &[&format!("{count}.json")]);
    }
    write_file("state.yaml", &format_yaml(crate::large_cluster::build_cluster_objects()));
    time_check("1 manifest, with the large cluster as --state", &["one.yaml", "--state", "state.yaml"]);
    time_check("3000 files, with the large cluster as --state", &["3000", "--state", "state.yaml"]);
    write_file("policy/one.rego", CONFTEST_POLICY);
    time_conftest(directory.path());

    let misspelt_key = |index| build_manifest(index).with_label("kueue.x-k8s.io/priorityclass", "low");
    for count in [10, 3_000] {
        write_file(&format!("misspelt-{count}.yaml"), &format_yaml((1..=count).map(misspelt_key)));
        time_check(
            &format!("--diff, {count} documents with a fix each"),
            &[&format!("misspelt-{count}.yaml"), "--diff"],
        );
    }
    write_file("overlays/base/jobs.yaml", &format_yaml((0..30).map(build_manifest)));
    write_file("overlays/base/kustomization.yaml", "resources: [jobs.yaml]");
    for index in 0..100 {
        write_file(
            &format!("overlays/{index}/kustomization.yaml"),
            &format!("resources: [../base]\nnamePrefix: o{index}-"),
        );
    }
    let kubectl = build_tool_command("kubectl");
    let tools = Path::new(kubectl.get_program()).parent().unwrap();
    for (title, path) in [("1 overlay of 30 Jobs", "overlays/0"), ("100 overlays of 30 Jobs", "overlays")] {
        let mut command = build_usher_command();
        command.current_dir(&directory).env("PATH", tools).args(["check", path]);
        let summary = String::from_utf8(command.output().unwrap().stdout).unwrap();
        assert!(summary.contains("invalid-queue-name"), "{path} was not rendered: {summary}");
        time_command(title, 3, &mut command);
    }

    for index in 0..20_000 {
        let text = build_job("default", "same").with_queue("main").to_string();
        ["old", "new"].iter().for_each(|version| write_file(&format!("{version}/{index}/job.json"), &text));
    }
    time_check("20000 files of one object, with --old", &["new", "--old", "old"]);
    write_file("queues.yaml", &format_yaml((0..10_000).map(|index| build_local_queue("a", &format!("queue-{index}")))));
    let misspelt_queue = |index| build_job("a", &format!("job-{index}")).with_queue(&format!("qeue-{index}"));
    write_file("typos.yaml", &format_yaml((0..3_000).map(misspelt_queue)));
    time_check("3000 misspelt queues, against 10000", &["typos.yaml", "--state", "queues.yaml"]);
}

fn time_conftest(directory: &Path) {
    if Command::new("conftest").arg("--version").output().is_err() {
        return println!("conftest is not on PATH, so it was not timed.");
    }
    time_command(
        "conftest with one rule, 3000 files",
        5,
        Command::new("conftest").current_dir(directory).args(["test", "3000"]),
    );
}
