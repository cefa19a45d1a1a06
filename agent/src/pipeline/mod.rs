//! One pipeline on one node: a lane for each sink, and an observer during a stage.
//!
//! Everything here decides and records. Reading and sending are [`Order`]s that the runtime carries out.

mod assign;
mod binding;
mod books;
mod history;
mod lane;
mod observer;
mod order;
mod plan;
mod reader;
mod replay;
mod report;
mod scope;
mod start;

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::Instant;

use lockrise_engine::{FileId, FileSet};
use lockrise_protocol::PipelineAssignment;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

pub use self::books::Books;
pub use self::lane::Lane;
use self::observer::Observer;
pub use self::order::{Completion, Order, Probe, Share, Ticket};
use self::order::{Owner, Task};
use self::plan::{Destination, Plan};
use self::replay::ReplayTotals;
use self::report::Traffic;
use self::scope::Selected;
use self::start::Starts;
use crate::clock::Clock;
use crate::logs::{LogFile, Need};
use crate::origin::Node;
use crate::worker::Job;

/// What a pipeline stores.
#[derive(Default, Serialize, Deserialize)]
pub struct Ledger {
    lanes: Vec<Lane>,
    /// By rollout.
    replays: BTreeMap<String, ReplayTotals>,
    #[serde(default)]
    starts: Starts,
}

pub struct Pipeline {
    name: Arc<str>,
    assignment: Option<PipelineAssignment>,
    plan: Plan,
    scope: Vec<Selected>,
    ledger: Ledger,
    observer: Option<Observer>,
    traffic: Traffic,
    withdraw: watch::Sender<()>,
    trial_ended: watch::Sender<()>,
}

/// What a lane or an observer chooses its next job from.
struct Context<'a> {
    plan: &'a Plan,
    node: &'a Node,
    scope: &'a [Selected],
    share: Share,
}

impl Pipeline {
    pub fn new(name: &str, ledger: Ledger) -> Self {
        Self {
            name: name.into(),
            assignment: None,
            plan: Plan::default(),
            scope: Vec::new(),
            ledger,
            observer: None,
            traffic: Traffic::default(),
            withdraw: watch::Sender::new(()),
            trial_ended: watch::Sender::new(()),
        }
    }

    pub fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    pub fn lanes(&self) -> &[Lane] {
        &self.ledger.lanes
    }

    /// Each revision that runs here, with its role.
    pub fn roles(&self) -> impl Iterator<Item = (&str, &'static str)> {
        let stable = self.plan.stable.iter().map(|stable| (stable, "stable"));
        let trial = self.plan.trial.iter().map(|it| (&it.candidate, if it.delivers { "canary" } else { "shadow" }));
        stable.chain(trial).map(|(release, role)| (release.revision.hash.as_str(), role))
    }

    /// After logs have come or gone, or what is known of their pods has changed.
    pub fn rescope(&mut self, node: &Node) {
        self.enter_logs(node, false);
    }

    fn enter_logs(&mut self, node: &Node, is_new_plan: bool) {
        self.scope = scope::scope(&self.plan, node);
        for selected in &self.scope {
            let Some((recipe, (log, _))) = selected.active.recipe().zip(node.get(selected.index)) else { continue };
            for lane in &mut self.ledger.lanes {
                lane.reader.enter(log, |file| self.ledger.starts.position(recipe, file, is_new_plan));
            }
        }
    }

    pub fn file_sets(&self) -> impl Iterator<Item = &FileSet> {
        self.plan.revisions().flat_map(|revision| revision.program.selection().file_sets())
    }

    pub fn forget_files(&mut self, existing: &HashSet<FileId>) {
        for lane in &mut self.ledger.lanes {
            lane.reader.forget_files(|file| existing.contains(file));
            lane.history.retain(|file, span| {
                if !existing.contains(file) {
                    self.ledger.replays.entry(span.rollout.clone()).or_default().lost_bytes += span.bytes();
                }
                existing.contains(file)
            });
            lane.replayer.forget_files(|file| lane.history.covers(file));
        }
        self.observer.iter_mut().for_each(|observer| observer.reader.forget_files(|file| existing.contains(file)));
    }

    /// Gives up the requests that are waiting to be tried again. One that is on the wire is allowed to finish.
    pub fn withdraw(&self) {
        self.withdraw.send_replace(());
    }

    pub fn dispatch(&mut self, node: &Node, share: Share, clock: &mut Clock, orders: &mut Vec<Order>) {
        let context = Context { plan: &self.plan, node, scope: &self.scope, share };
        let mut order = |job: Job, task, owner: &Owner, destination: Option<&Arc<Destination>>| {
            let (pipeline, logs) = (self.name.clone(), job.reads.iter().map(|read| read.log.clone()).collect());
            let ticket = Ticket { pipeline, destination: destination.cloned(), task, owner: owner.clone(), logs };
            orders.push(Order { ticket, job, withdraw: self.withdraw.subscribe() });
        };
        for lane in &mut self.ledger.lanes {
            while let Some(active) = self.plan.active()
                && let Some(job) = lane.next_job(active, &context, clock)
            {
                order(job, Task::Live(active.clone()), &lane.owner, lane.bound.active.as_ref());
            }
            for rollback in &self.plan.rollbacks {
                let totals = self.ledger.replays.entry(rollback.rollout.clone()).or_default();
                if let Some(restored) = &self.plan.stable
                    && let Some(job) = lane.next_replay(rollback, totals, &context, clock)
                {
                    let task = Task::Replay { rollout: rollback.rollout.clone(), restored: restored.clone() };
                    order(job, task, &lane.owner, lane.bound.stable.as_ref());
                }
            }
            if lane.live.is_empty() && !self.plan.rollbacks.iter().any(|it| lane.owes_replay(&it.rollout)) {
                lane.books.write_off_withdrawn();
            }
        }
        if let Some(observer) = &mut self.observer
            && let Some(job) = observer.next_job(&context, clock)
        {
            order(job, Task::Observe, &observer.owner, None);
        }
    }

    /// A job has made its request.
    pub fn started(&mut self, ticket: &Ticket, records: u64, now: Instant) {
        let is_replay = matches!(ticket.task, Task::Replay { .. });
        if let Some(lane) = self.ledger.lanes.iter_mut().find(|lane| lane.owner == ticket.owner) {
            lane.books.enter(records, is_replay);
            self.traffic.add(records, now);
        }
    }

    pub fn finished(&mut self, ticket: &Ticket, completion: Completion, now: Instant) {
        let lane = self.ledger.lanes.iter_mut().find(|lane| lane.owner == ticket.owner);
        let observer = self.observer.as_mut().filter(|observer| observer.owner == ticket.owner);
        match (&ticket.task, lane, observer) {
            (Task::Live(release), Some(lane), _) => lane.finish(ticket, release, completion, &self.plan, now),
            (Task::Replay { rollout, restored }, Some(lane), _) => {
                let totals = self.ledger.replays.entry(rollout.clone()).or_default();
                lane.finish_replay((ticket, rollout, restored), completion, totals, &self.plan, now);
            }
            (Task::Observe, _, Some(observer)) => observer.finish(ticket, completion, now),
            _ => {}
        }
    }

    /// Why the pipeline wants `file`, of the log at `index`, to be kept.
    pub fn need(&self, index: usize, file: &LogFile, is_awaited: bool) -> Need {
        let selected = self.scope.binary_search_by_key(&index, |log| log.index).ok().and_then(|at| self.scope.get(at));
        let need = |lane: &Lane| match selected.filter(|_| !lane.reader.is_done_with(file)) {
            Some(log) if is_awaited || lane.reads(log) == Some(true) => Need::Unread,
            Some(log) if lane.reads(log).is_some() => Need::Replay,
            _ if lane.history.covers(file.id) => Need::Replay,
            _ => Need::None,
        };
        self.ledger.lanes.iter().map(need).max().unwrap_or(Need::None)
    }

    /// Bytes that `lane` is to deliver and that are not acknowledged yet.
    pub fn lag(&self, lane: &Lane, node: &Node) -> u64 {
        let logs = self.scope.iter().filter(|log| lane.reads(log) == Some(true)).filter_map(|log| node.get(log.index));
        logs.flat_map(|(log, _)| &log.files).map(|file| lane.reader.unread_bytes(file)).sum()
    }
}
