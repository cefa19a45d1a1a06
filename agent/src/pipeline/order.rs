//! Work that a pipeline hands to the runtime, and how it is told of the result.

use std::sync::Arc;

use tokio::sync::watch;

use super::plan::{Destination, Release};
use crate::logs::LogKey;
use crate::worker::{Job, Progress};

pub struct Order {
    pub ticket: Ticket,
    pub job: Job,
    /// Changes when the request should be given up, so that another revision can read the range.
    pub withdraw: watch::Receiver<()>,
}

#[derive(Clone)]
pub struct Ticket {
    pub pipeline: Arc<str>,
    /// `None` for a job that sends nothing.
    pub destination: Option<Arc<Destination>>,
    pub(super) task: Task,
    /// The lane or the observer. One that has since been replaced ignores the result.
    pub(super) owner: Owner,
    pub(super) logs: Vec<Arc<LogKey>>,
}

#[derive(Clone)]
pub(super) enum Task {
    Live(Release),
    Replay { rollout: String, restored: Release },
    Observe,
}

/// Equal only to its own clones.
#[derive(Clone, Default)]
pub(super) struct Owner(Arc<()>);

impl PartialEq for Owner {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

pub enum Completion {
    Acknowledged {
        progress: Vec<Progress>,
        rejected: u64,
    },
    Withdrawn {
        records: u64,
    },
    /// The job itself failed. Nothing was sent.
    Failed,
}

/// A probe of a sink that a candidate changes. It ends with the trial.
pub struct Probe {
    pub destination: Arc<Destination>,
    pub trial_ended: watch::Receiver<()>,
}

/// What each lane may have in flight.
#[derive(Clone, Copy, Debug)]
pub struct Share {
    pub jobs: usize,
    pub job_bytes: usize,
}

impl Share {
    /// Requests in flight on a node, shared equally so that a dead backend takes nothing from the others.
    const TOTAL_BYTES: usize = 32 << 20;
    /// Large enough that the cost of a request vanishes, and well under gRPC's usual 4 MiB.
    const MAX_JOB_BYTES: usize = 1 << 20;
    const MIN_JOB_BYTES: usize = 64 << 10;
    /// Keeps the workers busy while other requests wait for the backend.
    const MAX_JOBS: usize = 4;

    pub fn among(lanes: usize) -> Self {
        let bytes = Self::TOTAL_BYTES / lanes.max(1);
        let jobs = (bytes / Self::MAX_JOB_BYTES).clamp(1, Self::MAX_JOBS);
        Self { jobs, job_bytes: (bytes / jobs).clamp(Self::MIN_JOB_BYTES, Self::MAX_JOB_BYTES) }
    }

    /// A job for `destination`, which may have found that its backend wants smaller requests.
    pub(super) fn job(self, destination: Option<&Arc<Destination>>) -> Job {
        let sink = destination.map(|destination| &destination.sink);
        let limit = sink.and_then(|sink| sink.max_request_bytes()).unwrap_or(usize::MAX);
        Job {
            reads: Vec::new(),
            // Records are larger than their lines, and a job ends only after a whole slice.
            max_bytes: self.job_bytes.min(limit / 2).max(1 << 10),
            compression: sink.map(|sink| sink.compression()).unwrap_or_default(),
        }
    }
}
