//! A change to the agents themselves takes steps, loses and repeats no line, and goes back if it is bad.

use anyhow::{Result, ensure};
use lockrise_e2e::harness::{Agent, Applied, SYSTEM_NAMESPACE, Scene, Status, spec};
use lockrise_e2e::wait;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::turn;

/// A fleet of the scene's own, which runs its pipeline.
struct Fleet<'a> {
    scene: &'a Scene,
    pipeline: Value,
    _applied: Applied,
}

impl<'a> Fleet<'a> {
    fn start(scene: &'a Scene) -> Result<Self> {
        let applied = scene.start_fleet(Self::spec(json!({})))?;
        let mut pipeline = scene.spec();
        pipeline["fleet"] = json!(scene.namespace());
        scene.start(&pipeline)?;
        Ok(Self { scene, pipeline, _applied: applied })
    }

    fn spec(mut settings: Value) -> Value {
        settings["storage"] = json!({"bufferSize": "16Mi"});
        settings
    }

    fn apply(&self, settings: Value) -> Result<()> {
        let (metadata, spec) = (json!({"name": self.scene.namespace()}), Self::spec(settings));
        let fleet = json!({"apiVersion": "lockrise.dev/v1alpha1", "kind": "Fleet", "metadata": metadata, "spec": spec});
        self.scene.cluster.apply(&fleet)
    }

    fn await_status(&self, what: &str, holds: impl Fn(&Status) -> bool) -> Result<Status> {
        wait::until(&format!("the fleet to be {what}"), || {
            let fleet: Value =
                self.scene.cluster.get(&format!("/apis/lockrise.dev/v1alpha1/fleets/{}", self.scene.namespace()))?;
            let is_current = fleet["metadata"]["generation"] == fleet["status"]["observedGeneration"];
            let status = Status::deserialize(&fleet["status"])?;
            ensure!(is_current && holds(&status), "{:#}", fleet["status"]);
            Ok(status)
        })
    }

    /// The agents of a revision, once every node has a ready agent.
    fn agents_on(&self, revision: &str) -> Result<Vec<Agent>> {
        let mut agents = self.scene.pipeline.agents()?;
        let pods = self.scene.cluster.pods(SYSTEM_NAMESPACE, &format!("lockrise.dev/revision={revision}"))?;
        agents.retain(|agent| pods.iter().any(|pod| pod.metadata.name.as_ref() == Some(&agent.pod)));
        Ok(agents)
    }

    /// The change reaches one node, is rolled back for `cause`, and leaves every node on stable.
    fn expect_rollback(&self, mut settings: Value, max_silence: &str, cause: &str) -> Result<()> {
        let before = self.scene.pipeline.agents()?;
        settings["rollout"] = json!({"analysis": {"maxSilence": max_silence}});
        self.apply(settings)?;
        let status = self.await_status("rolled back", |status| status.phase == "RolledBack")?;
        assert!(status.is("Stalled") && status.message.contains(cause), "{}", status.message);
        println!("{}", status.message);

        let after = wait::until("every agent to be on stable", || {
            let after = self.agents_on(&status.stable_revision)?;
            ensure!(after.len() == before.len(), "{after:?}");
            Ok(after)
        })?;
        assert_eq!(after.iter().filter(|agent| !before.contains(agent)).count(), 1, "{before:?} {after:?}");
        Ok(())
    }

    /// Agents were replaced, so their own counts are partial. The backend's is not.
    fn finish_exactly(&self) -> Result<()> {
        let outcome = self.scene.finish(|_| true)?;
        ensure!(outcome.total.is_exact(), "{:#?}", outcome.by_writer);
        println!("{:?}", outcome.total);
        Ok(())
    }
}

#[test]
fn pods_that_cannot_start_go_back_and_a_good_change_replaces_each_agent_once() -> Result<()> {
    let _turn = turn::shared()?;
    let scene = Scene::new("fleet-good")?;
    let fleet = Fleet::start(&scene)?;
    let (cluster, name, nodes) = (&scene.cluster, scene.namespace(), scene.pipeline.agents()?.len());

    fleet.apply(json!({"resources": {"requests": {"memory": "2Gi"}, "limits": {"memory": "1Gi"}}}))?;
    let refused = fleet.await_status("invalid", |status| status.phase == "Invalid")?;
    assert!(refused.message.contains("memory limit"), "{}", refused.message);

    fleet.expect_rollback(json!({"resources": {"requests": {"cpu": 100_000}}}), "5s", "Unschedulable")?;
    let absent = json!({"image": "localhost/absent:1", "imagePullPolicy": "Never"});
    fleet.expect_rollback(absent, "5s", "ErrImageNeverPull")?;

    let rollout = spec::steps([spec::step("canary", "1s"), json!({"pause": {}})]);
    fleet.apply(json!({"memoryLimit": "256Mi", "rollout": rollout}))?;
    let paused = fleet.await_status("paused", |status| status.phase == "Paused")?;
    let (canaries, others) = (fleet.agents_on(&paused.candidate_revision)?, fleet.agents_on(&paused.stable_revision)?);
    assert_eq!((canaries.len(), others.len()), (1, nodes - 1));

    cluster.kubectl(&["delete", "pod", "--namespace", SYSTEM_NAMESPACE, &others[0].pod])?;
    let returned = fleet.agents_on(&paused.stable_revision)?;
    assert!(returned.len() == others.len() && !returned.contains(&others[0]), "{returned:?}");

    let promotion = format!("lockrise.dev/promote={}", paused.candidate_revision);
    cluster.kubectl(&["annotate", &format!("fleet.lockrise.dev/{name}"), &promotion])?;
    assert_eq!(fleet.await_status("ready", |status| status.is("Ready"))?.stable_revision, paused.candidate_revision);
    let promoted = fleet.agents_on(&paused.candidate_revision)?;
    assert!(promoted.len() == nodes && promoted.contains(&canaries[0]), "{promoted:?}");

    // This fails unless it is an ordinary DaemonSet again, with every pod up to date.
    let status = ["rollout", "status", "--namespace", SYSTEM_NAMESPACE, &format!("daemonset/lockrise-agent-{name}")];
    wait::until("the DaemonSet to be at rest", || cluster.kubectl(&status))?;
    fleet.finish_exactly()?;
    assert_eq!(scene.pipeline.agents()?, promoted);
    Ok(())
}

#[test]
fn an_image_that_crashes_and_one_that_delivers_nothing_are_taken_back() -> Result<()> {
    let _turn = turn::shared()?;
    let scene = Scene::new("fleet-bad")?;
    let fleet = Fleet::start(&scene)?;
    // A pipeline's rollout is on every node meanwhile, and must not be blamed.
    let steps = spec::steps([json!({"canary": {"nodes": "100%", "duration": "1s"}}), json!({"pause": {}})]);
    scene.pipeline.apply(&spec::changed(&fleet.pipeline, spec::remove_field("caller"), steps))?;
    let candidate = scene.pipeline.await_phase("Paused")?.candidate_revision;

    let idler = &scene.cluster.test_image;
    for (image, cause) in [(&format!("{idler}-crash"), "gate restarts failed"), (idler, "gate delivery failed")] {
        // Every agent has a sink that is delivering, so whichever is picked has that to live up to.
        scene.await_traffic()?;
        fleet.expect_rollback(json!({"image": image}), "15s", cause)?;
    }

    scene.pipeline.promote(&candidate)?;
    assert_eq!(scene.pipeline.await_ready()?.stable_revision, candidate);
    fleet.finish_exactly()
}
