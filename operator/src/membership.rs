//! Keeps the roster in step with the cluster's fleets, nodes and agent pods.

use std::sync::Arc;
use std::time::SystemTime;

use futures::Stream;
use k8s_openapi::api::core::v1::{Node, Pod};
use kube::api::DynamicObject;
use kube::runtime::watcher::Config;
use kube::{Api, ResourceExt};
use lockrise_api::{FLEET_LABEL, FleetSpec};

use crate::hub::{Hub, now};
use crate::rollout::Crash;
use crate::roster::{Roster, Seat};
use crate::watch::{Change, catch_up, changes};
use crate::{Context, kinds};

/// Returns once the roster is complete, and goes on following the cluster in the background.
pub async fn start(Context { client, settings, hub, .. }: &Context) {
    let pods = Api::namespaced(client.clone(), &settings.namespace);
    tokio::join!(
        mirror(hub, changes(kinds::api(client, &kinds::fleet()), Config::default()), apply_fleet),
        mirror(hub, changes(Api::all(client.clone()), Config::default()), apply_node),
        mirror(hub, changes(pods, Config::default().labels(FLEET_LABEL)), apply_pod),
    );
}

/// Puts an object, or its absence, into the roster, and says whether that changed anything.
type Apply<K> = fn(&mut Roster, String, Option<K>) -> bool;

async fn mirror<K: ResourceExt + Send + 'static>(
    hub: &Arc<Hub>,
    changes: impl Stream<Item = Change<K>> + Send + Unpin + 'static,
    apply: Apply<K>,
) {
    let hub = hub.clone();
    catch_up(changes, move |name, object| {
        if apply(&mut hub.roster(), name, object) {
            hub.wake_all();
        }
    })
    .await;
}

fn apply_fleet(roster: &mut Roster, name: String, fleet: Option<DynamicObject>) -> bool {
    // A fleet with an invalid spec still has its agents.
    let selector = |fleet: DynamicObject| FleetSpec::parse(&fleet.data["spec"]).unwrap_or_default().node_selector;
    roster.set_fleet(name, fleet.map(selector))
}

fn apply_node(roster: &mut Roster, name: String, node: Option<Node>) -> bool {
    let Some(node) = node else { return roster.remove_node(&name) };
    let conditions = node.status.and_then(|status| status.conditions).unwrap_or_default();
    let ready = conditions.iter().any(|condition| condition.type_ == "Ready" && condition.status == "True");
    let created_at = node.metadata.creation_timestamp.map(|time| SystemTime::from(time.0).into()).unwrap_or_default();
    roster.put_node(&name, node.metadata.labels.unwrap_or_default(), ready, created_at)
}

fn apply_pod(roster: &mut Roster, name: String, pod: Option<Pod>) -> bool {
    let seat = pod.as_ref().and_then(seat_of);
    let has_moved = roster.set_pod(name, seat.clone(), now());
    let crash = seat.zip(pod.as_ref().and_then(last_crash));
    crash.is_some_and(|(seat, crash)| roster.note_crash(&seat, crash, now())) || has_moved
}

/// A pod that is being deleted was asked to end, and an exit code of 0 follows a signal to stop. A container that the
/// kubelet finds dead after the node's restart has the reason `Unknown`.
fn last_crash(pod: &Pod) -> Option<Crash> {
    let status = pod.status.as_ref().filter(|_| pod.metadata.deletion_timestamp.is_none())?;
    let states =
        status.container_statuses.iter().flatten().flat_map(|container| [&container.state, &container.last_state]);
    let ended = states.flatten().filter_map(|state| state.terminated.as_ref()).find(|ended| ended.exit_code != 0)?;
    let reason = ended.reason.as_deref().unwrap_or("Error");
    let at = SystemTime::from(ended.finished_at.as_ref()?.0).into();
    (!reason.ends_with("Unknown")).then(|| Crash { at, reason: reason.into() })
}

/// Where a pod is an agent: it has a fleet's label, belongs to that fleet's DaemonSet and is on a node.
pub fn seat_of(pod: &Pod) -> Option<Seat> {
    let fleet = pod.labels().get(FLEET_LABEL)?;
    let owner = pod.owner_references().iter().find(|owner| owner.controller == Some(true))?;
    let node = pod.spec.as_ref()?.node_name.clone()?;
    (owner.kind == "DaemonSet" && owner.name == crate::settings::daemon_set_name(fleet))
        .then(|| Seat { fleet: fleet.clone(), node })
}
