//! Many more log files than the agent may hold open.

use std::path::Path;

use anyhow::{Result, ensure};

use super::{mib, show, show_against};
use crate::local::{Log, Site};

const DESCRIPTORS: u64 = 1024;
const LINES_A_ROUND: usize = 10;
const TARGET_MIB: f64 = 100.0;

pub fn run(program: &Path, files: u64) -> Result<()> {
    println!("\nFiles: {files} under a hard limit of {DESCRIPTORS} descriptors");
    let mut site = Site::new(program, files)?;
    site.launch.descriptor_limit = Some(DESCRIPTORS);
    site.write(LINES_A_ROUND)?;
    let mut agent = site.launch.start()?;
    let limit = agent.process.descriptor_limit()?;
    ensure!(limit == DESCRIPTORS, "the agent may open {limit} files");
    site.await_delivery(&mut agent)?;

    // Most files are closed by now, and the agent has to notice that they grow.
    site.write(LINES_A_ROUND)?;
    site.await_delivery(&mut agent)?;
    let cost = agent.process.cost()?;

    site.logs.iter().try_for_each(Log::rotate)?;
    site.write(LINES_A_ROUND)?;
    site.await_delivery(&mut agent)?;
    let rotated = agent.process.cost()?;
    site.finish(agent)?.check_exact()?;

    show_against("peak RSS", mib(cost.peak_kib), "MiB", TARGET_MIB);
    show("CPU time", cost.cpu.as_secs_f64(), "s");
    show_against("peak RSS, once all have rotated at once", mib(rotated.peak_kib), "MiB", TARGET_MIB);
    println!("  each of {} lines arrived once", site.written());
    Ok(())
}
