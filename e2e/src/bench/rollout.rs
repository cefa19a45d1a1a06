//! How soon after `kubectl apply` a change runs on an agent, and how soon a bad one is refused or taken back.

use std::time::{Duration, Instant, SystemTime};

use anyhow::{Result, ensure};
use serde_json::json;

use super::median;
use crate::harness::spec::{self, INVERTED_FILTER};
use crate::harness::{Agent, Role, Scene};
use crate::wait;

const RUNS: usize = 5;

pub fn run() -> Result<()> {
    let scene = Scene::new("bench")?;
    let stable = scene.start(&scene.spec())?;
    let agents = scene.cluster.agents()?;
    let (mut starts, mut refusals, mut returns) = (Vec::new(), Vec::new(), Vec::new());
    for run in 0..RUNS {
        let back_to_stable =
            || scene.pipeline.roll_out(&scene.spec()).and_then(|_| scene.pipeline.await_everywhere(&stable));
        starts.push(time_to_first_agent(&scene, &agents, run)?);
        back_to_stable()?;
        refusals.push(time_to_refusal(&scene, run)?);
        back_to_stable()?;
        returns.push(time_back_to_stable(&scene, &agents, run)?);
        scene.pipeline.await_replay()?;
        back_to_stable()?;
    }
    scene.finish_exactly(|_| true)?;

    println!("\nRollouts on {} nodes: {RUNS} runs", agents.len());
    println!("  {:<40}{:>9}{:>9}", "", "median", "worst");
    for (what, times) in [
        ("apply to the first agent on it", starts),
        ("apply to the shadow step's refusal", refusals),
        ("failed gate to every agent on stable", returns),
    ] {
        let worst = times.iter().max().copied().unwrap_or_default();
        println!("  {what:<40}{:>7.2} s{:>7.2} s", median(times).as_secs_f32(), worst.as_secs_f32());
    }
    Ok(())
}

// Both take the default rollout, and make a revision that no agent has seen.

fn time_to_first_agent(scene: &Scene, agents: &[Agent], run: usize) -> Result<Duration> {
    let start = Instant::now();
    scene.pipeline.apply(&spec::changed(&scene.spec(), spec::remove_field(&format!("field{run}")), json!({})))?;
    wait::closely_until("an agent to run the candidate", || {
        for agent in agents {
            if scene.pipeline.revision_on(agent, Role::Shadow)?.is_some() {
                return Ok(start.elapsed());
            }
        }
        anyhow::bail!("none does")
    })
}

fn time_to_refusal(scene: &Scene, run: usize) -> Result<Duration> {
    let mut filter = spec::drop_when(INVERTED_FILTER);
    filter["name"] = json!(format!("inverted-{run}"));
    let start = Instant::now();
    scene.pipeline.apply(&spec::changed(&scene.spec(), filter, json!({})))?;
    wait::closely_until("the refusal", || {
        let status = scene.pipeline.status()?;
        ensure!(status.phase == "RolledBack", "{status:#?}");
        Ok(start.elapsed())
    })
}

/// From the operator's verdict, by its own clock, until polling finds no agent on the candidate.
fn time_back_to_stable(scene: &Scene, agents: &[Agent], run: usize) -> Result<Duration> {
    let mut filter = spec::drop_when(INVERTED_FILTER);
    filter["name"] = json!(format!("everywhere-{run}"));
    let change =
        |on_failure| spec::changed(&scene.spec(), filter.clone(), json!({"steps": [], "onFailure": on_failure}));
    // Paused, it stays until every agent has it. The edit then lets the failure take its course.
    scene.pipeline.apply(&change("Pause"))?;
    let candidate = scene.pipeline.await_phase("Paused")?.candidate_revision;
    let await_canaries = |count| {
        wait::closely_until("the agents to swap", || {
            let nodes = scene.pipeline.nodes_running(agents, Role::Canary, &candidate)?;
            ensure!(nodes.len() == count, "{nodes:?} have the candidate");
            Ok(SystemTime::now())
        })
    };
    await_canaries(agents.len())?;
    scene.pipeline.apply(&change("Rollback"))?;
    let back = await_canaries(0)?;
    let verdict: jiff::Timestamp = scene.pipeline.await_replay()?.time.parse()?;
    Ok(back.duration_since(SystemTime::UNIX_EPOCH + Duration::from_millis(verdict.as_millisecond().try_into()?))?)
}
