//! The command line: one file per command.

mod audit;
mod certs;
mod check;
mod check_fix;
mod check_inputs;
mod check_sets;
mod command;
mod doctor;
mod documents;
mod explain;
mod impersonation;
mod kubeconfig;
mod listing;
mod pods;
mod queues;
mod registration;
mod remote;
mod schema;
mod serve;
mod settings;
mod settings_watcher;
mod snapshot;
mod terminal;
mod webhooks;
mod why;

pub use command::run;
use terminal::{Exit, is_color_enabled, print, print_diagnostic};
