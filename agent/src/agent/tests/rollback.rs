//! What each offset policy leaves at the backend.

use lockrise_protocol::OffsetPolicy::{Keep, Repair, Rewind};
use lockrise_protocol::{OffsetPolicy, PipelineAssignment, Release, Replay};
use serde_json::json;

use super::rig::{Limits, Rig, dropping, good, release, rolled_back, sink, stable, trial};
use crate::testing::Container;

/// Line 1 goes to stable, and lines 2 and 3x to the candidate.
fn in_canary(candidate: &Release, limits: Limits) -> (Rig, Container) {
    let mut rig = Rig::with(limits, stable(good()));
    let mut app = rig.container("shop", "web");
    app.say("1");
    rig.run(1);
    rig.assign(trial(candidate.clone(), true));
    app.say("2");
    app.say("3x");
    (rig, app)
}

fn roll_back(candidate: Release, policy: OffsetPolicy, prepare: impl FnOnce(&mut Rig)) -> (Rig, Replay) {
    let (mut rig, mut app) = in_canary(&candidate, Limits::default());
    prepare(&mut rig);
    rig.run(1);
    rig.assign(rolled_back(candidate, policy));
    app.say("4x");
    rig.run(2);
    let replay = rig.report().replays.remove(0);
    assert!(replay.done);
    assert_eq!(
        (rig.books().in_flight.records, rig.books().dropped.keys().any(|(why, _)| why.label() == "abandoned")),
        (0, false)
    );
    (rig, replay)
}

fn figures(replay: &Replay) -> [u64; 3] {
    [replay.repaired, replay.duplicates, replay.dropped]
}

#[test]
fn a_bad_filter_under_each_policy() {
    for (policy, bodies, expected) in [
        (Repair, vec!["1", "2", "3x", "4x"], [1, 0, 0]),
        (Rewind, vec!["1", "2", "2", "3x", "4x"], [1, 1, 0]),
        (Keep, vec!["1", "2", "4x"], [0, 0, 1]),
    ] {
        let (rig, replay) = roll_back(dropping("bad", "x"), policy, |_| {});
        assert_eq!((rig.sorted_bodies("a"), figures(&replay)), (bodies, expected), "{policy:?}");
    }
}

#[test]
fn a_selector_typo_is_a_hole_like_any_other() {
    let typo = || release("typo", json!({"sources": [{"podLogs": {"namespaces": ["shpo"]}}]}));
    let (rig, replay) = roll_back(typo(), Repair, |_| {});
    assert_eq!((rig.sorted_bodies("a"), figures(&replay)), (vec!["1", "2", "3x", "4x"], [2, 0, 0]));
    let (rig, replay) = roll_back(typo(), Keep, |_| {});
    assert_eq!((rig.sorted_bodies("a"), figures(&replay)), (vec!["1", "4x"], [0, 0, 2]));
}

#[test]
fn what_went_elsewhere_is_repaired_but_a_renamed_sink_repeats_nothing() {
    let (rig, _) = roll_back(release("moved", json!({"sinks": [sink("b", "b")]})), Repair, |_| {});
    assert_eq!((rig.sorted_bodies("a"), rig.bodies("b")), (vec!["1", "2", "3x", "4x"], vec!["2", "3x"]));
    let (rig, _) = roll_back(release("renamed", json!({"sinks": [sink("b", "a")]})), Repair, |_| {});
    assert_eq!((rig.bodies("a"), rig.bodies("b")), (vec!["1", "4x"], vec!["2", "3x"]));
}

#[test]
fn what_no_backend_took_is_delivered_even_under_keep() {
    let mistyped = || release("mistyped", json!({"sinks": [sink("b", "b")]}));
    let (rig, _) = roll_back(mistyped(), Keep, |rig| rig.down.extend(["b"]));
    assert_eq!((rig.bodies("a"), rig.books().read.records), (vec!["1", "2", "3x", "4x"], 4));
    let (rig, _) = roll_back(mistyped(), Keep, |rig| rig.refusing.extend(["b"]));
    assert_eq!(rig.sorted_bodies("a"), ["1", "2", "3x", "4x"]);
}

#[test]
fn a_request_on_the_wire_at_the_rollback_is_repaired_when_it_lands() {
    let (mut rig, _app) = in_canary(&dropping("bad", "x"), Limits::default());
    rig.look(Default::default());
    rig.read();
    rig.assign(rolled_back(dropping("bad", "x"), Repair));
    rig.read();
    assert!(!rig.report().replays[0].done);
    rig.run(2);
    assert_eq!(rig.bodies("a"), ["1", "2", "3x"]);
}

#[test]
fn a_deleted_pod_is_repaired_from_the_state_folder_or_counted() {
    for (keep_bytes, bodies) in [(u64::MAX, vec!["1", "2", "3x"]), (0, vec!["1", "2"])] {
        let (mut rig, app) = in_canary(&dropping("bad", "x"), Limits { keep_bytes, ..Limits::default() });
        rig.run(1);
        app.delete_pod();
        rig.run(5);
        rig.stop();
        rig.start();
        rig.assign(rolled_back(dropping("bad", "x"), Repair));
        rig.run(5);
        let replay = rig.report().replays.remove(0);
        assert_eq!(
            (rig.bodies("a"), replay.done, replay.lost_bytes > 0, rig.files()),
            (bodies, true, keep_bytes == 0, 0)
        );
    }
}

#[test]
fn a_revert_after_promotion_repairs_until_the_window_closes() {
    for (window_closed, bodies) in [(false, vec!["1", "2", "3x", "4x"]), (true, vec!["1", "2"])] {
        let (mut rig, mut app) = in_canary(&dropping("bad", "x"), Limits::default());
        rig.run(1);
        let previous = good().revision.filter(|_| !window_closed);
        rig.assign(PipelineAssignment { previous, ..stable(dropping("bad", "x")) });
        app.say("4x");
        rig.run(1);
        rig.assign(rolled_back(dropping("bad", "x"), Repair));
        rig.run(2);
        assert_eq!(rig.bodies("a"), bodies);
    }
}

#[test]
fn a_repair_goes_through_stable_while_the_next_candidate_delivers() {
    let (mut rig, mut app) = in_canary(&dropping("bad", "x"), Limits::default());
    rig.run(1);
    let rollbacks = rolled_back(dropping("bad", "x"), Repair).rollbacks;
    rig.assign(PipelineAssignment { rollbacks, ..trial(dropping("worse", ""), true) });
    app.say("4");
    rig.run(2);
    assert_eq!(rig.bodies("a"), ["1", "2", "3x"]);
}

#[test]
fn a_sink_that_the_candidate_removed_is_made_whole() {
    let both = || release("both", json!({"sinks": [sink("a", "a"), sink("b", "b")]}));
    let mut rig = Rig::new(stable(both()));
    let mut app = rig.container("shop", "web");
    rig.assign(PipelineAssignment { stable: Some(both()), ..trial(good(), true) });
    app.say("1");
    rig.run(1);
    rig.assign(PipelineAssignment { stable: Some(both()), ..rolled_back(good(), Repair) });
    rig.run(2);
    assert_eq!((rig.bodies("a"), rig.bodies("b"), rig.report().replays[0].repaired), (vec!["1"], vec!["1"], 1));
}
