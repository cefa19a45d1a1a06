//! What matters about an agent's pod.

use std::time::SystemTime;

use k8s_openapi::api::core::v1::{Pod, PodStatus};
use kube::ResourceExt;
use lockrise_api::{FLEET_LABEL, REVISION_LABEL};

use super::Seat;
use crate::rollout::Crash;
use crate::settings::daemon_set_name;

/// Keeps a pod from being scheduled until the operator has seen that its node is in the stage.
pub const STAGE_GATE: &str = "lockrise.dev/staged";
/// By this label the DaemonSet controller tells whether a pod is of its current template.
pub const TEMPLATE_LABEL: &str = "controller-revision-hash";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct AgentPod {
    pub name: String,
    pub uid: String,
    pub seat: Seat,
    /// The fleet's revision that it was made from.
    pub revision: String,
    pub template_hash: String,
    pub phase: PodPhase,
    pub is_scheduled: bool,
    pub is_ready: bool,
    pub crash: Option<Crash>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum PodPhase {
    /// It has the [`STAGE_GATE`].
    Gated,
    /// It is being scheduled, or its image is being pulled.
    #[default]
    Starting,
    /// Kubernetes has given this reason for which it does not run.
    Blocked(String),
    Running,
    /// It is being deleted.
    Leaving,
}

impl AgentPod {
    /// None unless the pod has a fleet's label and belongs to that fleet's DaemonSet.
    pub fn of(pod: &Pod) -> Option<Self> {
        let label = |key| pod.labels().get(key).cloned();
        let (fleet, spec) = (label(FLEET_LABEL)?, pod.spec.as_ref()?);
        let owner = pod.owner_references().iter().find(|owner| owner.controller == Some(true))?;
        if owner.kind != "DaemonSet" || owner.name != daemon_set_name(&fleet) {
            return None;
        }
        let no_status = PodStatus::default();
        let status = pod.status.as_ref().unwrap_or(&no_status);
        let phase = if pod.metadata.deletion_timestamp.is_some() {
            PodPhase::Leaving
        } else if spec.scheduling_gates.iter().flatten().any(|gate| gate.name == STAGE_GATE) {
            PodPhase::Gated
        } else {
            phase(status)
        };
        let mut conditions = status.conditions.iter().flatten();
        Some(Self {
            name: pod.name_any(),
            uid: pod.uid().unwrap_or_default(),
            seat: Seat { fleet, node: spec.node_name.clone().or_else(|| target_node(pod))? },
            revision: label(REVISION_LABEL).unwrap_or_default(),
            template_hash: label(TEMPLATE_LABEL).unwrap_or_default(),
            is_scheduled: spec.node_name.is_some(),
            is_ready: phase == PodPhase::Running && conditions.any(|it| it.type_ == "Ready" && it.status == "True"),
            // A pod that is being deleted was asked to end.
            crash: last_crash(status).filter(|_| phase != PodPhase::Leaving),
            phase,
        })
    }
}

/// The DaemonSet controller ties each pod to its node with one `matchFields` requirement.
fn target_node(pod: &Pod) -> Option<String> {
    let affinity = pod.spec.as_ref()?.affinity.as_ref()?.node_affinity.as_ref()?;
    let terms = &affinity.required_during_scheduling_ignored_during_execution.as_ref()?.node_selector_terms;
    let mut fields = terms.iter().flat_map(|term| term.match_fields.iter().flatten());
    fields.find(|field| field.key == "metadata.name")?.values.as_ref()?.first().cloned()
}

fn phase(status: &PodStatus) -> PodPhase {
    if status.phase.as_deref() == Some("Failed") {
        return PodPhase::Blocked(status.reason.clone().unwrap_or_else(|| "Failed".to_owned()));
    }
    let mut conditions = status.conditions.iter().flatten();
    let refusal = conditions.find(|it| it.type_ == "PodScheduled" && it.reason.as_deref() == Some("Unschedulable"));
    // With a nominated node, other pods are making room for it.
    if let Some(refusal) = refusal.filter(|_| status.nominated_node_name.is_none()) {
        return PodPhase::Blocked(format!("Unschedulable: {}", refusal.message.as_deref().unwrap_or_default()));
    }
    let Some(state) = status.container_statuses.iter().flatten().find_map(|container| container.state.as_ref()) else {
        return PodPhase::Starting;
    };
    match state.waiting.as_ref().map(|waiting| waiting.reason.as_deref()) {
        None => PodPhase::Running,
        Some(None | Some("ContainerCreating" | "PodInitializing")) => PodPhase::Starting,
        Some(Some(reason)) => PodPhase::Blocked(reason.to_owned()),
    }
}

/// An exit code of 0 follows a signal to stop. A container that the kubelet finds dead after the node's restart has the
/// reason `Unknown`.
fn last_crash(status: &PodStatus) -> Option<Crash> {
    let states =
        status.container_statuses.iter().flatten().flat_map(|container| [&container.state, &container.last_state]);
    let ended = states.flatten().filter_map(|state| state.terminated.as_ref()).find(|ended| ended.exit_code != 0)?;
    let reason = ended.reason.as_deref().unwrap_or("Error");
    let at = SystemTime::from(ended.finished_at.as_ref()?.0).into();
    (!reason.ends_with("Unknown")).then(|| Crash { at, reason: reason.into() })
}

#[cfg(test)]
#[path = "pod_tests.rs"]
mod tests;
