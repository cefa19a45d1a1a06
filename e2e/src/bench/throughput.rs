//! Records per CPU-second of the agent, beside the read-and-write limit and Fluent Bit.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;

use super::collector::Collector;
use super::workload::{Input, Workload};
use super::{limit, median};
use crate::local::Cost;

const RUNS: usize = 3;

#[derive(clap::Args)]
pub struct Options {
    #[arg(required = true)]
    workloads: Vec<Workload>,
    /// The `lockrise-agent` program.
    #[arg(long)]
    agent: PathBuf,
    /// The `fluent-bit` program. Without it, there is no comparison.
    #[arg(long)]
    fluent_bit: Option<PathBuf>,
    /// Input lines, over all files.
    #[arg(long, default_value_t = 2_000_000, value_parser = clap::value_parser!(u64).range(100..))]
    lines: u64,
}

pub fn run(options: &Options) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let input = Input::generate(folder.path(), options.lines)?;
    println!("{} lines of {} bytes in {} files", input.lines, input.bytes / input.lines, input.files.len());
    let mut collectors = vec![Collector::Lockrise(options.agent.clone())];
    match &options.fluent_bit {
        Some(program) => collectors.push(Collector::FluentBit(program.clone())),
        None => println!("Fluent Bit is left out: FLUENT_BIT does not name its program"),
    }
    options.workloads.iter().try_for_each(|&workload| compare(workload, &input, &collectors))
}

fn compare(workload: Workload, input: &Input, collectors: &[Collector]) -> Result<()> {
    println!("\n{workload:?}: the median of {RUNS} runs, each checked for {} records", input.expected(workload));
    let mut limits = Vec::new();
    let mut costs = vec![Vec::<Cost>::new(); collectors.len()];
    // In turns, so that a change in the machine's mood falls on all alike.
    for _ in 0..RUNS {
        limits.push(limit::measure(input)?);
        for (collector, costs) in collectors.iter().zip(&mut costs) {
            costs.push(collector.measure(workload, input)?);
        }
    }

    let rate = |cpu: Duration| input.lines as f64 / cpu.as_secs_f64();
    let ours = rate(median(costs[0].iter().map(|cost| cost.cpu)));
    let row = |name: &str, mut times: Vec<Duration>, peak: String| {
        times.sort();
        let range = format!("{:.0} to {:.0}", rate(times[RUNS - 1]), rate(times[0]));
        let middle = rate(median(times));
        println!("  {name:<22}{middle:>14.0}{range:>24}{peak:>11}{:>13.2}x", ours / middle);
    };
    println!("  {:<22}{:>14}{:>24}{:>11}{:>14}", "", "records/CPU-s", "range", "peak RSS", "Lockrise is");
    for (collector, costs) in collectors.iter().zip(&costs) {
        let peak = format!("{} MiB", median(costs.iter().map(|cost| cost.peak_kib)).div_ceil(1024));
        row(collector.name(), costs.iter().map(|cost| cost.cpu).collect(), peak);
    }
    row("read + memchr + write", limits, String::new());
    Ok(())
}
