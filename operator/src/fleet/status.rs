//! A fleet's status, from its DaemonSet's.

use k8s_openapi::api::apps::v1::DaemonSet;
use lockrise_api::FieldError;
use lockrise_api::status::{FleetStatus, Timestamp};

use crate::conditions::{self, Health, Summary};

pub fn of(
    applied: Result<&DaemonSet, &FieldError>,
    before: &FleetStatus,
    generation: i64,
    now: Timestamp,
) -> FleetStatus {
    let mut status = FleetStatus { observed_generation: generation, ..before.clone() };
    let summary = match applied {
        Ok(daemon_set) => {
            let seen = daemon_set.status.clone().unwrap_or_default();
            let is_current = seen.observed_generation == daemon_set.metadata.generation;
            status.desired_agents = seen.desired_number_scheduled;
            status.ready_agents = seen.number_ready;
            status.updated_agents = seen.updated_number_scheduled.filter(|_| is_current).unwrap_or_default();
            summarise(&status, is_current)
        }
        Err(error) => {
            Summary::new(Health::Stalled, "InvalidSpec", format!("{error}. The agents are left as they are."))
        }
    };
    status.conditions = conditions::from_summary(&summary, &before.conditions, generation, now);
    status.message = summary.message;
    status
}

fn summarise(status: &FleetStatus, is_current: bool) -> Summary {
    let FleetStatus { desired_agents: desired, ready_agents: ready, updated_agents: updated, .. } = *status;
    let (health, reason, message) = if !is_current {
        (Health::Reconciling, "UpdatingAgents", "The agents are about to be started or updated.".to_owned())
    } else if updated < desired {
        (Health::Reconciling, "UpdatingAgents", format!("{updated} of {desired} agents run the current spec."))
    } else if ready < desired {
        (Health::Reconciling, "WaitingForAgents", format!("{ready} of {desired} agents are ready."))
    } else if desired == 0 {
        (Health::Ready, "NoNodes", "No node matches the node selector and the tolerations.".to_owned())
    } else {
        (Health::Ready, "AgentsReady", format!("{ready} of {desired} agents are ready."))
    };
    Summary::new(health, reason, message)
}

#[cfg(test)]
#[path = "status_tests.rs"]
mod tests;
