//! End-to-end tests of the binary. They are one crate, so that it links once and can limit the number of clusters.

mod apps;
mod architecture;
mod audit;
mod check;
mod demo;
mod engine;
mod faults;
mod generated;
mod golden;
mod inspect;
mod install;
mod kubectl;
mod limits;
mod live_cluster;
mod parent_workload;
mod patches;
mod priority_class;
mod protocol;
mod quota;
mod race_conditions;
mod release;
mod startup;
mod support;
mod verdicts;
mod warnings;
mod why;
