//! Input at a steady rate, in the background.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use crate::local::Site;

const TICK: Duration = Duration::from_millis(10);

/// Spreads `lines_a_second` over the site's logs while `work` runs.
pub fn writing<T>(site: &Site, lines_a_second: u64, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let (start, mut written) = (Instant::now(), 0);
    let write_what_is_due = || {
        std::thread::sleep(TICK);
        let due = (start.elapsed().as_secs_f64() * lines_a_second as f64) as usize / site.logs.len();
        site.write(due - std::mem::replace(&mut written, due))
    };
    repeating(write_what_is_due, work)
}

/// Takes `step` again and again on another thread while `work` runs.
pub fn repeating<T>(mut step: impl FnMut() -> Result<()> + Send, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let is_done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        let stepper = scope.spawn(|| -> Result<()> {
            while !is_done.load(Ordering::Relaxed) {
                step()?;
            }
            Ok(())
        });
        let result = work();
        is_done.store(true, Ordering::Relaxed);
        stepper.join().ok().context("the writer panicked")?.and(result)
    })
}
