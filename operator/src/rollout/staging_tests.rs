use serde_json::json;

use super::*;
use crate::rollout::test_bench::*;

/// No node reports any traffic, and version 1 is at `step`.
fn idle(nodes: usize, step: serde_json::Value) -> Bench {
    let mut bench = Bench::new(nodes);
    bench.apply(spec(0, json!({})));
    bench.apply(spec(1, json!({"steps": [step]})));
    bench.obey();
    bench
}

#[test]
fn connected_nodes_with_traffic_come_first() {
    let mut bench = Bench::stable(5);
    for (node, traffic) in [(0, 0), (0, 3), (64, 1), (1024, 9), (0, 0)].into_iter().enumerate() {
        bench.edit_report(node, |report| (report.recent_records, report.selected_logs) = traffic);
    }
    bench.set_presence(3, Presence::Away);
    bench.apply(spec(1, json!({"steps": [canary(2)]})));
    assert_eq!(bench.staged(true), [1, 2]);
    assert_eq!(bench.status.candidate.unwrap().nodes, ["node-1", "node-2"]);
}

#[test]
fn a_share_is_of_the_nodes_that_the_selector_matches() {
    let names = json!([{"key": "name", "operator": "In", "values": ["node-6", "node-7", "node-8", "node-9"]}]);
    let step = json!({"canary": {"nodes": "50%", "nodeSelector": {"matchExpressions": names}}});
    assert_eq!(Bench::rolling(10, &[step]).staged(true), [6, 7]);
}

#[test]
fn nodes_stay_from_step_to_step_when_traffic_moves() {
    let mut bench = Bench::rolling(4, &[shadow(2), canary(1), canary(2)]);
    bench.edit_report(3, |report| report.recent_records = 1 << 20);
    bench.pass_step();
    assert_eq!((bench.staged(true), bench.staged(false)), (vec![0], vec![]));
    bench.pass_step();
    assert_eq!(bench.staged(true), [0, 3]);
}

#[test]
fn no_later_step_takes_the_candidate_from_a_node() {
    let mut bench = Bench::rolling(4, &[canary(2), shadow(3), canary(1)]);
    bench.pass_step();
    assert_eq!((bench.staged(true), bench.staged(false)), (vec![0, 1], vec![2]));
    bench.pass_step();
    assert_eq!((bench.staged(true), bench.staged(false)), (vec![0, 1], vec![]));
}

#[test]
fn a_node_that_left_is_replaced_once_no_pod_has_come_back() {
    let mut bench = Bench::rolling(3, &[canary(1)]);
    bench.set_presence(0, Presence::Vacant);
    bench.wait(29);
    assert_eq!(bench.staged(true), [0]);
    bench.wait(1);
    assert_eq!(bench.staged(true), [1]);
    bench.set_presence(0, Presence::Connected);
    assert!(bench.assignments()[0].trial.is_some(), "it must keep its ranges");
}

#[test]
fn a_node_that_is_down_is_replaced_and_keeps_its_ranges() {
    let mut bench = Bench::rolling(3, &[canary(1)]);
    bench.agents[0].node_ready = false;
    bench.set_presence(0, Presence::Away);
    assert_eq!(bench.staged(true), [1]);
    let trial = bench.assignments()[0].trial.clone().unwrap();
    assert_eq!((trial.delivers, trial.stage.as_str()), (false, ""));

    bench.obey();
    bench.compare(1, 100, 100);
    let replaying: Vec<usize> = bench.assignments().iter().map(|assignment| assignment.rollbacks.len()).collect();
    assert_eq!(replaying, [1, 1, 0]);
}

#[test]
fn an_agent_that_dies_on_a_healthy_node_holds_the_step_and_costs_no_other_node() {
    let mut bench = Bench::rolling(3, &[canary(1)]);
    bench.compare(0, 1000, 0);
    bench.set_presence(0, Presence::Away);
    bench.wait(89);
    assert_eq!((bench.staged(true), bench.condition()), (vec![0], ("Reconciling", "WaitingForAgents")));
}

#[test]
fn idle_nodes_are_exchanged_until_each_was_tried_and_then_slowly() {
    let mut bench = idle(3, shadow(1));
    let mut seen = Vec::new();
    for _ in 0..3 {
        seen.extend(bench.staged(false));
        bench.wait(PATIENCE.as_secs());
        bench.obey();
    }
    let last = bench.staged(false);
    seen.sort();
    assert_eq!(seen, [0, 1, 2]);
    bench.wait(REST.as_secs() - 1);
    assert_eq!(bench.staged(false), last);
    bench.wait(1);
    assert_ne!(bench.staged(false), last);
}

#[test]
fn a_node_with_a_trickle_gives_way_only_to_a_much_busier_one() {
    let mut bench = idle(3, canary(1));
    let chosen = bench.staged(true)[0];
    bench.compare(chosen, 1, 0);
    bench.wait(10);
    assert_eq!(bench.staged(true), [chosen]);

    let busy = (chosen + 1) % 3;
    bench.report(busy, |report| report.recent_records = 4096);
    assert_eq!(bench.staged(true), [busy]);
}

#[test]
fn status_takes_a_few_bytes_for_each_staged_node_and_none_at_rest() {
    let mut bench = Bench::rolling(5000, &[json!({"canary": {"nodes": "50%"}})]);
    let size = |bench: &Bench| json!(bench.status).to_string().len();
    assert_eq!(bench.staged(true).len(), 2500);
    assert!(size(&bench) < 18_000, "{}", size(&bench));
    bench.pass_step();
    assert!(size(&bench) < 3000, "{}", size(&bench));
}
