//! Remembers what size of request a backend refused, and slowly forgets it.

use std::time::Duration;

use tokio::time::Instant;

/// A limit that was raised, or never meant, stops costing throughput. One that stands costs a few splits a minute.
const DOUBLES_EVERY: Duration = Duration::from_secs(60);
/// No backend's limit is lower. A rate limiter that answers in the same way must not cause a request for each record.
const SMALLEST: usize = 4 << 10;
/// No request is this large, so a limit that has grown to it is none.
const FORGOTTEN_AT: usize = 64 << 20;

#[derive(Debug, Default)]
pub struct SizeLimit {
    learned: Option<(usize, Instant)>,
}

impl SizeLimit {
    pub fn refused(&mut self, bytes: usize, now: Instant) {
        let half = (bytes / 2).max(SMALLEST);
        self.learned = Some((self.at(now).map_or(half, |limit| limit.min(half)), now));
    }

    pub fn at(&self, now: Instant) -> Option<usize> {
        let (bytes, since) = self.learned?;
        let doublings = u32::try_from(now.duration_since(since).as_secs() / DOUBLES_EVERY.as_secs()).ok()?;
        bytes.checked_mul(2usize.checked_pow(doublings)?).filter(|&limit| limit < FORGOTTEN_AT)
    }
}

#[cfg(test)]
#[path = "size_limit_tests.rs"]
mod tests;
