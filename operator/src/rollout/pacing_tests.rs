use super::*;
use crate::rollout::test_bench::*;

fn urgency(bench: &mut Bench, change: impl FnOnce(&mut Bench)) -> bool {
    let before = bench.status.clone();
    change(bench);
    assert_ne!(bench.status, before);
    is_urgent(&before, &bench.status)
}

#[test]
fn figures_can_wait_and_verdicts_cannot() {
    let bench = &mut Bench::rolling(3, &[canary(2)]);
    assert!(!urgency(bench, |bench| bench.compare(0, 50, 50)));
    assert!(urgency(bench, |bench| bench.compare(0, 50, 50)));
    bench.obey();
    assert!(!urgency(bench, |bench| bench.report(0, |report| report.replays[0].repaired = 7)));
    assert!(!urgency(bench, |bench| bench.report(0, |report| report.replays[0].done = true)));
    assert!(urgency(bench, |bench| bench.report(1, |report| report.replays[0].done = true)));
}
