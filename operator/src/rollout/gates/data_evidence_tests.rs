use lockrise_api::status::Phase;
use serde_json::json;

use crate::rollout::test_bench::*;

fn phase_after(records: u64, dropped: u64, seconds: u64) -> Phase {
    let mut bench = Bench::rolling(3, &[canary(1)]);
    bench.compare(0, records, dropped);
    bench.wait(seconds);
    bench.status.phase
}

#[test]
fn clear_loss_fails_as_soon_as_min_records_is_reached() {
    assert_eq!(phase_after(99, 99, 0), Phase::Progressing);
    assert_eq!(phase_after(100, 20, 0), Phase::RolledBack);
}

#[test]
fn a_share_that_may_be_chance_is_judged_at_the_end_of_the_step() {
    assert_eq!(phase_after(100, 8, 29), Phase::Progressing);
    assert_eq!(phase_after(100, 8, 30), Phase::RolledBack);
    assert_eq!(phase_after(100, 5, 30), Phase::Progressing);
}

#[test]
fn a_workloads_share_is_summed_over_the_stage() {
    let mut bench = Bench::rolling(3, &[canary(2)]);
    bench.compare(0, 10_000, 0);
    bench.compare(1, 100, 100);
    bench.wait(30);
    assert_eq!(bench.step(), Some(1));
}

#[test]
fn a_limit_of_zero_fails_on_the_first_drop() {
    let mut bench = Bench::stable(1);
    bench.apply(spec(1, json!({"analysis": {"maxDropped": "0%"}})));
    bench.obey();
    bench.compare(0, 1_000_000, 0);
    assert_eq!(bench.status.phase, Phase::Progressing);
    bench.compare(0, 1, 1);
    assert_eq!(bench.status.phase, Phase::RolledBack);
}
