//! Releases and assignments for the rig.

use lockrise_protocol::{OffsetPolicy, PipelineAssignment, Release, Revision, Rollback, Trial};
use serde_json::{Value, json};

/// A release that reads every pod and sends to the sink `a`, with `changes` applied to its spec.
pub fn release(rollout: &str, changes: Value) -> Release {
    let mut spec = json!({"sources": [{"podLogs": {}}], "sinks": [sink("a", "a")]});
    spec.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    Release { rollout: rollout.into(), revision: Some(Revision { hash: rollout.into(), spec: spec.to_string() }) }
}

pub fn sink(name: &str, host: &str) -> Value {
    json!({"name": name, "otlp": {"endpoint": format!("http://{host}.invalid")}})
}

pub fn good() -> Release {
    release("good", json!({}))
}

pub fn dropping(rollout: &str, text: &str) -> Release {
    release(rollout, json!({"processors": [{"drop": {"when": format!("body.contains('{text}')")}}]}))
}

pub fn stable(release: Release) -> PipelineAssignment {
    PipelineAssignment { name: "clusterpipeline/test".into(), stable: Some(release), ..Default::default() }
}

pub fn trial(candidate: Release, delivers: bool) -> PipelineAssignment {
    let stage = format!("{}-{delivers}", candidate.rollout);
    let trial = Trial { candidate: Some(candidate), delivers, stage, ..Trial::default() };
    PipelineAssignment { trial: Some(trial), ..stable(good()) }
}

pub fn rolled_back(abandoned: Release, policy: OffsetPolicy) -> PipelineAssignment {
    PipelineAssignment {
        rollbacks: vec![Rollback { abandoned: Some(abandoned), policy: policy.into(), ..Rollback::default() }],
        ..stable(good())
    }
}

/// The records that the candidate dropped with no excuse.
pub fn dropped(comparison: &lockrise_protocol::Comparison) -> u64 {
    let harm = comparison.total.iter().flat_map(|total| &total.harm);
    harm.filter(|harm| harm.gate == "maxDropped").map(|harm| harm.amount).sum()
}
