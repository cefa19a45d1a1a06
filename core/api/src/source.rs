//! Where a pipeline's records come from.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{FieldError, LabelSelector, is_default};

/// One source. A log that several sources select is read once.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Source {
    /// The standard output and standard error of containers. `{}` is every pod.
    pub pod_logs: PodLogs,
}

/// The pods whose logs are read. Every part that is set must match.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct PodLogs {
    /// Namespaces, by name. Empty means all.
    #[serde(skip_serializing_if = "is_default")]
    pub namespaces: Vec<String>,
    /// Namespaces, by their labels.
    #[serde(skip_serializing_if = "is_default")]
    pub namespace_selector: LabelSelector,
    /// Pods, by their labels.
    #[serde(skip_serializing_if = "is_default")]
    pub selector: LabelSelector,
    /// Containers, by name. Empty means all.
    #[serde(skip_serializing_if = "is_default")]
    pub containers: Vec<String>,
    /// Containers that match any entry are left out. So is a pod annotated `lockrise.dev/exclude: "true"`.
    #[serde(skip_serializing_if = "is_default")]
    pub exclude: Vec<PodMatch>,
    /// Also read the logs of Lockrise's own agents. Off by default, so that errors cannot feed themselves.
    #[serde(skip_serializing_if = "is_default")]
    pub include_agents: bool,
}

/// A set of containers. Every part that is set must match.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct PodMatch {
    /// Namespaces, by name.
    #[serde(skip_serializing_if = "is_default")]
    pub namespaces: Vec<String>,
    /// Namespaces, by their labels.
    #[serde(skip_serializing_if = "is_default")]
    pub namespace_selector: LabelSelector,
    /// Pods, by their labels.
    #[serde(skip_serializing_if = "is_default")]
    pub selector: LabelSelector,
    /// Containers, by name.
    #[serde(skip_serializing_if = "is_default")]
    pub containers: Vec<String>,
}

impl PodLogs {
    /// What is selected before exclusions.
    pub fn included(&self) -> PodMatch {
        PodMatch {
            namespaces: self.namespaces.clone(),
            namespace_selector: self.namespace_selector.clone(),
            selector: self.selector.clone(),
            containers: self.containers.clone(),
        }
    }

    pub(crate) fn check(&self, path: &str) -> Result<(), FieldError> {
        self.included().check(path)?;
        for (index, exclusion) in self.exclude.iter().enumerate() {
            let path = format!("{path}.exclude[{index}]");
            if is_default(exclusion) {
                return Err(FieldError::new(path, "is empty, so it would exclude every pod"));
            }
            exclusion.check(&path)?;
        }
        Ok(())
    }
}

impl PodMatch {
    fn check(&self, path: &str) -> Result<(), FieldError> {
        for (field, names) in [("namespaces", &self.namespaces), ("containers", &self.containers)] {
            // A name that Kubernetes would refuse can never match, and would silently select nothing.
            if let Some((index, name)) = names.iter().enumerate().find(|(_, name)| !is_dns_label(name)) {
                let message = format!("{name:?} is not a Kubernetes name: use lower case, digits and '-', no patterns");
                return Err(FieldError::new(format!("{path}.{field}[{index}]"), message));
            }
        }
        self.namespace_selector.check(&format!("{path}.namespaceSelector"))?;
        self.selector.check(&format!("{path}.selector"))
    }
}

fn is_dns_label(name: &str) -> bool {
    (1..=63).contains(&name.len()) && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
}
