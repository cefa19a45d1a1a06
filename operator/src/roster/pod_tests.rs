use serde_json::{Value, json};

use super::*;

/// As the DaemonSet controller creates it.
fn described(mut spec: Value, status: Value) -> AgentPod {
    let terms = json!([{"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["node-1"]}]}]);
    spec["affinity"] =
        json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}});
    let metadata = json!({
        "labels": {FLEET_LABEL: "edge", REVISION_LABEL: "r1"},
        "ownerReferences": [{"kind": "DaemonSet", "name": "lockrise-agent-edge", "controller": true}],
    });
    AgentPod::of(&serde_json::from_value(json!({"metadata": metadata, "spec": spec, "status": status})).unwrap())
        .unwrap()
}

#[test]
fn a_pod_has_its_node_before_it_is_scheduled() {
    let pod = described(json!({"schedulingGates": [{"name": STAGE_GATE}]}), json!({}));
    assert_eq!(
        (&*pod.seat.node, &*pod.revision, pod.phase, pod.is_scheduled),
        ("node-1", "r1", PodPhase::Gated, false)
    );
}

#[test]
fn a_pod_that_does_not_run_says_why() {
    let container = |state: Value| json!({"containerStatuses": [{"state": state}]});
    let refused = json!([{"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "no cpu"}]);
    let blocked = |reason: &str| PodPhase::Blocked(reason.to_owned());
    for (status, phase) in [
        (json!({}), PodPhase::Starting),
        (container(json!({"waiting": {"reason": "ContainerCreating"}})), PodPhase::Starting),
        (container(json!({"waiting": {"reason": "ImagePullBackOff"}})), blocked("ImagePullBackOff")),
        (container(json!({"running": {}})), PodPhase::Running),
        (json!({"conditions": refused}), blocked("Unschedulable: no cpu")),
        (json!({"conditions": refused, "nominatedNodeName": "node-1"}), PodPhase::Starting),
        (json!({"phase": "Failed", "reason": "OutOfmemory"}), blocked("OutOfmemory")),
    ] {
        assert_eq!(described(json!({}), status).phase, phase);
    }
}

#[test]
fn a_restart_of_the_node_is_no_crash() {
    for (reason, is_crash) in [("OOMKilled", true), ("Unknown", false)] {
        let ended = json!({"terminated": {"exitCode": 137, "reason": reason, "finishedAt": "2026-01-02T03:04:05Z"}});
        let pod = described(json!({}), json!({"containerStatuses": [{"lastState": ended}]}));
        assert_eq!(pod.crash.is_some(), is_crash, "{reason}");
    }
}
