//! How a good change moves through its steps.

use anyhow::{Result, ensure};
use lockrise_e2e::harness::{Role, Scene, spec};
use lockrise_e2e::wait;
use serde_json::{Value, json};

use crate::turn;

/// A harmless change that holds once it has passed a canary on one node.
pub fn pausing_change(scene: &Scene) -> Value {
    let rollout = spec::steps([spec::step("canary", "1s"), json!({"pause": {}})]);
    spec::changed(&scene.spec(), spec::remove_field("caller"), rollout)
}

#[test]
fn a_good_change_reaches_every_node_with_nothing_lost_and_no_restart() -> Result<()> {
    let _turn = turn::shared()?;
    let scene = Scene::new("good")?;
    let agents = scene.cluster.agents()?;
    let first = scene.start(&scene.spec())?;

    let half = json!({"canary": {"nodes": "50%", "duration": "1s"}});
    let rollout = spec::steps([spec::step("shadow", "1s"), spec::step("canary", "1s"), half]);
    let second = scene.pipeline.roll_out(&spec::changed(&scene.spec(), spec::remove_field("caller"), rollout))?;
    assert_ne!(second, first);
    scene.pipeline.await_everywhere(&second)?;

    for (writer, received) in scene.finish_exactly(|_| true)?.report.writers {
        let [with_caller, with_status] = ["caller", "status"].map(|key| received.attribute_counts[key]);
        assert!(with_caller < received.records(), "the change never reached {writer}");
        assert_eq!(with_status, received.records(), "{writer} lost another field");
    }
    assert_eq!(scene.cluster.agents()?, agents);
    assert!(scene.pipeline.status()?.rollbacks.is_empty());
    Ok(())
}

#[test]
fn a_pause_holds_until_its_candidate_is_promoted() -> Result<()> {
    let _turn = turn::shared()?;
    let scene = Scene::new("pause")?;
    let stable = scene.start(&scene.spec())?;
    scene.pipeline.apply(&pausing_change(&scene))?;
    let candidate = scene.pipeline.await_phase("Paused")?.candidate_revision;

    scene.pipeline.promote(&stable)?;
    scene.await_traffic()?;
    let status = scene.pipeline.status()?;
    assert_eq!((status.phase.as_str(), status.is("Ready")), ("Paused", false), "another revision was promoted");
    assert_eq!(scene.pipeline.nodes_running(&scene.cluster.agents()?, Role::Canary, &candidate)?.len(), 1);

    scene.pipeline.promote(&candidate)?;
    assert_eq!(scene.pipeline.await_ready()?.stable_revision, candidate);
    scene.pipeline.await_everywhere(&candidate)?;
    scene.finish_exactly(|_| true).map(drop)
}

/// Twice, with different nodes, so that no fixed order passes. Every node has a log that the pipeline selects.
#[test]
fn a_stage_picks_the_node_that_has_the_traffic() -> Result<()> {
    let _turn = turn::shared()?;
    for busy in [0, 1] {
        let scene = Scene::new("traffic")?;
        let busy = scene.writers.get(busy).expect("this test needs two nodes");
        scene.pipeline.roll_out(&scene.spec())?;
        busy.set_rate(100)?;
        wait::until("a few seconds of traffic", || {
            let records = scene.report()?.records;
            ensure!(records >= 300, "{records} records");
            Ok(())
        })?;

        // With no evidence asked for, nothing but the first choice puts the canary on the busy node.
        let mut change = pausing_change(&scene);
        change["rollout"]["analysis"] = json!({"minRecords": 0});
        scene.pipeline.apply(&change)?;
        let candidate = scene.pipeline.await_phase("Paused")?.candidate_revision;
        let canaries = scene.pipeline.nodes_running(&scene.cluster.agents()?, Role::Canary, &candidate)?;
        assert_eq!(canaries, [busy.node.as_str()]);
        scene.finish_exactly(|_| true)?;
    }
    Ok(())
}
