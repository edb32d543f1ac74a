//! The command-line flags in a Pod spec.

use k8s_openapi::api::core::v1::PodSpec;

fn list_arguments(pod: &PodSpec) -> impl Iterator<Item = &String> {
    pod.containers.iter().flat_map(|container| container.command.iter().chain(&container.args).flatten())
}

pub fn has_flag(pod: &PodSpec, flag: &str) -> bool {
    list_arguments(pod).any(|argument| argument.split('=').next() == Some(flag))
}

/// The value of `--flag=VALUE` or `--flag VALUE`.
pub fn get_flag_value<'a>(pod: &'a PodSpec, flag: &str) -> Option<&'a str> {
    let mut arguments = list_arguments(pod);
    let argument = arguments.find(|argument| argument.split('=').next() == Some(flag))?;
    match argument.split_once('=') {
        Some((_, value)) => Some(value),
        None => arguments.next().map(String::as_str),
    }
}
