//! The Lockrise resources: their types, defaults and the revision hash. No I/O.

mod error;
pub mod manifest;
mod pipeline;
mod processor;
mod revision;
mod rollout;
mod scalar;
mod selector;
mod sink;
mod source;

pub use error::{FieldError, from_value};
pub use pipeline::{DEFAULT_FLEET, PipelineSpec};
pub use processor::{Action, DropRecords, ParseJson, Processor, ProcessorStep, RemoveFields};
pub use revision::RevisionSpec;
pub use rollout::{Analysis, Expect, OffsetPolicy, Pause, RollbackPolicy, Rollout, Stage, Step, StepKind};
pub use scalar::{Duration, NodeCount, Percent};
pub use selector::{LabelSelector, Labels, Requirement, SelectorOperator};
pub use sink::{Compression, OtlpSink, Protocol, Sink};
pub use source::{PodLogs, PodMatch, Source};

pub const GROUP: &str = "lockrise.dev";
pub const VERSION: &str = "v1alpha1";
pub const API_VERSION: &str = "lockrise.dev/v1alpha1";

/// On every agent pod: the fleet that it belongs to.
pub const FLEET_LABEL: &str = "lockrise.dev/fleet";
/// A pod with this annotation set to `true` is left out of every `podLogs` source.
pub const EXCLUDE_ANNOTATION: &str = "lockrise.dev/exclude";

/// Keeps defaults out of the serialised form, so that a field added later changes no revision's hash.
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
