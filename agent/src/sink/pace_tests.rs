use super::*;

const SECOND: Duration = Duration::from_secs(1);

fn begin_all(pace: &mut Pace, now: Instant) -> Vec<Round> {
    std::iter::from_fn(|| pace.begin(now).ok()).collect()
}

fn fail(pace: &mut Pace, round: Round, retry_after: Option<Duration>, now: Instant) {
    pace.failed(round, retry_after, now, 0.0);
    pace.end(round);
}

#[test]
fn requests_that_fail_together_back_off_once_and_then_one_probes() {
    let (mut pace, now) = (Pace::default(), Instant::now());
    for round in begin_all(&mut pace, now) {
        fail(&mut pace, round, None, now);
    }
    assert_eq!(pace.begin(now), Err(Wait::Until(now + SECOND / 10)));
    assert_eq!(begin_all(&mut pace, now + SECOND).len(), 1);
}

#[test]
fn the_back_off_is_capped() {
    let (mut pace, mut now) = (Pace::default(), Instant::now());
    for _ in 0..100 {
        now += MAX_BACKOFF;
        let round = pace.begin(now).unwrap();
        fail(&mut pace, round, None, now);
    }
    assert_eq!(pace.begin(now), Err(Wait::Until(now + MAX_BACKOFF)));
}

#[test]
fn concurrency_ramps_up_by_one_after_an_outage() {
    let (mut pace, now) = (Pace::default(), Instant::now());
    let round = pace.begin(now).unwrap();
    fail(&mut pace, round, None, now);
    for expected in 1..=5 {
        let rounds = begin_all(&mut pace, now + SECOND);
        assert_eq!(rounds.len(), expected);
        for round in rounds {
            pace.succeeded(round);
            pace.end(round);
        }
    }
}

#[test]
fn a_straggler_does_not_end_the_back_off_but_its_throttle_signal_counts() {
    let (mut pace, now) = (Pace::default(), Instant::now());
    let rounds = begin_all(&mut pace, now);
    fail(&mut pace, rounds[0], Some(3 * SECOND), now);
    pace.succeeded(rounds[1]);
    assert_eq!(pace.begin(now), Err(Wait::Until(now + 3 * SECOND)));
    fail(&mut pace, rounds[2], Some(Duration::MAX), now);
    assert_eq!(pace.begin(now), Err(Wait::Until(now + MAX_RETRY_AFTER)));
    assert_eq!(pace.failed_rounds(), 1);
}

#[test]
fn a_throttle_signal_of_zero_does_not_make_a_busy_loop() {
    let (mut pace, now) = (Pace::default(), Instant::now());
    let round = pace.begin(now).unwrap();
    fail(&mut pace, round, Some(Duration::ZERO), now);
    assert_eq!(pace.begin(now), Err(Wait::Until(now + SECOND / 10)));
}
