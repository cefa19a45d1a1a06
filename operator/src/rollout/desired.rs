//! A pipeline's spec once it is known to be usable, or why it is not.

use std::collections::BTreeSet;

use lockrise_api::{FieldError, PipelineSpec, RevisionSpec, SecretKeyRef, StepKind};
use lockrise_engine::{Condition, Program};

#[derive(Clone, Debug)]
pub struct Desired {
    pub spec: PipelineSpec,
    pub revision: RevisionSpec,
    pub hash: String,
    pub steps: Vec<StepKind>,
    pub secret_keys: BTreeSet<SecretKeyRef>,
}

/// Something that the user must put right. Until then, whatever runs keeps running.
#[derive(Clone, Debug)]
pub struct Problem {
    pub reason: &'static str,
    pub error: FieldError,
}

impl From<FieldError> for Problem {
    fn from(error: FieldError) -> Self {
        Self { reason: "InvalidSpec", error }
    }
}

impl Problem {
    pub fn fleet_not_found(fleet: &str) -> Self {
        let error = FieldError::new("spec.fleet", format!("there is no Fleet named {fleet:?}"));
        Self { reason: "FleetNotFound", error }
    }
}

impl Desired {
    /// Checks a spec with the same engine that agents run.
    pub fn validate(spec: &serde_json::Value) -> Result<Self, Problem> {
        let spec = PipelineSpec::parse(spec)?;
        let revision = spec.revision();
        Program::compile(&revision)?;
        if let Some(dropped) = &spec.rollout.expect.dropped {
            Condition::compile(dropped).map_err(|why| FieldError::new("spec.rollout.expect.dropped", why))?;
        }
        Ok(Self {
            hash: revision.hash(),
            steps: spec.rollout.plan()?,
            secret_keys: revision.secret_keys(),
            revision,
            spec,
        })
    }
}

#[cfg(test)]
#[path = "desired_tests.rs"]
mod tests;
