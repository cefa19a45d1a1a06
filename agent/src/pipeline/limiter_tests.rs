use super::*;

fn job_bytes_after(records_per_second: u32, requests: &[u64]) -> usize {
    let limit = serde_json::from_value(serde_json::json!({"recordsPerSecond": records_per_second})).unwrap();
    let mut limiter = Limiter::default();
    for &bytes in requests {
        limiter.charge(&limit, Amount { records: bytes / 100, bytes }, bytes, Instant::now());
    }
    limiter.job_bytes()
}

#[test]
fn a_quiet_logs_request_does_not_shrink_the_next_under_a_generous_limit() {
    assert_eq!(job_bytes_after(1_000_000, &[100_000, 100]), 400_000);
}

#[test]
fn a_request_is_worth_a_quarter_of_a_second_under_a_tight_one() {
    assert_eq!(job_bytes_after(400, &[100_000, 100]), 10_000);
}
