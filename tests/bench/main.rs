//! `make bench` and `make soak`. They print measurements and assert no thresholds; docs/performance.md has the results.

mod check;
mod constraints;
mod large_cluster;
mod measure;
mod pod_creation;
mod soak;
#[allow(dead_code, unused_imports, reason = "the benchmarks use only part of the test harness")]
#[path = "../suite/support/mod.rs"]
mod support;

fn main() {
    let benchmarks: [(&str, fn()); 5] = [
        ("check", check::run),
        ("constraints", constraints::run),
        ("pod-creation", pod_creation::run),
        ("large-cluster", large_cluster::run),
        ("soak", soak::run),
    ];
    for name in std::env::args().skip(1).filter(|arg| !arg.starts_with('-')) {
        let (_, run) = benchmarks
            .iter()
            .find(|(benchmark_name, _)| *benchmark_name == name)
            .unwrap_or_else(|| panic!("no benchmark {name}"));
        println!("\n## {name}");
        run();
    }
}
