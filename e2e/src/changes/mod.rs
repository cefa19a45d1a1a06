//! Realistic changes to a pipeline, and what the default gates must make of each. `docs/gates.md` shows the same table.

mod bad;
mod harmless;

use serde_json::{Value, json};

pub use self::bad::bad;
pub use self::harmless::harmless;

/// Where the sample applications and the backend are.
#[derive(Default)]
pub struct Site {
    pub namespace: String,
    pub other_namespace: String,
    pub endpoint: String,
    /// A port of the backend's on which nothing listens.
    pub dead_endpoint: String,
}

pub struct Change {
    pub what: &'static str,
    pub stable: Value,
    pub candidate: Value,
    /// A gate that must fail. `None` for a harmless change.
    pub gate: Option<&'static str>,
    /// Words that the failure must hold.
    pub names: &'static [&'static str],
    pub circumstance: Circumstance,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Circumstance {
    Usual,
    FallingTraffic,
    Outage,
}

impl Site {
    /// Every sample, with Java's traces joined, through these processors.
    fn spec(&self, processors: &[Value]) -> Value {
        json!({
            "sources": [{"podLogs": {"namespaces": [self.namespace], "multiline": {"presets": ["Java"]}}}],
            "processors": processors,
            "sinks": [{"name": "backend", "otlp": {"endpoint": self.endpoint}}],
        })
    }

    /// JSON is parsed, and then come these processors.
    fn parsing(&self, processors: &[Value]) -> Value {
        self.spec(&[&[parser()], processors].concat())
    }

    /// JSON is parsed, and the source has this option.
    fn reading(&self, option: &str, value: Value) -> Value {
        let mut spec = self.parsing(&[]);
        spec["sources"][0]["podLogs"][option] = value;
        spec
    }

    /// JSON is parsed, and the sink has this option.
    fn sending(&self, option: &str, value: Value) -> Value {
        let mut spec = self.parsing(&[]);
        spec["sinks"][0]["otlp"][option] = value;
        spec
    }

    /// From the pipeline that only parses JSON.
    fn change(&self, what: &'static str, candidate: Value) -> Change {
        let (stable, circumstance) = (self.parsing(&[]), Circumstance::Usual);
        Change { what, stable, candidate, gate: None, names: &[], circumstance }
    }
}

impl Change {
    fn instead_of(self, stable: Value) -> Self {
        Self { stable, ..self }
    }

    fn stopped_by(self, gate: &'static str, names: &'static [&'static str]) -> Self {
        Self { gate: Some(gate), names, ..self }
    }
}

fn parser() -> Value {
    json!({"parseJson": {}})
}

fn with(mut spec: Value, field: &str, value: Value) -> Value {
    spec[field] = value;
    spec
}

#[cfg(test)]
mod tests;
