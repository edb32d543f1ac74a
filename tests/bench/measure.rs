//! Time, CPU and memory measurements. Those of another process are read from Linux's /proc.

use std::fs;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::support::*;

pub fn compute_median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

pub fn measure_milliseconds(action: impl FnOnce()) -> f64 {
    let started = Instant::now();
    action();
    started.elapsed().as_secs_f64() * 1e3
}

/// Prints and returns the median wall time of `command` in milliseconds. The command must exit with 0 or 1.
pub fn time_command(title: &str, run_count: usize, command: &mut Command) -> f64 {
    command.stdout(Stdio::null()).stderr(Stdio::null());
    let mut run_once = || assert!(matches!(command.status().unwrap().code(), Some(0 | 1)), "{command:?} failed");
    let time = compute_median((0..run_count).map(|_| measure_milliseconds(&mut run_once)).collect());
    println!("{title:58}{time:9.1} ms");
    time
}

/// Samples the peak resident memory of `command` until it exits.
pub fn measure_peak_memory_mib(command: &mut Command) -> f64 {
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let mut peak = 0.0;
    while child.try_wait().unwrap().is_none() {
        peak = find_memory_mib(child.id(), "VmHWM").unwrap_or(peak);
        std::thread::sleep(Duration::from_millis(2));
    }
    peak
}

pub fn read_cpu_time(pid: u32) -> Duration {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).unwrap().flatten();
    let nanos = threads.filter_map(|task| {
        fs::read_to_string(task.path().join("schedstat")).ok()?.split(' ').next()?.parse::<u64>().ok()
    });
    Duration::from_nanos(nanos.sum())
}

/// `field` is `VmRSS` for the current value or `VmHWM` for the peak.
pub fn read_memory_mib(pid: u32, field: &str) -> f64 {
    find_memory_mib(pid, field).unwrap()
}

/// None once the process has exited.
fn find_memory_mib(pid: u32, field: &str) -> Option<f64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    Some(status.split(field).nth(1)?.split_whitespace().nth(1)?.parse::<f64>().ok()? / 1024.0)
}

/// Returns the server's CPU microseconds per review over 8 connections: the median of five samples of one second.
pub fn measure_cpu_per_review(server: &Server, path: &str, object: &Value) -> f64 {
    let body = build_create_review(object).to_string();
    let take_sample = |_| {
        let (initial_cpu_time, started, count) = (read_cpu_time(server.pid()), Instant::now(), AtomicUsize::new(0));
        let run_client = || {
            let mut connection = RawConnection::connect(server);
            while started.elapsed() < Duration::from_secs(1) {
                assert!(connection.send_post(path, &body).starts_with("HTTP/1.1 200"));
                count.fetch_add(1, Relaxed);
            }
        };
        thread::scope(|scope| (0..8).for_each(|_| _ = scope.spawn(run_client)));
        (read_cpu_time(server.pid()) - initial_cpu_time).as_secs_f64() * 1e6 / count.into_inner() as f64
    };
    compute_median((0..5).map(take_sample).collect())
}

pub fn create_concurrently(cluster: &Cluster, count: usize, object: impl Fn(usize) -> Value + Sync) {
    let next_index = AtomicUsize::new(0);
    let action = || {
        std::iter::repeat_with(|| next_index.fetch_add(1, Relaxed))
            .take_while(|index| *index < count)
            .for_each(|index| _ = cluster.api.create(&object(index)).assert_success())
    };
    thread::scope(|scope| (0..16).for_each(|_| _ = scope.spawn(action)));
}

/// Adds environment variables, arguments and metadata to a Job or Pod, for a realistic size of about 2 KiB.
pub fn add_realistic_fields(mut object: Value) -> Value {
    let container = if object["kind"] == "Pod" { "/spec/containers/0" } else { "/spec/template/spec/containers/0" };
    let container = object.pointer_mut(container).unwrap();
    container["env"] = (0..20)
        .map(|index| json!({"name": format!("SETTING_{index}"), "value": format!("value of setting {index}")}))
        .collect();
    container["args"] = (0..10).map(|index| format!("--option-{index}=/data/shards/{index}")).collect();
    object.with_label("app.kubernetes.io/name", "trainer").with_annotation("example.com/owner", "research")
}
