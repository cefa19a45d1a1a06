use super::*;

#[test]
fn the_smallest_refusal_sets_the_limit_down_to_a_floor() {
    let (mut limit, now) = (SizeLimit::default(), Instant::now());
    assert_eq!(limit.at(now), None);
    limit.refused(1 << 20, now);
    limit.refused(8 << 20, now);
    assert_eq!(limit.at(now), Some(512 << 10));
    limit.refused(100, now);
    assert_eq!(limit.at(now), Some(SMALLEST));
}

#[test]
fn the_limit_recovers_and_is_forgotten() {
    let (mut limit, now) = (SizeLimit::default(), Instant::now());
    limit.refused(1 << 20, now);
    let later = [0, 1, 2, 7, 100_000].map(|periods| limit.at(now + DOUBLES_EVERY * periods));
    assert_eq!(later, [Some(512 << 10), Some(1 << 20), Some(2 << 20), None, None]);
}
