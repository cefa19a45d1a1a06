//! Builds the DaemonSet of a Node fleet.

use kube::ResourceExt;
use kube::api::DynamicObject;
use lockrise_api::{FLEET_LABEL, NodeCount, Percent, REVISION_LABEL};
use serde_json::{Value, json};

use super::pod_spec::digest;
use super::reach::Reach;
use crate::MANAGER;
use crate::roster::{DIGEST_ANNOTATION, STAGE_GATE};
use crate::settings::{Settings, daemon_set_name};

/// The share of a fleet's agents that may be out at once.
pub const MAX_UNAVAILABLE: NodeCount = NodeCount::Share(Percent(10.0));

/// What the DaemonSet makes new pods from.
#[derive(Clone, Debug, PartialEq)]
pub struct Template {
    pub revision: String,
    /// Its pods are not scheduled until the operator releases them.
    pub is_gated: bool,
}

/// `pod` is the template's revision. Pods are replaced only when someone deletes them.
pub fn build(fleet: &DynamicObject, settings: &Settings, template: &Template, pod: &Value, reach: &Reach) -> Value {
    let name = fleet.name_any();
    let labels = json!({
        FLEET_LABEL: name,
        "app.kubernetes.io/name": "lockrise",
        "app.kubernetes.io/component": "agent",
        "app.kubernetes.io/managed-by": MANAGER,
    });
    let mut pod = json!({"metadata": {"labels": labels}, "spec": pod});
    pod["metadata"]["labels"][REVISION_LABEL] = json!(template.revision);
    reach.impose(&mut pod["spec"]);
    if template.is_gated {
        pod["spec"]["schedulingGates"] = json!([{"name": STAGE_GATE}]);
    }
    json!({
        "apiVersion": "apps/v1",
        "kind": "DaemonSet",
        "metadata": {
            "name": daemon_set_name(&name),
            "namespace": settings.namespace,
            "labels": labels,
            "annotations": {DIGEST_ANNOTATION: digest(&pod)},
            // Its owner is not the Fleet: see `cleanup`.
        },
        "spec": {
            "selector": {"matchLabels": {FLEET_LABEL: name}},
            "updateStrategy": {"type": "OnDelete"},
            "template": pod,
        },
    })
}

/// Between rollouts it is an ordinary DaemonSet, so that `kubectl rollout restart` and `status` work.
pub fn make_rolling(daemon_set: &mut Value) {
    // No surge: two agents must never read on one node.
    let pace = json!({"maxSurge": 0, "maxUnavailable": MAX_UNAVAILABLE});
    daemon_set["spec"]["updateStrategy"] = json!({"type": "RollingUpdate", "rollingUpdate": pace});
}
