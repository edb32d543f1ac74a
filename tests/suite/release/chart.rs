//! The chart's version constraints and network values.

use std::fs;

use serde_json::{Value, json};

use super::{VERSION, get_source_path};
use crate::support::*;

fn render_chart(flags: &[&str], values: &Value) -> CommandOutput {
    let mut helm = build_tool_command("helm");
    helm.args(["template", "--namespace=kueue-system", "--values=-"]).arg(get_source_path("manifests/chart"));
    run_command(helm.args(flags), &values.to_string())
}

/// Applies the chart, and returns the Deployment that the API server stored.
pub fn apply_chart(cluster: &Cluster, values: &Value) -> Value {
    cluster.run_kubectl(&["apply", "-f", "-"], &render_chart(&[], values).assert_success().stdout).assert_success();
    get_chart_object(cluster, "apps/v1", "Deployment")
}

fn get_chart_object(cluster: &Cluster, api_version: &str, kind: &str) -> Value {
    let metadata = json!({"namespace": "kueue-system", "name": "kueue-usher"});
    cluster.api.get(&json!({"apiVersion": api_version, "kind": kind, "metadata": metadata})).assert_success()
}

fn collect_field(items: &Value, key: &str) -> Value {
    items.as_array().unwrap().iter().map(|item| item[key].clone()).collect()
}

#[test]
fn chart_has_the_version_of_the_crate() {
    let chart = fs::read_to_string(get_source_path("manifests/chart/Chart.yaml")).unwrap();
    for key in ["version", "appVersion"] {
        assert!(chart.contains(&format!("\n{key}: {VERSION}\n")), "{key} in Chart.yaml must be {VERSION}");
    }
}

#[test]
fn chart_requires_kubernetes_1_30() {
    for version in ["1.30.0", "v1.30.0-eks-a737599", "v1.34.1-gke.1000"] {
        render_chart(&["--kube-version", version], &json!({})).assert_success();
    }
    let output = render_chart(&["--kube-version", "1.29.9"], &json!({}));
    assert!(output.stderr.contains("requires kubeVersion"), "{output:?}");
}

#[test]
fn invalid_network_values_are_rejected() {
    let network_policy = json!({"enabled": true, "apiServer": [{"podSelector": {}}]});
    for (values, expected_error) in [
        (json!({"ports": {"reviews": 443}}), "specifications of the schema"),
        (json!({"ports": {"admin": 65536}}), "specifications of the schema"),
        (json!({"ports": {"metrics": 9090}}), "specifications of the schema"),
        (json!({"dnsPolicy": "None"}), "specifications of the schema"),
        (json!({"ports": {"admin": 9443}}), "must differ, but both are 9443"),
        (json!({"hostNetwork": true, "networkPolicy": network_policy}), "networkPolicy.enabled or hostNetwork"),
    ] {
        let output = render_chart(&[], &values);
        assert!(output.code == Some(1) && output.stderr.contains(expected_error), "{values}: {output:?}");
    }
}

/// `helm upgrade --reuse-values` from version 0.1.0 renders the chart without these values.
#[test]
fn unset_network_values_equal_the_defaults() {
    let unset_values = json!({"ports": null, "hostNetwork": null, "dnsPolicy": null});
    let [actual, expected] = [unset_values, json!({})].map(|values| render_chart(&[], &values).assert_success().stdout);
    assert_eq!(actual, expected);
}

#[test]
fn ports_apply_to_flags_container_and_network_policy() {
    let cluster = Cluster::start_with_crds(&[]);
    let peers = json!([{"ipBlock": {"cidr": "192.0.2.0/28"}}]);
    let values = json!({
        "ports": {"reviews": 10260, "admin": 10261},
        "networkPolicy": {"enabled": true, "apiServer": peers, "metrics": peers},
    });
    let container = &apply_chart(&cluster, &values)["spec"]["template"]["spec"]["containers"][0];
    for flag in ["--listen=:10260", "--admin-listen=:10261"] {
        assert!(container["args"].as_array().unwrap().contains(&flag.into()), "{container}");
    }
    assert_eq!(collect_field(&container["ports"], "containerPort"), json!([10260, 10261]));

    let service_ports = &get_chart_object(&cluster, "v1", "Service")["spec"]["ports"];
    assert_eq!(collect_field(service_ports, "port"), json!([443, 8080]));
    assert_eq!(collect_field(service_ports, "targetPort"), collect_field(&container["ports"], "name"));

    let ingress = &get_chart_object(&cluster, "networking.k8s.io/v1", "NetworkPolicy")["spec"]["ingress"];
    assert_eq!(collect_field(&ingress[0]["ports"], "port"), json!([10260, 10261]));
    assert_eq!(collect_field(&ingress[1]["ports"], "port"), json!([10261]));
}

#[test]
fn host_network_sets_dns_policy_and_rollout_strategy() {
    let cluster = Cluster::start_with_crds(&[]);
    for (values, expected_dns_policy, expected_max_unavailable) in [
        (json!({}), "ClusterFirst", 0),
        (json!({"dnsPolicy": "Default"}), "Default", 0),
        (json!({"hostNetwork": true}), "ClusterFirstWithHostNet", 1),
        (json!({"hostNetwork": true, "dnsPolicy": "Default", "replicas": 1}), "Default", 0),
    ] {
        let spec = &apply_chart(&cluster, &values)["spec"];
        assert_eq!(spec["template"]["spec"]["hostNetwork"], values["hostNetwork"], "{values}");
        assert_eq!(spec["template"]["spec"]["dnsPolicy"], expected_dns_policy, "{values}");
        assert_eq!(spec["strategy"]["rollingUpdate"]["maxUnavailable"], expected_max_unavailable, "{values}");
    }
}
