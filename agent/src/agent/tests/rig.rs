//! Drives the real catalog, agent and worker on one thread.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use lockrise_protocol::{
    Assignment, OffsetPolicy, PipelineAssignment, PipelineReport, Release, Revision, Rollback, Trial,
};
use opentelemetry_proto::tonic::collector::logs::v1::ExportLogsServiceRequest;
use opentelemetry_proto::tonic::common::v1::{AnyValue, any_value};
use prost::Message;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::agent::Agent;
use crate::clock::Clock;
use crate::cluster::ClusterView;
use crate::logs::Catalog;
use crate::origin::Identity;
use crate::pipeline::{Books, Completion, Order, Ticket};
use crate::runtime::supervisor::close;
use crate::store::Store;
use crate::testing::Container;
use crate::worker::{Progress, Worker};

pub struct Rig {
    dir: TempDir,
    store: Store,
    catalog: Catalog,
    pub agent: Agent,
    pub now: Instant,
    pub limits: Limits,
    pub requests: Vec<Request>,
    /// Sinks that acknowledge nothing, and sinks that refuse everything, by name.
    pub down: BTreeSet<&'static str>,
    pub refusing: BTreeSet<&'static str>,
    /// By the sink's name.
    pub received: BTreeMap<String, Vec<Received>>,
}

#[derive(Clone)]
pub struct Limits {
    pub keep_bytes: u64,
    pub handles: usize,
    pub job_bytes: usize,
    pub cluster: Option<ClusterView>,
}

impl Default for Limits {
    fn default() -> Self {
        Self { keep_bytes: u64::MAX, handles: usize::MAX, job_bytes: usize::MAX, cluster: None }
    }
}

pub struct Request {
    ticket: Ticket,
    progress: Vec<Progress>,
    body: Vec<u8>,
    withdraw: tokio::sync::watch::Receiver<()>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Received {
    pub body: String,
    pub uid: String,
}

impl Rig {
    pub fn new(assignment: PipelineAssignment) -> Self {
        Self::with(Limits::default(), assignment)
    }

    pub fn with(limits: Limits, assignment: PipelineAssignment) -> Self {
        let mut rig = Self::open(TempDir::new().unwrap(), limits);
        rig.assign(assignment);
        rig
    }

    pub fn open(dir: TempDir, limits: Limits) -> Self {
        let (store, now) = (Store::open(&dir.path().join("state")).unwrap(), Instant::now());
        let (catalog, agent) = start(dir.path(), &store, &limits, now);
        let (down, refusing, received) = Default::default();
        Self { dir, store, catalog, agent, now, limits, requests: Vec::new(), down, refusing, received }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    pub fn container(&self, namespace: &str, pod: &str) -> Container {
        Container::new(&self.path("pods"), namespace, pod)
    }

    pub fn assign(&mut self, pipeline: PipelineAssignment) {
        self.agent.assign(Assignment { pipelines: vec![pipeline], secrets: Vec::new() });
    }

    pub fn look(&mut self, after: Duration) {
        self.now = self.now.max(Instant::now()) + after;
        self.catalog.scan_all(self.now, &mut |_| {});
        self.catalog.poll(&self.agent.needs(), false, self.now);
        self.agent.set_logs(self.catalog.snapshot(), self.now);
    }

    /// Runs the jobs that can start, up to the point where their requests wait for an answer.
    pub fn read(&mut self) {
        for Order { ticket, mut job, withdraw } in self.agent.dispatch(&mut Clock::at(self.now)) {
            job.max_bytes = job.max_bytes.min(self.limits.job_bytes);
            let mut body = Vec::new();
            let progress = Worker::default().run(job, 1, &mut body).unwrap();
            self.agent.started(&ticket, progress.iter().map(|it| it.tally.records).sum(), self.now);
            self.requests.push(Request { ticket, progress, body, withdraw });
        }
        self.check_books();
    }

    /// Answers the requests that can be answered. Says whether there were any.
    pub fn answer(&mut self) -> bool {
        let waiting = self.requests.len();
        for request in std::mem::take(&mut self.requests) {
            let is_down = !request.body.is_empty() && self.down.contains(request.sink().as_str());
            match is_down {
                false => self.acknowledge(request),
                true if request.withdraw.has_changed().unwrap_or(true) => self.withdraw(request),
                true => self.requests.push(request),
            }
        }
        self.requests.len() < waiting
    }

    pub fn acknowledge(&mut self, request: Request) {
        let (sink, records) = (request.sink(), decode(&request.body));
        let rejected = if self.refusing.contains(sink.as_str()) { records.len() } else { 0 };
        self.received.entry(sink).or_default().extend(records.into_iter().skip(rejected));
        let completion = Completion::Acknowledged { progress: request.progress, rejected: rejected as u64 };
        self.agent.finished(&request.ticket, completion, self.now);
        self.check_books();
    }

    pub fn withdraw(&mut self, request: Request) {
        let records = request.progress.iter().map(|it| it.tally.records).sum();
        self.agent.finished(&request.ticket, Completion::Withdrawn { records }, self.now);
        self.check_books();
    }

    /// Lets some seconds pass, doing all that can be done in each.
    pub fn run(&mut self, seconds: u64) {
        for _ in 0..seconds {
            self.look(Duration::from_secs(1));
            self.read();
            while self.answer() {
                self.now += Duration::from_millis(1);
                self.read();
            }
            self.save();
        }
    }

    pub fn save(&mut self) {
        self.store.save(&self.agent.take_state().unwrap()).unwrap();
        self.agent.save_ended(true);
    }

    pub fn stop(&mut self) {
        std::mem::take(&mut self.requests).into_iter().for_each(|request| self.withdraw(request));
        close(&mut self.agent, &mut self.catalog, &self.store, self.now).unwrap();
    }

    /// Starts again from what is stored. With no `stop` before it, this is a crash.
    pub fn start(&mut self) {
        self.requests.clear();
        (self.catalog, self.agent) = start(self.dir.path(), &self.store, &self.limits, self.now);
    }

    pub fn bodies(&self, sink: &str) -> Vec<&str> {
        self.received.get(sink).into_iter().flatten().map(|record| record.body.as_str()).collect()
    }

    pub fn sorted_bodies(&self, sink: &str) -> Vec<&str> {
        let mut bodies = self.bodies(sink);
        bodies.sort_unstable();
        bodies
    }

    pub fn report(&self) -> PipelineReport {
        self.agent.report(self.now).pipelines.remove(0)
    }

    pub fn books(&self) -> &Books {
        &self.agent.pipelines().next().unwrap().1.lanes()[0].books
    }

    pub fn files(&self) -> usize {
        self.agent.node().iter().map(|(log, _)| log.files.len()).sum()
    }

    fn check_books(&self) {
        for books in self.agent.pipelines().flat_map(|(_, pipeline)| pipeline.lanes()).map(|lane| &lane.books) {
            let settled = books.delivered + books.filtered.values().sum::<u64>() + books.rejected + books.abandoned;
            assert_eq!(books.read + books.replayed, settled + books.in_flight, "{books:?}");
        }
    }
}

impl Request {
    fn sink(&self) -> String {
        self.ticket.destination.as_ref().map(|destination| destination.name.clone()).unwrap_or_default()
    }
}

fn start(dir: &Path, store: &Store, limits: &Limits, now: Instant) -> (Catalog, Agent) {
    let state = store.load().unwrap().unwrap_or_default();
    let assignment = state.assignment.as_deref().map(|bytes| Assignment::decode(bytes).unwrap());
    let mut catalog = Catalog::open(dir.join("pods"), &state.logs, store.kept_dir(), limits.keep_bytes, limits.handles);
    catalog.scan_all(now, &mut |_| {});
    let identity =
        Identity { node: Some("node-1".into()), namespace: Some("system".into()), pod_uid: Some("uid-me".into()) };
    let mut agent = Agent::restore(state, catalog.snapshot(), identity, limits.cluster.clone(), now);
    assignment.into_iter().for_each(|assignment| drop(agent.assign(assignment)));
    (catalog, agent)
}

fn decode(body: &[u8]) -> Vec<Received> {
    let text = |value: Option<&AnyValue>| match &value.unwrap().value {
        Some(any_value::Value::StringValue(text)) => text.clone(),
        other => panic!("not text: {other:?}"),
    };
    let scopes = ExportLogsServiceRequest::decode(body).unwrap().resource_logs.into_iter().flat_map(|it| it.scope_logs);
    let records = scopes.flat_map(|scope| scope.log_records);
    records.map(|it| Received { body: text(it.body.as_ref()), uid: text(it.attributes[0].value.as_ref()) }).collect()
}

/// A release that reads every pod and sends to the sink `a`, with `changes` applied to its spec.
pub fn release(rollout: &str, changes: Value) -> Release {
    let mut spec = json!({"sources": [{"podLogs": {}}], "sinks": [sink("a", "a")]});
    spec.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    Release { rollout: rollout.into(), revision: Some(Revision { hash: rollout.into(), spec: spec.to_string() }) }
}

pub fn sink(name: &str, host: &str) -> Value {
    json!({"name": name, "otlp": {"endpoint": format!("http://{host}.invalid")}})
}

pub fn good() -> Release {
    release("good", json!({}))
}

pub fn dropping(rollout: &str, text: &str) -> Release {
    release(rollout, json!({"processors": [{"drop": {"when": format!("body.contains('{text}')")}}]}))
}

pub fn stable(release: Release) -> PipelineAssignment {
    PipelineAssignment { name: "clusterpipeline/test".into(), stable: Some(release), ..Default::default() }
}

pub fn trial(candidate: Release, delivers: bool) -> PipelineAssignment {
    let stage = format!("{}-{delivers}", candidate.rollout);
    let trial = Trial { candidate: Some(candidate), delivers, stage, expect_dropped: None };
    PipelineAssignment { trial: Some(trial), ..stable(good()) }
}

pub fn rolled_back(abandoned: Release, policy: OffsetPolicy) -> PipelineAssignment {
    PipelineAssignment {
        rollbacks: vec![Rollback { abandoned: Some(abandoned), policy: policy.into() }],
        ..stable(good())
    }
}
