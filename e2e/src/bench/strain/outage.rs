//! The agent's memory while its backend is down: for a long time, and then under a tight limit.

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::json;

use super::{mib, show, show_against, steady};
use crate::line::Line;
use crate::local::{Rung, Site};

const FILES: u64 = 4;
const LINES_A_SECOND: u64 = 2_000;
/// About 550 MB. A longer outage has a lower rate.
const MAX_LINES: u64 = 1_000_000;
/// A buffered line takes several times as much, so the buffer fills in the first half of any outage.
const BUFFER_BYTES_A_LINE: u64 = 32;
const SAMPLES_SHOWN: usize = 10;
/// What counts as flat: the allocator's noise.
const TARGET_GROWTH_MIB: f64 = 1.0;

const PIPELINES: u64 = 20;
/// Just under the size at which a record is cut.
const LARGE_RECORD_BYTES: usize = (1 << 20) - 64;
const LARGE_RECORDS_A_ROUND: usize = 5;

pub fn run(program: &Path, seconds: u64, limit_mib: u64) -> Result<()> {
    long(program, seconds)?;
    under_a_tight_limit(program, limit_mib)
}

fn long(program: &Path, seconds: u64) -> Result<()> {
    let rate = LINES_A_SECOND.min(MAX_LINES.div_ceil(seconds));
    let buffer = rate * seconds * BUFFER_BYTES_A_LINE;
    println!("\nOutage: {seconds} s, with {rate} lines a second and a disk buffer of {} KiB", buffer >> 10);
    let mut site = Site::new(program, FILES)?;
    site.launch.flags.push(("--buffer-bytes", buffer));
    site.write(Line::CYCLE)?;
    let mut agent = site.launch.start()?;
    site.await_delivery(&mut agent)?;

    site.backend.set_outage(true);
    let sample = |_| -> Result<_> {
        std::thread::sleep(Duration::from_secs(1));
        let is_paused = agent.metrics()?.total("sink_rung")? == Rung::Pause as u64;
        Ok((agent.process.cost()?.resident_kib, is_paused))
    };
    let samples: Vec<_> = steady::writing(&site, rate, || (0..seconds).map(sample).collect())?;
    let (resident, is_paused): (Vec<_>, Vec<_>) = samples.into_iter().unzip();
    let paused_for = is_paused.iter().rev().take_while(|&&it| it).count();
    let metrics = agent.metrics()?;
    let (fill, held) = (metrics.total("buffer_bytes")? as f64 / buffer as f64, metrics.total("records_in_flight")?);
    ensure!(paused_for > 0 && fill > 0.5, "it should have filled its buffer and paused; {fill:.2} of it is used");
    site.backend.set_outage(false);
    site.await_delivery(&mut agent)?;
    let peak_kib = agent.process.cost()?.peak_kib;
    site.finish(agent)?.check_exact()?;

    let highest = |samples: &[u64]| mib(samples.iter().max().copied().unwrap_or_default());
    let course = resident.chunks(resident.len().div_ceil(SAMPLES_SHOWN)).map(|part| format!("{:.1}", highest(part)));
    println!("  RSS through the outage, in MiB: {}", Vec::from_iter(course).join(" "));
    println!("  paused for the last {paused_for} s, with {held} records in {:.0}% of the buffer", fill * 100.0);
    let (early, late) = resident.split_at(resident.len() / 4);
    show_against("growth of RSS after the first quarter", highest(late) - highest(early), "MiB", TARGET_GROWTH_MIB);
    show("peak RSS, with the recovery", mib(peak_kib), "MiB");
    println!("  each of {} lines arrived once", site.written());
    Ok(())
}

fn under_a_tight_limit(program: &Path, limit_mib: u64) -> Result<()> {
    println!("\nOutage: {PIPELINES} pipelines with records of 1 MiB, under --memory-limit of {limit_mib} MiB");
    let mut site = Site::new(program, PIPELINES)?;
    site.launch.flags.push(("--memory-limit", limit_mib << 20));
    let mut spec = site.launch.pipelines.remove(0);
    for log in &site.logs {
        spec["sources"] = json!([{"podLogs": {"namespaces": [log.name]}}]);
        site.launch.pipelines.push(spec.clone());
    }
    let write_round = || {
        site.logs.iter().try_for_each(|log| log.write_as(LARGE_RECORDS_A_ROUND, |line| large_record(line, &log.name)))
    };

    write_round()?;
    let mut agent = site.launch.start()?;
    site.await_delivery(&mut agent)?;
    site.backend.set_outage(true);
    write_round()?;
    agent.await_all_buffered(0)?;
    site.backend.set_outage(false);
    write_round()?;
    site.await_delivery(&mut agent)?;
    let peak_kib = agent.process.cost()?.peak_kib;
    site.finish(agent)?.check_exact()?;

    show_against("peak RSS", mib(peak_kib), "MiB", limit_mib as f64);
    println!("  each of {} records arrived once, and whole", site.written());
    Ok(())
}

/// Random padding, which compression hardly shrinks. The message comes last, so a record that was cut is missing.
fn large_record(line: Line, writer: &str) -> String {
    let message = line.message(writer);
    let padding: String = (message.len()..LARGE_RECORD_BYTES).map(|_| fastrand::alphanumeric()).collect();
    format!(r#"{{"padding":"{padding}","msg":"{message}"}}"#)
}
