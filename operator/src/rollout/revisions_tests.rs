use lockrise_api::OffsetPolicy;
use lockrise_api::status::Phase;
use serde_json::json;

use crate::rollout::test_bench::*;

/// Version 1 has replaced version 0.
fn promoted() -> Bench {
    let mut bench = Bench::rolling(3, &[]);
    bench.pass_step();
    assert_eq!(bench.status.stable_revision, Some(hash(1)));
    bench
}

#[test]
fn a_first_revision_goes_live_at_once() {
    for rollout in [json!({}), json!({"steps": []})] {
        let mut bench = Bench::new(3);
        bench.apply(spec(0, rollout));
        assert_eq!((bench.status.phase, bench.status.stable_revision), (Phase::Stable, Some(hash(0))));
    }
}

#[test]
fn a_first_revision_takes_the_steps_that_it_lists() {
    let mut bench = Bench::new(3);
    bench.apply(spec(0, json!({"steps": [canary(1)]})));
    assert_eq!((&bench.status.stable_revision, bench.staged(true).len()), (&None, 1));
    bench.pass_step();
    bench.pass_step();
    assert_eq!((bench.condition(), &bench.status.previous), (("Ready", "Stable"), &None));
}

#[test]
fn a_new_revision_abandons_the_candidate_and_starts_again() {
    let mut bench = Bench::rolling(3, &[canary(1)]);
    bench.apply(spec(2, json!({"steps": [shadow(1)], "rollback": {"offsets": "Rewind"}})));
    let rollback = &bench.status.rollbacks[0];
    assert_eq!((&rollback.abandoned.revision, rollback.offsets), (&hash(1), OffsetPolicy::Rewind));
    assert_eq!((&bench.status.candidate_revision, bench.staged(true)), (&Some(hash(2)), vec![]));
    assert_eq!(bench.assignments()[0].rollbacks.len(), 1);
}

#[test]
fn a_return_to_stable_during_a_rollout_ends_ready() {
    let mut bench = Bench::rolling(3, &[canary(1)]);
    bench.apply(spec(0, json!({})));
    assert_eq!((bench.status.phase, bench.condition()), (Phase::Stable, ("Reconciling", "WaitingForAgents")));
    assert_eq!(bench.status.rollbacks[0].reason, "Reverted");
    bench.obey();
    assert_eq!(bench.condition(), ("Ready", "Stable"));
}

#[test]
fn a_return_to_the_previous_revision_is_a_rollback_on_every_node() {
    let mut bench = promoted();
    let reverted = bench.assignments()[0].stable.clone();
    assert_eq!(bench.assignments()[0].previous.as_ref().unwrap().hash, hash(0));
    bench.apply(spec(0, json!({})));
    assert_eq!((bench.step(), &bench.status.stable_revision), (None, &Some(hash(0))));
    for assignment in bench.assignments() {
        assert_eq!((&assignment.rollbacks[0].abandoned, assignment.previous), (&reverted, None));
    }

    bench.apply(spec(1, json!({})));
    assert_eq!(bench.step(), Some(0), "a reverted revision takes the steps");
}

#[test]
fn after_the_window_a_return_is_an_ordinary_rollout() {
    let mut bench = promoted();
    let left = bench.now.until(bench.wake_at.unwrap());
    assert_eq!(left.as_secs(), 3600);
    bench.wait(3600);
    assert_eq!(bench.assignments()[0].previous, None);
    bench.apply(spec(0, json!({})));
    assert_eq!((bench.step(), bench.status.rollbacks.len()), (Some(0), 0));
}

#[test]
fn a_rejected_revision_waits_for_any_edit_of_the_spec() {
    let mut bench = Bench::rolling(3, &[shadow(1)]);
    let first = bench.status.candidate.clone().unwrap().release;
    bench.compare(0, 100, 90);
    bench.wait(100_000);
    assert_eq!((bench.status.phase, bench.step()), (Phase::RolledBack, None));

    bench.apply(spec(1, json!({"steps": [canary(1)]})));
    let second = bench.status.candidate.unwrap().release;
    assert!(second.revision == first.revision && second.rollout != first.rollout);
}

#[test]
fn a_pipeline_that_is_created_again_has_new_rollout_ids() {
    let mut again = Bench { uid: "ffeeddcc-0000".to_owned(), ..Bench::new(1) };
    again.apply(spec(0, json!({})));
    assert_ne!(again.status.stable.unwrap().rollout, Bench::stable(1).status.stable.unwrap().rollout);
}

#[test]
fn a_pipeline_leaves_its_fleet_only_when_the_replays_are_done() {
    let mut bench = Bench::rolling(3, &[canary(1)]);
    let mut moved = spec(0, json!({}));
    moved["fleet"] = "edge".into();
    bench.apply(moved);
    bench.obey();
    assert_eq!((bench.status.fleet.as_deref(), bench.condition()), (Some("default"), ("Reconciling", "Moving")));

    bench.report(0, |report| report.replays[0].done = true);
    bench.decide();
    assert_eq!((bench.status.fleet.as_deref(), bench.condition()), (Some("edge"), ("Reconciling", "NoAgents")));
}
