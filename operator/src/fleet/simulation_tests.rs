//! Random edits, restarts of the operator, deleted pods, outages and node churn, from a seed.

use lockrise_api::status::{Phase, StepType};
use serde_json::json;

use super::test_bench::Bench;
use crate::roster::PodPhase;

const BAD: [&str; 6] = ["crash", "missing", "forbidden", "mute", "blind", "no-roots"];

#[test]
fn only_staged_nodes_start_a_candidate_and_a_good_image_always_arrives() {
    for seed in 0..12 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut bench = Bench::new(random.usize(2..12));
        for second in 0..400 {
            disturb(&mut bench, &mut random, second);
            for _ in 0..random.usize(1..5) {
                let before = released(&bench);
                bench.reconcile();
                check_new_pods(&bench, &before, seed);
                if random.u8(..60) == 0 {
                    bench.restart_operator();
                }
            }
            bench.tick();
            let stable = bench.status.rollout.stable_revision.as_ref().unwrap();
            assert!(!BAD.iter().any(|bad| bench.history[stable]["containers"][0]["image"] == *bad), "seed {seed}");
        }

        bench.cluster.backend_is_down = false;
        bench.cluster.machines.iter_mut().for_each(|machine| machine.node.ready = true);
        bench.apply(json!({"image": "last"}));
        bench.until(|bench| bench.status.rollout.phase == Phase::RolledBack || bench.verdict() == "Ready AgentsReady");
        assert_eq!(bench.count("last"), bench.cluster.machines.len(), "seed {seed}: {:#?}", bench.status);
    }
}

fn disturb(bench: &mut Bench, random: &mut fastrand::Rng, second: u32) {
    let node = random.usize(..bench.cluster.machines.len());
    match random.u8(..120) {
        0..=1 => {
            let image = if random.bool() { format!("good-{second}") } else { BAD[random.usize(..BAD.len())].into() };
            let steps = json!([{"canary": {"nodes": random.u8(1..4), "duration": "5s"}}]);
            bench.apply(json!({"image": image, "rollout": {"steps": steps, "settle": "5s"}}));
        }
        2..=6 => bench.cluster.delete_pod(node),
        7 => bench.cluster.add_node("a"),
        8 => bench.cluster.machines[node].node.ready ^= true,
        9 => bench.cluster.backend_is_down ^= true,
        _ => {}
    }
}

/// By node: whether it has a pod that is past its gate.
fn released(bench: &Bench) -> Vec<bool> {
    let pods = bench.cluster.machines.iter().map(|machine| machine.pod.as_ref());
    pods.map(|pod| pod.is_some_and(|pod| pod.facts.phase != PodPhase::Gated)).collect()
}

fn check_new_pods(bench: &Bench, were_released: &[bool], seed: u64) {
    let rollout = &bench.status.rollout;
    let is_settling = rollout.candidate.as_ref().is_some_and(|it| it.step_type == StepType::Settle);
    for (machine, _) in bench.cluster.machines.iter().zip(were_released).filter(|(_, was)| !**was) {
        let Some(pod) = machine.pod.as_ref().filter(|pod| pod.facts.phase == PodPhase::Starting) else { continue };
        let is_staged = rollout.candidate.as_ref().is_some_and(|it| it.delivering.contains(&machine.node.id));
        let allowed = if is_staged || is_settling { &rollout.candidate_revision } else { &rollout.stable_revision };
        assert_eq!(Some(&pod.facts.revision), allowed.as_ref(), "seed {seed}");
    }
    // Only a settling candidate is ever made without a gate.
    let (template, ..) = bench.cluster.daemon_set.as_ref().unwrap();
    let is_candidate = rollout.candidate_revision.as_ref() == Some(&template.revision);
    assert!(!is_candidate || template.is_gated || is_settling, "seed {seed}");
}
