//! What a pipeline does to data: framing, processors, OTLP encoding and the comparison of two revisions.
//!
//! No I/O and no clock, and no result depends on where a batch ends. A replay therefore sees what the live run saw.

mod batch;
mod compare;
mod condition;
mod container_line;
mod frame;
mod otlp;
mod processor;
mod program;
mod replay;
mod resource;
mod selection;
mod severity;
#[cfg(test)]
mod testing;
mod time;

pub use batch::{Anomalies, Batch};
pub use compare::{Comparison, compare};
pub use condition::Condition;
pub use frame::{FileId, MAX_RECORD_BYTES, Position};
pub use program::Program;
pub use replay::{Abandoned, ReplayCounts, replay};
pub use resource::{Resource, ResourceValue};
pub use selection::{Container, Selection};
