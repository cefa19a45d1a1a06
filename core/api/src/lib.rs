//! The Lockrise resources: their types, defaults and the revision hash. No I/O.

mod delivery;
mod error;
mod fleet;
mod header;
pub mod manifest;
mod pipeline;
mod processor;
mod reading;
mod revision;
mod rollout;
mod scalar;
mod secret;
mod selector;
mod sink;
mod source;
pub mod status;
mod volume;

pub use delivery::{Delivery, MAX_SHED_RULES, RateLimit, RateStage, ShedRule, WhenFull};
pub use error::{FieldError, from_value};
pub use fleet::{FleetMode, FleetSpec, PullPolicy, Quantity, Resources, Toleration};
pub use header::{Header, HeaderRule, HeaderSource, is_header_text};
pub use pipeline::{DEFAULT_FLEET, PipelineSpec};
pub use processor::{Action, DropRecords, ParseJson, Processor, ProcessorStep, RemoveFields};
pub use reading::{Multiline, Preset, Reading, StartAt};
pub use revision::RevisionSpec;
pub use rollout::{Analysis, Expect, OffsetPolicy, Pause, RollbackPolicy, Rollout, Stage, Step, StepKind};
pub use scalar::{Duration, NodeCount, Percent, Size};
pub use secret::{CA_SECRET, SINK_SECRET_LABEL, SecretKeyRef, SecretValues};
pub use selector::{LabelSelector, Labels, Requirement, SelectorOperator};
pub use sink::{Compression, FileSink, OtlpSink, Protocol, Sink, SinkKind, Tls};
pub use source::{Files, PodLogs, PodMatch, Source, SourceKind};
pub use volume::{Claim, EmptyDir, HostFolder, StateVolume, Storage};

pub const GROUP: &str = "lockrise.dev";
pub const VERSION: &str = "v1alpha1";
pub const API_VERSION: &str = "lockrise.dev/v1alpha1";

/// On every agent pod: the fleet that it belongs to.
pub const FLEET_LABEL: &str = "lockrise.dev/fleet";
/// A pod with this annotation set to `true` is left out of every `podLogs` source.
pub const EXCLUDE_ANNOTATION: &str = "lockrise.dev/exclude";
/// On a pipeline, with the candidate's revision as its value: ends a pause.
pub const PROMOTE_ANNOTATION: &str = "lockrise.dev/promote";
/// On a pipeline, with a rolled-back revision as its value: tries it again.
pub const RETRY_ANNOTATION: &str = "lockrise.dev/retry";

/// Keeps defaults out of the serialised form, so that a field added later changes no revision's hash.
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
