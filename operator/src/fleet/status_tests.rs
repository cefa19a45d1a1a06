use serde_json::json;

use super::*;

fn verdict(applied: Result<&DaemonSet, &FieldError>) -> String {
    let status = of(applied, &FleetStatus::default(), 1, Timestamp::default());
    let holding = status.conditions.iter().find(|condition| condition.is_true()).unwrap();
    format!("{} {}", holding.r#type, holding.reason)
}

#[test]
fn ready_means_that_every_agent_runs_the_current_spec() {
    for ((observed, desired, updated, ready), wanted) in [
        ((1, 3, 3, 3), "Reconciling UpdatingAgents"),
        ((2, 3, 2, 3), "Reconciling UpdatingAgents"),
        ((2, 3, 3, 2), "Reconciling WaitingForAgents"),
        ((2, 3, 3, 3), "Ready AgentsReady"),
        ((2, 0, 0, 0), "Ready NoNodes"),
    ] {
        let status = json!({
            "observedGeneration": observed,
            "desiredNumberScheduled": desired,
            "updatedNumberScheduled": updated,
            "numberReady": ready,
        });
        let daemon_set = serde_json::from_value(json!({"metadata": {"generation": 2}, "status": status})).unwrap();
        assert_eq!(verdict(Ok(&daemon_set)), wanted);
    }
}

#[test]
fn an_invalid_spec_is_stalled() {
    assert_eq!(verdict(Err(&FieldError::new("spec.image", "is wrong"))), "Stalled InvalidSpec");
}
