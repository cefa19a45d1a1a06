//! A rate limit. Each request is paid for afterwards, by a wait, and is sized so that the wait is short.

use std::time::{Duration, Instant};

use lockrise_api::RateLimit;
use lockrise_engine::Amount;

use crate::clock::Clock;

/// What one request should be worth, and also the most that is saved up by idling.
const STEP: Duration = Duration::from_millis(250);
/// A few lines. The first request must be small, as nothing is yet known about the size of records.
const LEAST_JOB_BYTES: usize = 256;
const MAX_GROWTH: f64 = 4.0;

#[derive(Default)]
pub struct Limiter {
    paid_until: Option<Instant>,
    job_bytes: usize,
    /// The time that all requests so far were worth.
    pub charged: Duration,
}

impl Limiter {
    pub fn is_open(&self, clock: &mut Clock) -> bool {
        self.paid_until.is_none_or(|moment| clock.has_passed(moment))
    }

    pub fn job_bytes(&self) -> usize {
        self.job_bytes.max(LEAST_JOB_BYTES)
    }

    /// `amount` is what the limit counts of a request, for which `input_bytes` were read from files.
    pub fn charge(&mut self, limit: &RateLimit, amount: Amount, input_bytes: u64, now: Instant) {
        let by_records = limit.records_per_second.map_or(0.0, |rate| amount.records as f64 / f64::from(rate.max(1)));
        let by_bytes = limit.bytes_per_second.map_or(0.0, |rate| amount.bytes as f64 / rate.0.max(1) as f64);
        let cost = by_records.max(by_bytes);
        let start = self.paid_until.map_or(now, |moment| moment.max(now.checked_sub(STEP).unwrap_or(now)));
        self.paid_until = Some(start + Duration::from_secs_f64(cost));
        self.charged = self.charged.saturating_add(Duration::from_secs_f64(cost));
        if input_bytes > 0 {
            // A request that was small for lack of input says nothing against a larger one.
            let ceiling = (input_bytes as f64 * MAX_GROWTH).max(self.job_bytes as f64);
            self.job_bytes = (input_bytes as f64 * STEP.as_secs_f64() / cost).min(ceiling) as usize;
        }
    }
}

#[cfg(test)]
#[path = "limiter_tests.rs"]
mod tests;
