//! Zones, apps, and nodes that come and go.

use std::sync::Arc;

use lockrise_api::status::Phase;
use serde_json::{Value, json};

use super::*;
use crate::rollout::test_bench::*;

fn for_apps(kind: &str, namespace: &str) -> Value {
    json!({kind: {"apps": {"namespaces": [namespace]}}})
}

fn find_apps(bench: &mut Bench, on: &[usize]) {
    for node in 0..bench.agents.len() {
        bench.edit_report(node, |report| report.sought_logs = Some(on.contains(&node).into()));
    }
    bench.decide();
    bench.obey();
}

#[test]
fn zones_take_turns_and_nodes_stay_from_step_to_step() {
    let mut bench = Bench::stable(9);
    for (node, agent) in bench.agents.iter_mut().enumerate() {
        agent.labels = Arc::new([(ZONE_LABEL.to_owned(), (node / 3).to_string())].into());
    }
    bench.apply(spec(1, json!({"steps": [canary(2), canary(3), canary(5)]})));
    for wanted in [vec![0, 3], vec![0, 3, 6], vec![0, 1, 3, 4, 6]] {
        assert_eq!(bench.staged(true), wanted);
        bench.pass_step();
    }
}

#[test]
fn a_selector_alone_takes_every_node_that_it_matches() {
    let named = json!({"matchExpressions": [{"key": "name", "operator": "In", "values": ["node-3", "node-7"]}]});
    assert_eq!(Bench::rolling(30, &[json!({"canary": {"nodeSelector": named}})]).staged(true), [3, 7]);
}

#[test]
fn apps_are_tried_where_they_run_and_the_next_step_keeps_to_its_own_size() {
    let mut bench = Bench::rolling(6, &[for_apps("canary", "shop"), canary(1)]);
    assert_eq!(bench.condition(), ("Reconciling", "NoAgents"));
    assert!(bench.assignments().iter().all(|assignment| assignment.sought_apps == [r#"{"namespaces":["shop"]}"#]));

    find_apps(&mut bench, &[2, 4, 5]);
    assert_eq!(bench.staged(true), [2, 4, 5]);
    assert_eq!(bench.assignments()[2].trial.as_ref().unwrap().apps.len(), 1);

    bench.pass_step();
    assert_eq!(bench.staged(true), [2]);
    let assignments = bench.assignments();
    assert!(assignments[2].trial.as_ref().unwrap().apps.is_empty());
    assert!(assignments[4].trial.is_some(), "a node that delivered must keep its ranges");
}

#[test]
fn a_stage_follows_its_apps_to_other_nodes() {
    let mut bench = Bench::rolling(3, &[for_apps("canary", "shop")]);
    find_apps(&mut bench, &[1]);
    find_apps(&mut bench, &[2]);
    assert_eq!(bench.staged(true), [2]);
}

#[test]
fn a_shadow_of_some_apps_leaves_a_canary_node_wholly_watched() {
    let mut bench = Bench::rolling(3, &[canary(1), for_apps("shadow", "shop")]);
    bench.pass_step();
    find_apps(&mut bench, &[2]);
    let compared = bench.assignments().into_iter().map(|it| it.trial.map(|trial| trial.compared_apps.len()));
    assert_eq!(compared.collect::<Vec<_>>(), [Some(0), None, Some(1)]);
}

#[test]
fn a_node_that_replaces_a_lost_one_gets_the_whole_step() {
    let mut bench = Bench::rolling(3, &[canary(1)]);
    bench.wait(29);
    bench.agents.remove(0);
    bench.decide();
    bench.obey();
    bench.compare(0, 1000, 0);
    bench.wait(29);
    assert_eq!(bench.step(), Some(0));
}

#[test]
fn a_node_that_is_not_ready_is_not_chosen() {
    let mut bench = Bench::stable(2);
    bench.agents[0].node_ready = false;
    bench.apply(spec(1, json!({"steps": [canary(1)]})));
    assert_eq!(bench.staged(true), [1]);
}

#[test]
fn nodes_that_are_down_or_new_wedge_nothing_and_are_named_until_they_answer() {
    let mut bench = Bench::rolling(3, &[]);
    bench.agents[2].node_ready = false;
    bench.set_presence(2, Presence::Away);
    bench.wait(5);
    bench.agents.push(Agent { presence: Presence::Away, ..agent(3, bench.now) });
    bench.pass_step();
    assert_eq!(
        (bench.status.phase, &bench.status.unverified_nodes),
        (Phase::Stable, &vec!["node-2".into(), "node-3".into()])
    );

    bench.agents.pop();
    bench.decide();
    bench.assert_says("not verified on node-2,");
    bench.set_presence(2, Presence::Connected);
    bench.obey();
    assert!(bench.status.unverified_nodes.is_empty());
}

#[test]
fn a_step_that_matches_no_node_does_not_pass_on_an_earlier_canarys_evidence() {
    let mistyped = json!({"canary": {"nodeSelector": {"matchLabels": {"pool": "gup"}}}});
    for step in [mistyped, for_apps("shadow", "absent")] {
        let mut bench = Bench::rolling(3, &[canary(1), step]);
        (0..2).for_each(|_| bench.pass_step());
        assert_eq!((bench.condition(), bench.step()), (("Reconciling", "NoAgents"), Some(1)));
    }
}

#[test]
fn a_mirror_after_a_canary_gets_nodes_of_its_own() {
    let mirror = json!({"shadow": {"nodes": 1, "mirror": {"name": "look", "file": {}}}});
    let mut bench = Bench::rolling(3, &[canary(1), mirror]);
    bench.pass_step();
    assert_eq!((bench.staged(true), bench.staged(false)), (vec![0], vec![1]));
}
