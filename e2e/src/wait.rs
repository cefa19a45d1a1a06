//! Polls a condition. The condition's error says what is still missing, and becomes the error at the deadline.

use std::time::{Duration, Instant};

use anyhow::Result;

/// Generous, because only a failing run ever waits this long.
const PATIENCE: Duration = Duration::from_secs(120);
const INTERVAL: Duration = Duration::from_millis(200);
/// For measurements, where the interval is the error.
const SHORT_INTERVAL: Duration = Duration::from_millis(10);

pub fn until<T>(what: &str, condition: impl FnMut() -> Result<T>) -> Result<T> {
    poll(INTERVAL, what, condition)
}

pub fn closely_until<T>(what: &str, condition: impl FnMut() -> Result<T>) -> Result<T> {
    poll(SHORT_INTERVAL, what, condition)
}

fn poll<T>(interval: Duration, what: &str, mut condition: impl FnMut() -> Result<T>) -> Result<T> {
    let start = Instant::now();
    loop {
        match condition() {
            Ok(value) => return Ok(value),
            Err(why) if start.elapsed() > PATIENCE => return Err(why.context(format!("gave up waiting for {what}"))),
            Err(_) => std::thread::sleep(interval),
        }
    }
}
