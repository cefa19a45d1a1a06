//! What the agent costs while nothing is written.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::{mib, show_against};
use crate::line::Line;
use crate::local::Site;

const FILES: u64 = 100;
/// For the last save, and for the agent to let go of its buffers.
const SETTLE: Duration = Duration::from_secs(10);
const TARGET_MIB: f64 = 17.0;
const TARGET_MILLICORES: f64 = 1.0;

pub fn run(program: &Path, seconds: u64) -> Result<()> {
    println!("\nIdle: {FILES} quiet files for {seconds} s");
    let site = Site::new(program, FILES)?;
    site.write(Line::CYCLE)?;
    let mut agent = site.launch.start()?;
    site.await_delivery(&mut agent)?;
    std::thread::sleep(SETTLE);

    let (start, before) = (Instant::now(), agent.process.cost()?);
    std::thread::sleep(Duration::from_secs(seconds));
    let after = agent.process.cost()?;
    let cores = (after.cpu - before.cpu).div_duration_f64(start.elapsed());

    // An agent that had stopped looking would be cheap too.
    site.write(1)?;
    site.finish(agent)?.check_exact()?;
    show_against("RSS", mib(after.resident_kib), "MiB", TARGET_MIB);
    show_against("CPU", cores * 1000.0, "millicores", TARGET_MILLICORES);
    Ok(())
}
