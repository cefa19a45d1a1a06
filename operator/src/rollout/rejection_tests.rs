use lockrise_api::status::Phase;
use lockrise_protocol::TrialHealth;
use serde_json::{Value, json};

use crate::rollout::test_bench::*;

fn policy() -> Value {
    json!({"onFailure": "Pause", "steps": [canary(1), canary(2)]})
}

fn paused() -> Bench {
    let mut bench = Bench::stable(3);
    bench.apply(spec(1, policy()));
    bench.obey();
    bench.compare(0, 200, 180);
    bench
}

#[test]
fn on_failure_pause_leaves_the_candidate_where_it_is_and_says_why() {
    let mut bench = paused();
    bench.wait(10_000);
    assert_eq!((bench.status.phase, bench.condition()), (Phase::Paused, ("Stalled", "GateFailed")));
    assert_eq!((bench.staged(true), bench.status.rollbacks.len()), (vec![0], 0));
    for words in ["gate maxDropped failed", "expect", &format!("lockrise.dev/abort={}", hash(1))] {
        bench.assert_says(words);
    }
    assert_eq!(bench.events.iter().filter(|event| event.reason == "GateFailed").count(), 1);
}

#[test]
fn a_pause_outlasts_the_evidence_that_caused_it() {
    let mut bench = paused();
    bench.restart_operator();
    bench.set_presence(0, crate::rollout::Presence::Connected);
    bench.pass_step();
    assert_eq!((bench.status.phase, bench.step()), (Phase::Paused, Some(0)));
}

#[test]
fn an_abort_after_a_failure_rolls_back_with_its_cause() {
    let mut bench = paused();
    bench.requests.abort = Some(hash(1));
    bench.decide();
    assert_eq!((bench.status.phase, bench.condition()), (Phase::RolledBack, ("Stalled", "Aborted")));
    bench.assert_says("aborted on request, after gate maxDropped failed");
    assert_eq!(bench.assignments()[0].rollbacks.len(), 1);
}

#[test]
fn a_promotion_passes_the_failed_step_only_if_it_comes_after_the_failure() {
    let mut bench = Bench::stable(3);
    bench.requests.promote = Some(hash(1));
    bench.apply(spec(1, policy()));
    bench.obey();
    bench.compare(0, 200, 180);
    assert_eq!((bench.status.phase, bench.step()), (Phase::Paused, Some(0)));

    bench.requests.promote = Some(format!("{}/2", hash(1)));
    bench.decide();
    assert_eq!((bench.status.phase, bench.step()), (Phase::Progressing, Some(1)));
}

#[test]
fn an_edit_or_a_retry_judges_the_step_afresh() {
    let edits: [fn(&mut Bench); 2] = [|bench| bench.generation += 1, |bench| bench.requests.retry = Some(hash(1))];
    for edit in edits {
        let mut bench = paused();
        edit(&mut bench);
        bench.decide();
        assert_eq!((bench.condition(), bench.step()), (("Reconciling", "Analysing"), Some(0)));
        bench.pass_step();
        assert_eq!(bench.step(), Some(1));
    }
}

#[test]
fn a_change_of_on_failure_to_rollback_rolls_back() {
    let mut bench = paused();
    bench.apply(spec(1, json!({"steps": [canary(1), canary(2)]})));
    bench.wait(1);
    assert_eq!((bench.status.phase, bench.condition()), (Phase::RolledBack, ("Stalled", "GateFailed")));
}

#[test]
fn nothing_is_rolled_back_to_a_failing_sink_until_it_answers() {
    let mut bench = Bench::rolling(3, &[canary(1)]);
    let health = TrialHealth { replaces_failing_sink: true, ..TrialHealth::default() };
    bench.report(0, |report| report.health = Some(health));
    bench.compare(0, 200, 180);
    assert_eq!((bench.status.phase, bench.staged(true)), (Phase::Paused, vec![0]));
    bench.assert_says("not rolled back while stable's sink is failing");

    let report = bench.agents[0].report.clone();
    bench.restart_operator();
    assert_eq!(bench.status.phase, Phase::Paused);
    bench.agents[0].report = report;
    bench.report(0, |report| report.health = None);
    assert_eq!(bench.status.phase, Phase::RolledBack);
}
