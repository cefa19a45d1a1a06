//! What a pipeline does when it has more data than a sink takes.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::scalar::keywords;
use crate::{FieldError, LabelSelector, Size, is_default};

pub const MAX_SHED_RULES: usize = 16;

/// What happens when a sink cannot keep up. In order: retry, spill to the disk buffer, shed, pause. Each sink on each
/// node is treated on its own.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Delivery {
    /// Slows the pipeline down. It drops nothing.
    #[serde(skip_serializing_if = "is_default")]
    pub rate_limit: Option<RateLimit>,
    /// What may be dropped as the disk buffer fills, least important first. Records at ERROR or above go last.
    #[serde(skip_serializing_if = "is_default")]
    pub shed: Vec<ShedRule>,
    /// With a full buffer, Pause (the default) stops reading. DropOldest drops buffered records to make room.
    #[serde(skip_serializing_if = "is_default")]
    pub when_full: WhenFull,
}

/// A rate for each sink on each node. Set one limit or both.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct RateLimit {
    /// Records a second.
    #[serde(skip_serializing_if = "is_default")]
    pub records_per_second: Option<u32>,
    /// Bytes a second, such as 5Mi.
    #[serde(skip_serializing_if = "is_default")]
    pub bytes_per_second: Option<Size>,
    /// Send (the default) limits what the backend gets, after processors and compression. Read limits what is taken
    /// from the files.
    #[serde(skip_serializing_if = "is_default")]
    pub before: RateStage,
}

/// Records that may be shed. Every part that is set must match.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct ShedRule {
    /// A CEL condition on the record, after the processors.
    #[serde(skip_serializing_if = "is_default")]
    pub when: Option<String>,
    /// Pods, by their labels.
    #[serde(skip_serializing_if = "is_default")]
    pub selector: LabelSelector,
}

keywords! {
    #[derive(Default)]
    WhenFull {
        #[default]
        Pause = "Pause",
        DropOldest = "DropOldest",
    }
}

keywords! {
    #[derive(Default)]
    RateStage {
        Read = "Read",
        #[default]
        Send = "Send",
    }
}

impl Delivery {
    pub(crate) fn check(&self) -> Result<(), FieldError> {
        let refuse = |field: &str, message: &str| Err(FieldError::new(format!("spec.delivery.{field}"), message));
        match self.rate_limit.as_ref().map(|limit| (limit.records_per_second, limit.bytes_per_second)) {
            Some((None, None)) => return refuse("rateLimit", "set recordsPerSecond, bytesPerSecond or both"),
            Some((Some(0), _)) => return refuse("rateLimit.recordsPerSecond", "must be at least 1"),
            Some((_, Some(Size(0)))) => return refuse("rateLimit.bytesPerSecond", "must be at least 1"),
            _ => {}
        }
        if self.shed.len() > MAX_SHED_RULES {
            return refuse("shed", &format!("has {} rules, and the limit is {MAX_SHED_RULES}", self.shed.len()));
        }
        for (index, rule) in self.shed.iter().enumerate() {
            if is_default(rule) {
                return refuse(&format!("shed[{index}]"), "is empty; to shed everything write `when: 'true'`");
            }
            rule.selector.check(&format!("spec.delivery.shed[{index}].selector"))?;
        }
        Ok(())
    }
}
