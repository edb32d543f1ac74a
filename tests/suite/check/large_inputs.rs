//! Inputs on which a quadratic algorithm would not finish. `make bench` times them.

use serde_json::json;

use super::project::*;
use crate::support::*;

#[test]
fn objects_of_one_name_are_each_compared_with_their_own_previous_version() {
    let project = Project::new();
    for index in 0..2_000 {
        let queue = format!("queue-{index}");
        project.write(&format!("old/{index}/job.yaml"), format_job(&queue));
        project.write(&format!("new/{index}/job.yaml"), format_job(if index == 1_234 { "other" } else { &queue }));
    }
    let report = project.get_report("new --old old");
    assert_eq!(get_rule_names(&report), ["queue-change"]);
    assert_eq!(get_findings(&report)[0]["file"], "new/1234/job.yaml");
}

#[test]
fn each_misspelt_queue_among_many_is_reported() {
    let queues: Vec<_> = (0..10_000).map(|index| build_local_queue("default", &format!("queue-{index}"))).collect();
    let build_misspelt_job = |index| build_job("default", &format!("job-{index}")).with_queue(&format!("qeue-{index}"));
    let jobs: Vec<_> = (0..300).map(build_misspelt_job).collect();
    let format_list = |items| json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string();
    let project = Project::with_job_file(format_list(jobs));
    let report = project.write("state.json", format_list(queues)).get_report("job.yaml --state state.json");
    assert_eq!(get_rule_names(&report), ["queue-not-found"; 300]);
}
