use lockrise_api::status::ReplayPhase::{Finished, Ignored, Invalid, Running, Waiting};
use lockrise_protocol::Replay;
use serde_json::json;

use super::*;
use crate::rollout::needed_revisions;
use crate::rollout::test_bench::*;

/// Version 0 has been replaced by version 1, on two nodes.
fn fixed() -> Bench {
    let mut bench = Bench::rolling(2, &[]);
    bench.pass_step();
    bench
}

fn ask(bench: &mut Bench, value: impl Into<String>) {
    bench.requests.replay = Some(value.into());
    bench.decide();
}

fn phases(bench: &Bench) -> Vec<ReplayPhase> {
    bench.status.replays.iter().map(|replay| replay.phase).collect()
}

fn assigned(bench: &Bench) -> Vec<usize> {
    bench.assignments().iter().map(|assignment| assignment.replays.len()).collect()
}

fn answer(bench: &mut Bench, node: usize, figures: Replay) {
    bench.obey();
    bench.report(node, |report| {
        let last = report.replays.last_mut().unwrap();
        *last = Replay { rollout: last.rollout.clone(), ..figures };
    });
}

fn finish(bench: &mut Bench) {
    (0..2).for_each(|node| answer(bench, node, Replay { done: true, ..Replay::default() }));
}

#[test]
fn a_past_revision_is_replayed_once_with_its_size_and_progress() {
    let mut bench = fixed();
    ask(&mut bench, hash(0));
    let request = bench.assignments().remove(0).replays.remove(0);
    assert_eq!((request.subject, request.reveal_sensitive), (Some(WireSubject::Revision(hash(0))), false));
    assert!([0, 1].iter().all(|version| request.past.iter().any(|past| past.hash == hash(*version))));

    let part = Replay { total_bytes: 500, pending_bytes: 300, repaired: 2, ..Replay::default() };
    answer(&mut bench, 0, part.clone());
    answer(&mut bench, 1, Replay { done: true, pending_bytes: 0, superseded: 1, lost_bytes: 9, ..part.clone() });
    bench.assert_says("4 records repaired, 1 record superseded, 9 bytes not recovered, 300 bytes of 1000 to go");
    assert_eq!((phases(&bench), assigned(&bench), bench.condition().0), (vec![Running], vec![1, 0], "Ready"));

    answer(&mut bench, 0, Replay { done: true, pending_bytes: 0, ..part });
    bench.restart_operator();
    bench.wait(10_000);
    assert_eq!((phases(&bench), assigned(&bench)), (vec![Finished], vec![0, 0]));
    assert_eq!(bench.events.iter().filter(|event| event.reason.starts_with("Replay")).count(), 2);
    ask(&mut bench, format!("{}{REVEAL}/2", hash(0)));
    assert!(bench.assignments()[0].replays[0].reveal_sensitive && bench.events.last().unwrap().is_warning);
}

#[test]
fn a_replay_that_comes_with_its_fix_waits_until_a_fix_is_stable() {
    let mut bench = Bench::stable(2);
    bench.requests.replay = Some(hash(0));
    bench.apply(spec(1, json!({"steps": []})));
    bench.obey();
    bench.assert_says(&format!("waits until revision {} is stable", hash(1)));
    bench.requests.abort = Some(hash(1));
    bench.decide();
    assert_eq!((phases(&bench), assigned(&bench)), (vec![Waiting], vec![0, 0]));
    bench.apply(spec(2, json!({"steps": []})));
    bench.pass_step();
    assert_eq!((phases(&bench), assigned(&bench)), (vec![Running], vec![1, 1]));
}

#[test]
fn a_time_range_goes_through_the_revision_that_it_names_or_none() {
    for (then, expected) in [(1, Running), (2, Ignored)] {
        let mut bench = Bench::stable(2);
        bench.wait(7200);
        bench.requests.replay = Some(format!("{}@now-1h..", hash(1)));
        bench.apply(spec(1, json!({"steps": []})));
        assert_eq!(phases(&bench), [Waiting]);
        bench.apply(spec(then, json!({"steps": []})));
        bench.pass_step();
        assert_eq!(phases(&bench), [expected]);
    }
}

#[test]
fn a_time_range_says_when_the_logs_begin_later() {
    let mut bench = fixed();
    ask(&mut bench, format!("{}@1970-01-01T00:00:01Z..1970-01-01T00:00:20Z", hash(1)));
    let times = TimeRange { from: 1_000_000_000, to: 20_000_000_000 };
    assert_eq!(bench.assignments()[1].replays[0].subject, Some(WireSubject::Times(times)));
    answer(&mut bench, 0, Replay { done: true, logs_begin: Some(9_000_000_000), ..Replay::default() });
    answer(&mut bench, 1, Replay { done: true, logs_begin: Some(5_000_000_000), ..Replay::default() });
    assert!(bench.status.replays[0].message.ends_with("the oldest log began only at 1970-01-01T00:00:09.000Z."));
}

#[test]
fn a_revision_that_was_rolled_back_is_replayed_while_the_spec_still_holds_it() {
    let mut bench = Bench::rolling(2, &[canary(1)]);
    bench.requests.abort = Some(hash(1));
    ask(&mut bench, hash(1));
    assert_eq!((phases(&bench), assigned(&bench)), (vec![Running], vec![1, 1]));
}

#[test]
fn a_stale_value_does_nothing_now_or_later() {
    for value in [hash(1), hash(2), format!("{}@now-9s..", hash(0)), format!("{}@now-9s..", hash(2))] {
        let mut bench = fixed();
        ask(&mut bench, &value);
        assert_eq!(bench.events.last().unwrap().reason, "RequestIgnored");
        for version in [2, 3] {
            bench.apply(spec(version, json!({"steps": []})));
            bench.pass_step();
            assert_eq!((phases(&bench), assigned(&bench)), (vec![Ignored], vec![0, 0]), "{value}");
        }
    }
    let mut new = Bench::new(1);
    new.now = new.now + Duration::from_secs(60);
    ask(&mut new, format!("{}@now-9s..", hash(0)));
    assert_eq!(phases(&new), [Ignored]);
}

#[test]
fn a_malformed_value_is_explained_until_it_is_removed() {
    let mut bench = fixed();
    ask(&mut bench, format!("{}@noon..", hash(1)));
    bench.obey();
    bench.assert_says("lockrise.dev/replay cannot be read: \"noon\" is not a time");
    assert_eq!(bench.events.iter().filter(|event| event.reason == "InvalidReplay" && event.is_warning).count(), 1);
    assert_eq!((phases(&bench), bench.condition().0), (vec![Invalid], "Ready"));
    bench.requests.replay = None;
    bench.decide();
    assert!(!bench.status.message.contains("replay"));
}

#[test]
fn a_new_value_withdraws_one_that_waits_and_follows_one_that_runs() {
    let mut bench = fixed();
    ask(&mut bench, hash(0));
    bench.apply(spec(2, json!({"steps": []})));
    ask(&mut bench, hash(1));
    ask(&mut bench, format!("{}/2", hash(1)));
    bench.pass_step();
    assert_eq!((phases(&bench), assigned(&bench)), (vec![Running, Ignored, Running], vec![2, 2]));
    assert_eq!(bench.assignments()[0].replays[0].subject, Some(WireSubject::Revision(hash(0))));
}

#[test]
fn revisions_and_accounts_are_bounded() {
    let mut bench = fixed();
    for version in 2..15 {
        bench.apply(spec(version, json!({"steps": []})));
        bench.pass_step();
        ask(&mut bench, hash(version - 1));
        finish(&mut bench);
    }
    assert_eq!(phases(&bench), [Finished; 5]);
    let needed: std::collections::BTreeSet<_> = needed_revisions(&bench.status).map(str::to_owned).collect();
    assert_eq!(needed, (5..15).map(hash).collect());
}

#[test]
fn a_value_that_has_run_does_nothing_when_git_restores_it() {
    let mut bench = fixed();
    for value in [hash(0), format!("{}/2", hash(0))] {
        ask(&mut bench, value);
        finish(&mut bench);
    }
    bench.restart_operator();
    ask(&mut bench, hash(0));
    assert_eq!((phases(&bench), assigned(&bench)), (vec![Ignored, Finished, Finished], vec![0, 0]));
}
