//! An agent that crashes or falls silent on a canary takes it back. `table.rs` covers sinks and backlogs.

use anyhow::{Context, Result};
use lockrise_e2e::harness::{Agent, Applied, Inspector, Role, SYSTEM_NAMESPACE, Scene, spec};
use lockrise_e2e::wait;
use serde_json::json;

use crate::{ENDLESS, turn};

/// A harmless change on one agent of the scene's own fleet, so that no other test's agents are hurt.
fn start_canary(scene: &Scene) -> Result<(Applied, Agent)> {
    let fleet = scene.start_fleet(json!({"storage": {"bufferSize": "1Mi"}}))?;
    let mut stable = scene.spec();
    stable["fleet"] = json!(scene.namespace());
    scene.start(&stable)?;
    let agent = scene.pipeline.agents()?.into_iter().find(|it| it.node == scene.writers[0].node).context("no agent")?;
    let step = json!({"canary": {"duration": ENDLESS, "nodeSelector": {"matchLabels": {"kubernetes.io/hostname": agent.node}}}});
    scene.pipeline.apply(&spec::changed(&stable, spec::remove_field("caller"), spec::steps([step])))?;
    wait::until("the canary", || scene.pipeline.revision_on(&agent, Role::Canary)?.context("it has not begun"))?;
    Ok((fleet, agent))
}

#[test]
fn a_crash_on_the_canary_rolls_back() -> Result<()> {
    let _turn = turn::shared()?;
    let scene = Scene::on_nodes("crash", 1)?;
    let (_fleet, agent) = start_canary(&scene)?;
    Inspector::start(&scene.cluster, &scene.writers[0], &agent)?.kill_agent()?;

    let message = scene.pipeline.await_phase("RolledBack")?.message;
    assert!(message.contains(&format!("gate restarts failed: the agent on {} crashed", agent.node)), "{message}");
    scene.pipeline.await_replay()?;
    assert_eq!(scene.finish(|_| true)?.total.missing, 0);
    Ok(())
}

#[test]
fn silence_on_the_canary_rolls_back() -> Result<()> {
    let _turn = turn::shared()?;
    let scene = Scene::on_nodes("silence", 1)?;
    let (_fleet, agent) = start_canary(&scene)?;
    scene.writers[0].set_rate(0)?;
    // The kubelet stops the agent politely, and has nothing to start in its place.
    let patch = json!([
        {"op": "replace", "path": "/spec/containers/0/image", "value": "localhost/absent:none"},
    ]);
    let pod = format!("pod/{}", agent.pod);
    scene.cluster.kubectl(&[
        "patch",
        "--namespace",
        SYSTEM_NAMESPACE,
        &pod,
        "--type=json",
        "--patch",
        &patch.to_string(),
    ])?;

    let message = scene.pipeline.await_phase("RolledBack")?.message;
    assert!(message.contains(&format!("gate silence failed: the agent on {}", agent.node)), "{message}");
    Ok(())
}
