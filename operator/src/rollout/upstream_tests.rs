use lockrise_api::status::Phase;
use serde_json::{Value, json};

use super::Upstream;
use crate::rollout::awaited;
use crate::rollout::test_bench::*;

fn wait_for() -> Value {
    json!({"waitFor": {"kubeconfigSecret": "staging"}})
}

/// Both run version 0. Each then gets `versions`, in its own order, under the release name.
fn clusters(versions: [u32; 2], release: Option<&str>) -> (Bench, Bench) {
    let (mut staging, mut production) = (Bench::stable(1), Bench::stable(3));
    staging.uid = "5a5a5a5a-0000".to_owned();
    staging.apply(spec(versions[0], json!({"steps": [], "release": release})));
    staging.obey();
    production.apply(spec(versions[1], json!({"steps": [wait_for(), canary(1)], "release": release})));
    (staging, production)
}

fn look(production: &mut Bench, staging: &Bench) {
    let step = awaited(&production.status, production.desired.as_ref().unwrap()).unwrap().clone();
    production.upstream = Some(Upstream { step, status: Ok(staging.status.clone()) });
    production.decide();
}

#[test]
fn it_holds_until_the_same_release_is_stable_there() {
    for (versions, release) in [([1, 1], None), ([1, 2], Some("v2"))] {
        let (mut staging, mut production) = clusters(versions, release);
        production.requests.promote = Some(hash(versions[1]));
        look(&mut production, &staging);
        production.wait(100_000);
        assert_eq!((production.condition(), production.step()), (("Reconciling", "WaitingForCluster"), Some(0)));
        production.assert_says("where it is being rolled out");
        assert!(production.assignments().iter().all(|assignment| assignment.trial.is_none()));

        staging.pass_step();
        look(&mut production, &staging);
        assert_eq!(production.step(), Some(1));
    }
}

#[test]
fn it_fails_if_the_release_was_rolled_back_there() {
    let endings: [fn(&mut Bench); 2] = [
        |staging| staging.compare(0, 200, 180),
        |staging| {
            staging.pass_step();
            staging.apply(spec(0, json!({"release": "v1"})));
        },
    ];
    for end in endings {
        for (versions, release) in [([1, 1], None), ([1, 2], Some("v2"))] {
            let (mut staging, mut production) = clusters(versions, release);
            end(&mut staging);
            look(&mut production, &staging);
            assert_eq!(production.condition(), ("Stalled", "UpstreamRolledBack"));
            production.assert_says("was rolled back on the cluster of Secret staging");
        }
    }
}

#[test]
fn a_retry_there_that_succeeds_outweighs_the_rollback() {
    let (mut staging, mut production) = clusters([1, 1], None);
    staging.compare(0, 200, 180);
    staging.requests.retry = Some(hash(1));
    staging.decide();
    look(&mut production, &staging);
    assert_eq!(production.step(), Some(0));
    staging.pass_step();
    look(&mut production, &staging);
    assert_eq!(production.step(), Some(1));
}

#[test]
fn another_release_there_neither_passes_nor_fails() {
    let (mut staging, mut production) = clusters([1, 1], None);
    staging.apply(spec(2, json!({"steps": []})));
    staging.pass_step();
    look(&mut production, &staging);
    assert_eq!((production.status.phase, production.step()), (Phase::Progressing, Some(0)));
    production.assert_says(&format!("which runs revision {}", hash(2)));
}

#[test]
fn a_release_name_that_was_not_changed_proves_nothing() {
    let (mut staging, mut production) = (Bench::stable(1), Bench::stable(1));
    for cluster in [&mut staging, &mut production] {
        cluster.apply(spec(0, json!({"release": "v1"})));
    }
    production.apply(spec(1, json!({"steps": [wait_for()], "release": "v1"})));
    look(&mut production, &staging);
    production.assert_says("set a new spec.rollout.release");
}

#[test]
fn a_cluster_that_cannot_be_read_holds_and_warns() {
    let (staging, mut production) = clusters([1, 1], None);
    look(&mut production, &staging);
    production.upstream.as_mut().unwrap().status = Err("it does not answer".to_owned());
    production.wait(100_000);
    assert_eq!(production.condition(), ("Reconciling", "ClusterUnreadable"));
    assert!(production.events.last().unwrap().is_warning);
}

#[test]
fn a_second_attempt_here_waits_for_the_second_attempt_there() {
    let (mut staging, mut production) = clusters([1, 1], None);
    staging.compare(0, 200, 180);
    look(&mut production, &staging);
    for cluster in [&mut production, &mut staging] {
        cluster.wait(600);
    }
    production.generation += 1;
    production.decide();
    look(&mut production, &staging);
    assert_eq!(production.condition(), ("Reconciling", "WaitingForCluster"));

    staging.generation += 1;
    staging.decide();
    staging.obey();
    staging.compare(0, 200, 180);
    look(&mut production, &staging);
    assert_eq!(production.condition(), ("Stalled", "UpstreamRolledBack"));
}
