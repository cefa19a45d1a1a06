//! A change to a fleet, from the edit to the last pod.

use lockrise_api::status::Phase;
use serde_json::{Value, json};

use super::pod_spec;
use super::test_bench::{Bench, fleet, settings};

fn pausing(image: &str) -> Value {
    json!({"image": image, "rollout": {"steps": [{"canary": {"nodes": 1}}, {"pause": {}}]}})
}

#[test]
fn a_good_change_restarts_each_agent_once_and_a_tenth_of_them_at_a_time() {
    let mut bench = Bench::new(30);
    bench.apply(json!({"image": "new"}));
    bench.until(|bench| {
        assert!(bench.status.ready_agents >= 27, "{:?}", bench.images());
        bench.verdict() == "Ready AgentsReady"
    });
    let writes = bench.writes;
    bench.run(60);
    assert!(bench.cluster.machines.iter().all(|machine| machine.history == ["old", "new"]));
    assert_eq!((bench.writes, bench.status.updated_agents), (writes, 30));
    assert_eq!((&bench.status.baselines, &bench.status.rollout.unverified_nodes), (&Default::default(), &vec![]));
}

#[test]
fn a_bad_image_reaches_one_node_and_is_taken_back_for_good() {
    for (image, cause) in [
        ("crash", "gate restarts failed"),
        ("hungry", "crashed (OOMKilled)"),
        ("missing", "cannot start (ImagePullBackOff)"),
        ("forbidden", "got no pod"),
        ("mute", "does not report to the operator"),
        ("blind", "sees no log file"),
        ("deaf", "has delivered nothing for 30s"),
        ("no-roots", "sink backend of clusterpipeline/shop keeps failing"),
        ("garbling", "backends refused 50.0%"),
    ] {
        let mut bench = Bench::new(10);
        bench.apply(json!({"image": image}));
        bench.await_phase(Phase::RolledBack);
        bench.run(300);
        assert!(bench.status.rollout.message.contains(cause), "{}", bench.status.rollout.message);
        assert_eq!((bench.verdict().as_str(), bench.status.rollout.rollouts), ("Stalled GateFailed", 2));
        assert_eq!((bench.count("old"), bench.status.ready_agents), (10, 10), "{image}");
        assert!(bench.exposed(image) <= 1, "{image}");
    }
}

#[test]
fn silence_with_nothing_to_compare_it_to_fails_only_beside_unread_input() {
    for (image, verdict) in [("deaf", "Reconciling InsufficientEvidence"), ("stuck", "Stalled GateFailed")] {
        let mut bench = Bench::new(1);
        bench.apply(json!({"image": image}));
        bench.run(300);
        assert_eq!(bench.verdict(), verdict);
    }
}

#[test]
fn a_slow_pull_is_no_failure_and_the_step_counts_from_its_end() {
    let mut bench = Bench::new(3);
    bench.apply(pausing("huge"));
    bench.run(140);
    assert_eq!(bench.verdict(), "Reconciling Analysing");
    bench.await_phase(Phase::Paused);
}

#[test]
fn nodes_outside_the_stage_get_stable_even_during_a_hand_over() {
    let mut bench = Bench::new(4);
    bench.apply(pausing("new"));
    let outside = bench.images().iter().position(|image| *image == "old").unwrap();
    assert!(bench.cluster.daemon_set.as_ref().unwrap().0.is_gated);
    bench.cluster.delete_pod(outside);
    bench.cluster.add_node("a");
    bench.await_phase(Phase::Paused);
    assert_eq!((bench.exposed("new"), bench.count("old")), (1, 4));

    // With no operator, too.
    bench.cluster.delete_pod(outside);
    (0..5).for_each(|_| bench.tick());
    assert_eq!((bench.exposed("new"), bench.count("old")), (1, 4));
}

#[test]
fn an_outage_holds_the_rollout_until_it_ends() {
    for lead in [0, 10] {
        let mut bench = Bench::new(4);
        bench.cluster.backend_is_down = lead == 0;
        bench.apply(json!({"image": "new"}));
        bench.run(lead);
        bench.cluster.backend_is_down = true;
        bench.run(600);
        assert_eq!((bench.verdict().as_str(), bench.exposed("new")), ("Reconciling SinkFailing", 1));
        bench.cluster.backend_is_down = false;
        bench.await_ready();
    }
}

#[test]
fn a_fleet_with_no_pipeline_needs_no_evidence() {
    let mut bench = Bench::new(3);
    bench.cluster.has_pipeline = false;
    bench.apply(json!({"image": "new"}));
    bench.await_ready();
    assert_eq!(bench.count("new"), 3);
}

#[test]
fn a_quiet_fleet_waits_for_traffic_and_then_seeks_it_out() {
    let mut bench = Bench::new(5);
    bench.cluster.machines.iter_mut().for_each(|machine| machine.has_traffic = false);
    bench.apply(json!({"image": "new"}));
    bench.run(300);
    assert_eq!((bench.verdict().as_str(), bench.exposed("new")), ("Reconciling InsufficientEvidence", 1));
    let outside = bench.images().iter().position(|image| *image == "old").unwrap();
    bench.cluster.machines[outside].has_traffic = true;
    bench.await_ready();
}

#[test]
fn a_broken_stable_revision_takes_a_fix_and_refuses_another_fault() {
    let mut bench = Bench::running(5, json!({"image": "crash-1"}));
    assert_eq!(bench.verdict(), "Reconciling WaitingForAgents");
    bench.apply(json!({"image": "crash-2"}));
    bench.await_phase(Phase::RolledBack);
    bench.apply(json!({"image": "new"}));
    bench.await_ready();
    assert_eq!((bench.count("new"), bench.exposed("crash-2")), (5, 1));
}

#[test]
fn a_faulty_node_and_one_that_is_down_neither_fail_nor_wedge_a_rollout() {
    let mut bench = Bench::new(5);
    (bench.cluster.machines[0].is_faulty, bench.cluster.machines[1].node.ready) = (true, false);
    bench.run(5);
    bench.apply(json!({"image": "new"}));
    bench.await_phase(Phase::Stable);
    assert_eq!(bench.status.rollout.unverified_nodes, ["node-000", "node-001"]);
    bench.cluster.machines[1].node.ready = true;
    bench.until(|bench| bench.count("new") == 5);
}

#[test]
fn a_way_back_that_breaks_agents_stops_after_one_batch() {
    let mut bench = Bench::new(20);
    bench.apply(json!({"image": "new", "rollout": {"steps": [{"canary": {"nodes": 10}}, {"pause": {}}]}}));
    bench.await_phase(Phase::Paused);
    // As if the candidate had left state that stable cannot open.
    let stable = bench.status.rollout.stable_revision.clone().unwrap();
    bench.history.get_mut(&stable).unwrap()["containers"][0]["image"] = json!("crash");
    bench.requests.abort = bench.revision();
    bench.run(600);
    assert_eq!((bench.verdict().as_str(), bench.count("crash"), bench.count("new")), ("Stalled Aborted", 2, 8));
    bench.requests.promote_full = bench.revision();
    bench.await_ready();
    assert_eq!(bench.count("new"), 20);
}

#[test]
fn a_pause_ends_on_promotion_and_an_aborted_revision_on_retry() {
    let mut bench = Bench::new(3);
    bench.apply(pausing("new"));
    bench.await_phase(Phase::Paused);
    bench.requests.abort = bench.revision();
    bench.until(|bench| bench.count("old") == 3);
    bench.requests.retry = bench.revision();
    bench.await_phase(Phase::Paused);
    bench.requests.promote = bench.revision();
    bench.await_ready();
    assert_eq!(bench.count("new"), 3);
}

#[test]
fn a_failure_may_pause_and_then_spreads_no_further() {
    let mut bench = Bench::new(10);
    bench.apply(json!({"image": "crash", "rollout": {"steps": [], "onFailure": "Pause"}}));
    bench.run(600);
    assert_eq!((bench.status.rollout.phase, bench.count("crash")), (Phase::Paused, 1));
}

#[test]
fn a_new_default_image_takes_the_steps_even_after_another_was_rolled_back() {
    let mut bench = Bench::new(3);
    for (image, phase) in [("crash", Phase::RolledBack), ("new", Phase::Stable)] {
        bench.wanted = pod_spec::validate(&fleet("edge", json!({})), &settings(image));
        bench.restart_operator();
        bench.run(1);
        assert_eq!(bench.status.rollout.phase, Phase::Progressing);
        bench.await_phase(phase);
    }
}

#[test]
fn a_node_loses_its_agent_only_when_a_new_selector_is_promoted() {
    let pool = |pool: &str| json!({"image": pool, "nodeSelector": {"pool": pool}});
    let mut bench = Bench::running(2, pool("a"));
    bench.cluster.add_node("b");
    bench.apply(pool("typo"));
    bench.run(300);
    assert_eq!((bench.verdict().as_str(), bench.images()), ("Reconciling NoAgents", vec!["a", "a", ""]));
    bench.apply(pool("b"));
    bench.until(|bench| {
        assert_eq!(bench.images()[..2], ["a", "a"]);
        bench.status.rollout.phase == Phase::Stable
    });
    bench.run(5);
    assert_eq!((bench.verdict().as_str(), bench.images()), ("Ready AgentsReady", vec!["", "", "b"]));
}

#[test]
fn a_fleet_with_no_nodes_takes_a_change_at_once() {
    let mut bench = Bench::running(2, json!({"nodeSelector": {"pool": "typo"}}));
    assert_eq!(bench.verdict(), "Ready NoNodes");
    bench.apply(json!({}));
    assert_eq!(bench.status.rollout.stable_revision, bench.revision());
    bench.await_ready();
}

#[test]
fn the_gates_stay_on_while_the_spec_is_invalid() {
    let mut bench = Bench::new(3);
    bench.apply(json!({"image": "deaf"}));
    bench.apply(json!({"image": ""}));
    bench.run(60);
    assert_eq!((bench.verdict().as_str(), bench.exposed("deaf"), bench.count("old")), ("Stalled InvalidSpec", 1, 3));
}
