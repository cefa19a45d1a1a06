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
