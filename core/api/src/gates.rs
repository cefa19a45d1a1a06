//! The limits that a change must keep, and what the user declares it is meant to do.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Percent, is_default};

/// The gates that a change must pass.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Analysis {
    /// A stage waits until it has compared this many records, summed over its agents. The default is 100. 0 is off.
    pub min_records: u64,
    /// The share of stable's records that the candidate may drop. The default is 5%. DEBUG and TRACE records, and
    /// those declared in `expect.dropped`, are left out of the count.
    pub max_dropped: Percent,
}

impl Default for Analysis {
    fn default() -> Self {
        Self { min_records: 100, max_dropped: Percent(5.0) }
    }
}

/// Loss that is meant.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Expect {
    /// A CEL condition: records that the change is meant to drop, as the processor that drops them sees them.
    #[serde(skip_serializing_if = "is_default")]
    pub dropped: Option<String>,
}
