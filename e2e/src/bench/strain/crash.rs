//! How much input is repeated after SIGKILL.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::{show, show_against, steady};
use crate::bench::median;
use crate::local::Site;

const FILES: u64 = 4;
const LINES_A_SECOND: u64 = 2_000;
/// How long an agent lives once it has caught up. Longer than the target, or no repeat could miss it.
const LIFE_MILLIS: std::ops::Range<u64> = 1_500..3_500;
const TARGET_SECONDS: f64 = 1.0;

pub fn run(program: &Path, seconds: u64) -> Result<()> {
    println!("\nCrash: {LINES_A_SECOND} lines a second over {FILES} files for {seconds} s");
    let site = Site::new(program, FILES)?;
    let mut agent = site.launch.start()?;
    let (start, mut repeats) = (Instant::now(), Vec::new());
    steady::writing(&site, LINES_A_SECOND, || {
        while start.elapsed().as_secs() < seconds {
            std::thread::sleep(Duration::from_millis(fastrand::u64(LIFE_MILLIS)));
            let before = repeated(&site);
            agent.process.kill()?;
            let written_at_death = site.written();
            agent = site.launch.start()?;
            // A file is read in order, so its repeats come before any line that the dead agent cannot have seen.
            agent.process.await_count("new lines", written_at_death + 2 * FILES, || Ok(site.written()))?;
            site.await_delivery(&mut agent)?;
            repeats.push(repeated(&site) - before);
        }
        Ok(())
    })?;
    let total = site.finish(agent)?.total;

    // Any that came later than expected are charged to the worst crash.
    let worst = repeats.iter().max().copied().unwrap_or_default() + total.repeated - repeats.iter().sum::<u64>();
    let as_input = |records: u64| records as f64 / LINES_A_SECOND as f64;
    show("input repeated by the median crash", as_input(median(repeats.iter().copied())), "s");
    show_against("input repeated by the worst crash", as_input(worst), "s", TARGET_SECONDS);
    println!("  {} crashes; each of {} lines arrived", repeats.len(), total.written);
    Ok(())
}

fn repeated(site: &Site) -> u64 {
    site.backend.read(|report| {
        report.writers.values().flat_map(|received| &received.copies).map(|copies| copies.saturating_sub(1)).sum()
    })
}
