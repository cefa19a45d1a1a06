use lockrise_api::status::Phase;
use serde_json::json;

use crate::rollout::test_bench::*;

fn promote(bench: &mut Bench, value: Option<String>) {
    bench.requests.promote = value;
    bench.decide();
}

#[test]
fn one_value_ends_one_pause() {
    let mut bench = Bench::rolling(3, &[pause(), pause(), pause(), pause()]);
    bench.assert_says(&format!("lockrise.dev/promote={}.", hash(1)));
    promote(&mut bench, Some(hash(1)));
    bench.wait(1000);
    assert_eq!((bench.status.phase, bench.step()), (Phase::Paused, Some(1)));

    bench.assert_says(&format!("lockrise.dev/promote={}/2.", hash(1)));
    promote(&mut bench, Some(format!("{}/2", hash(1))));
    assert_eq!(bench.step(), Some(2));

    promote(&mut bench, None);
    promote(&mut bench, Some(format!("{}/2", hash(1))));
    assert_eq!(bench.step(), Some(3), "a value that was removed and set again is new");
}

#[test]
fn an_early_promotion_skips_no_stage_and_ends_the_next_pause() {
    let mut bench = Bench::rolling(3, &[canary(1), pause(), pause()]);
    promote(&mut bench, Some(hash(1)));
    assert_eq!(bench.step(), Some(0));
    bench.pass_step();
    assert_eq!(bench.step(), Some(2));
}

#[test]
fn a_value_does_not_carry_over_to_a_later_attempt() {
    for named in [1, 2] {
        let mut bench = Bench::rolling(3, &[canary(1), pause()]);
        promote(&mut bench, Some(hash(named)));
        bench.apply(spec(0, json!({})));
        bench.apply(spec(named, json!({"steps": [pause()]})));
        assert_eq!(bench.status.phase, Phase::Paused);
    }
}

#[test]
fn a_retry_runs_once_and_only_for_the_revision_that_it_names() {
    let mut bench = Bench::rolling(3, &[shadow(1)]);
    bench.compare(0, 100, 100);
    bench.requests.retry = Some(hash(2));
    bench.decide();
    assert_eq!(bench.status.phase, Phase::RolledBack);

    bench.requests.retry = Some(hash(1));
    bench.decide();
    assert_eq!(bench.status.phase, Phase::Progressing);
    bench.obey();
    bench.compare(0, 100, 100);
    bench.wait(1000);
    assert_eq!((bench.status.phase, bench.status.rollbacks.len()), (Phase::RolledBack, 2));
    bench.assert_says(&format!("lockrise.dev/retry={}/2.", hash(1)));
}

#[test]
fn an_abort_rolls_back_only_the_revision_that_it_names() {
    let mut bench = Bench::rolling(3, &[canary(1)]);
    bench.requests.abort = Some(hash(0));
    bench.decide();
    assert_eq!((bench.status.phase, &*bench.events.last().unwrap().reason), (Phase::Progressing, "RequestIgnored"));

    bench.requests.abort = Some(hash(1));
    bench.decide();
    assert_eq!((bench.status.phase, bench.condition()), (Phase::RolledBack, ("Stalled", "Aborted")));
    assert_eq!((bench.staged(true), bench.assignments()[0].rollbacks.len()), (vec![], 1));

    bench.requests.retry = Some(hash(1));
    bench.decide();
    assert_eq!(bench.status.phase, Phase::Progressing, "an abort that stays in Git acted twice");
}

#[test]
fn a_full_promotion_takes_every_node_at_once_from_any_state() {
    let states: [fn(&mut Bench); 3] = [
        |bench| bench.desired = crate::rollout::Desired::validate(&spec(1, json!({}))),
        |bench| bench.apply(spec(1, json!({}))),
        |bench| {
            *bench = Bench::rolling(3, &[canary(1)]);
            bench.compare(0, 200, 180);
        },
    ];
    for reach in states {
        let mut bench = Bench::stable(3);
        reach(&mut bench);
        bench.requests.promote_full = Some(hash(1));
        bench.decide();
        for assignment in bench.assignments() {
            assert_eq!(assignment.stable.unwrap().revision.unwrap().hash, hash(1));
            assert!(assignment.redact_buffered && assignment.trial.is_none() && assignment.previous.is_some());
        }
        bench.obey();
        bench.crash(0);
        assert_eq!(bench.condition().0, "Ready");
    }
}

#[test]
fn a_full_promotion_that_stays_in_git_skips_no_later_steps() {
    let mut bench = Bench::rolling(3, &[canary(1)]);
    bench.requests.promote_full = Some(hash(1));
    bench.decide();
    bench.apply(spec(0, json!({})));
    assert_eq!((bench.status.rollbacks[0].reason.as_str(), bench.status.promoted_in_full), ("Reverted", false));
    bench.apply(spec(1, json!({})));
    assert_eq!(bench.step(), Some(0));
}

#[test]
fn the_last_full_promotions_stay_in_the_assignment_after_an_ordinary_one() {
    let mut bench = Bench::stable(2);
    for version in 1..5 {
        bench.requests.promote_full = Some(hash(version));
        bench.apply(spec(version, json!({})));
    }
    bench.apply(spec(5, json!({"steps": []})));
    bench.pass_step();
    let assignment = bench.assignments().remove(0);
    let hashes: Vec<_> = assignment.full_promotions.into_iter().map(|it| it.revision.unwrap().hash).collect();
    assert_eq!((hashes, assignment.redact_buffered), ((2..5).map(hash).collect(), false));
}
