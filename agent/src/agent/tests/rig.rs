//! Drives the real catalog, agent and worker on one thread.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use lockrise_api::Compression;
use lockrise_engine::Amount;
use lockrise_protocol::{
    Assignment, OffsetPolicy, PipelineAssignment, PipelineReport, Release, Revision, Rollback, Trial,
};
use opentelemetry_proto::tonic::collector::logs::v1::ExportLogsServiceRequest;
use opentelemetry_proto::tonic::common::v1::{AnyValue, any_value};
use prost::Message;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::agent::{Agent, Room};
use crate::buffer::Disk;
use crate::clock::Clock;
use crate::cluster::ClusterView;
use crate::logs::Catalog;
use crate::memory::{Budget, DEFAULT_LIMIT};
use crate::origin::Identity;
use crate::pipeline::{Books, Calls, Completion, Lane, Made, Manifest, Order, Ticket, Work};
use crate::runtime::supervisor::close;
use crate::sink::decompress;
use crate::store::Store;
use crate::testing::Container;
use crate::worker::{Progress, Worker};

pub struct Rig {
    dir: TempDir,
    store: Store,
    catalog: Catalog,
    disk: Arc<Disk>,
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
    pub buffer_bytes: u64,
    pub memory: u64,
    pub cluster: Option<ClusterView>,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            keep_bytes: u64::MAX,
            handles: usize::MAX,
            job_bytes: usize::MAX,
            buffer_bytes: 4 << 20,
            memory: DEFAULT_LIMIT,
            cluster: None,
        }
    }
}

pub struct Request {
    ticket: Ticket,
    cargo: Cargo,
    /// As the backend would get it, or for a spill as the buffer would.
    body: Bytes,
    calls: Calls,
}

enum Cargo {
    Send(Vec<Progress>),
    Spill(Vec<Progress>),
    Drain(Manifest),
    Done(Completion),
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
        let (catalog, agent, disk) = start(dir.path(), &store, &limits, now);
        let (down, refusing, received) = Default::default();
        Self { dir, store, catalog, disk, agent, now, limits, requests: Vec::new(), down, refusing, received }
    }

    /// Reads what `globs` match. They are relative to the rig's folder.
    pub fn of_files(limits: Limits, globs: &[&str]) -> Self {
        let mut rig = Self::open(TempDir::new().unwrap(), limits);
        std::fs::create_dir(rig.path("logs")).unwrap();
        rig.assign(stable(rig.reading("good", globs)));
        rig.save();
        rig
    }

    pub fn reading(&self, rollout: &str, globs: &[&str]) -> Release {
        let include: Vec<_> = globs.iter().map(|glob| self.path(glob)).collect();
        release(rollout, json!({"sources": [{"files": {"include": include}}]}))
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    pub fn container(&self, namespace: &str, pod: &str) -> Container {
        Container::new(&self.path("pods"), namespace, pod)
    }

    pub fn assign(&mut self, pipeline: PipelineAssignment) {
        self.agent.assign(Assignment { pipelines: vec![pipeline], secrets: Vec::new() });
        follow_globs(&mut self.catalog, &mut self.agent, self.now);
    }

    pub fn look(&mut self, after: Duration) {
        self.now = self.now.max(Instant::now()) + after;
        self.catalog.scan_all(self.now, &mut |_| {});
        self.catalog.poll(&self.agent.needs(), false, self.now);
        self.agent.set_logs(self.catalog.snapshot(), self.now);
    }

    /// Runs the orders that can start, up to the point where they wait for a backend or for the disk.
    pub fn read(&mut self) {
        for Order { ticket, work, calls } in self.agent.dispatch(&mut Clock::at(self.now)) {
            let (is_spill, is_discard) = (matches!(work, Work::Spill(_)), matches!(work, Work::Discard(_)));
            let (cargo, body) = match work {
                Work::Send(mut job) | Work::Spill(mut job) => {
                    job.max_bytes = job.max_bytes.min(self.limits.job_bytes);
                    let mut body = Vec::new();
                    let progress = Worker::default().run(job, 1, &mut body).unwrap();
                    self.agent.started(&ticket, Made::of(&progress, &body), self.now);
                    (
                        if is_spill && !body.is_empty() { Cargo::Spill(progress) } else { Cargo::Send(progress) },
                        body.into(),
                    )
                }
                Work::Drain(extent) | Work::Discard(extent) => {
                    match self.disk.read(&extent).unwrap().map(|entry| Manifest::unpack(entry.into()).unwrap()) {
                        None => (Cargo::Done(Completion::Damaged), Bytes::new()),
                        Some((manifest, _)) if is_discard => {
                            (Cargo::Done(Completion::Discarded(manifest)), Bytes::new())
                        }
                        Some((manifest, body)) => {
                            (Cargo::Drain(manifest), decompress(Compression::Zstd, &body, u64::MAX).unwrap())
                        }
                    }
                }
            };
            self.requests.push(Request { ticket, cargo, body, calls });
        }
        self.check_books();
    }

    /// Answers the requests that can be answered. Says whether there were any.
    pub fn answer(&mut self) -> bool {
        let waiting = self.requests.len();
        for request in std::mem::take(&mut self.requests) {
            match request.is_for_backend() && self.down.contains(request.sink().as_str()) {
                false => self.acknowledge(request),
                true if [&request.calls.withdraw, &request.calls.step_aside]
                    .iter()
                    .any(|it| it.has_changed().unwrap_or(true)) =>
                {
                    self.withdraw(request)
                }
                true => {
                    self.agent.failing(&request.ticket);
                    self.requests.push(request);
                }
            }
        }
        self.requests.len() < waiting
    }

    pub fn acknowledge(&mut self, request: Request) {
        let (sink, records) =
            (request.sink(), if request.is_for_backend() { decode(&request.body) } else { Vec::new() });
        let rejected = if self.refusing.contains(sink.as_str()) { records.len() as u64 } else { 0 };
        self.received.entry(sink).or_default().extend(records.into_iter().skip(rejected as usize));
        let completion = match request.cargo {
            Cargo::Send(progress) => Completion::Acknowledged { progress, rejected, at: 0 },
            Cargo::Drain(manifest) => Completion::Drained { manifest, rejected, at: 0 },
            Cargo::Done(completion) => completion,
            Cargo::Spill(progress) => {
                match self.disk.write(&request.ticket.manifest(&progress).pack(&request.body).unwrap()) {
                    Ok(extent) => Completion::Spilled { progress, extent },
                    Err(_) => Completion::Failed(Made::of(&progress, &[]).read),
                }
            }
        };
        self.agent.finished(&request.ticket, completion, self.now);
        self.check_books();
    }

    /// Ends a request as one that kept failing.
    pub fn withdraw(&mut self, request: Request) {
        let read = match &request.cargo {
            Cargo::Send(progress) | Cargo::Spill(progress) => Made::of(progress, &[]).read,
            Cargo::Drain(_) | Cargo::Done(_) => Amount::default(),
        };
        self.agent.failing(&request.ticket);
        self.agent.finished(&request.ticket, Completion::Withdrawn(read), self.now);
        self.check_books();
    }

    /// Lets some seconds pass, doing all that can be done in each.
    pub fn run(&mut self, seconds: u64) {
        for _ in 0..seconds {
            self.look(Duration::from_secs(1));
            if self.agent.node().awaits_save() {
                self.save();
            }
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
        (self.catalog, self.agent, self.disk) = start(self.dir.path(), &self.store, &self.limits, self.now);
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

    pub fn lane(&self) -> &Lane {
        &self.agent.pipelines().next().unwrap().1.lanes()[0]
    }

    pub fn books(&self) -> &Books {
        &self.lane().books
    }

    pub fn files(&self) -> usize {
        self.agent.node().iter().map(|(log, _)| log.files.len()).sum()
    }

    /// The bodies that the sink `a` has received, once it is checked that no two share an id.
    pub fn distinct(&self) -> Vec<&str> {
        let uids: BTreeSet<_> = self.received.get("a").into_iter().flatten().map(|record| &record.uid).collect();
        assert_eq!(uids.len(), self.bodies("a").len(), "{:?}", self.received);
        self.bodies("a")
    }

    fn check_books(&self) {
        for books in self.agent.pipelines().flat_map(|(_, pipeline)| pipeline.lanes()).map(|lane| &lane.books) {
            let settled =
                books.filtered.values().chain(books.dropped.values()).chain([&books.delivered, &books.in_flight]);
            assert_eq!([books.read, books.replayed].into_iter().sum::<Amount>(), settled.copied().sum(), "{books:?}");
        }
    }
}

impl Request {
    /// The sink's name, with the tenant where there is one.
    fn sink(&self) -> String {
        let name = self.ticket.destination.as_ref().map(|destination| destination.name.as_str()).unwrap_or_default();
        let route = serde_json::to_value(&self.ticket.route).unwrap();
        route["k8s.namespace.name"].as_str().map_or(name.to_owned(), |tenant| format!("{name}/{tenant}"))
    }

    fn is_for_backend(&self) -> bool {
        matches!(self.cargo, Cargo::Send(_) | Cargo::Drain(_)) && !self.body.is_empty()
    }
}

fn start(dir: &Path, store: &Store, limits: &Limits, now: Instant) -> (Catalog, Agent, Arc<Disk>) {
    let mut state = store.load().unwrap();
    // Loading stamps these with the real time, which the rig's has run ahead of.
    for file in Arc::make_mut(&mut state.logs).iter_mut().flat_map(|log| &mut Arc::make_mut(log).files) {
        (file.first_seen, file.changed) = (now, now);
    }
    let assignment = state.assignment.as_deref().map(|bytes| Assignment::decode(bytes).unwrap());
    let mut catalog = Catalog::open(
        dir.join("pods"),
        (&state.logs, &state.globs),
        store.kept_dir(),
        limits.keep_bytes,
        limits.handles,
    );
    catalog.scan_all(now, &mut |_| {});
    let identity =
        Identity { node: Some("node-1".into()), namespace: Some("system".into()), pod_uid: Some("uid-me".into()) };
    let disk = Arc::new(store.disk(limits.buffer_bytes, &state));
    let room = Room { budget: Budget::within(limits.memory), disk: disk.clone() };
    let mut agent = Agent::restore(state, catalog.snapshot(), identity, limits.cluster.clone(), room, now);
    if let Some(assignment) = assignment {
        agent.assign(assignment);
        follow_globs(&mut catalog, &mut agent, now);
    }
    (catalog, agent, disk)
}

fn follow_globs(catalog: &mut Catalog, agent: &mut Agent, now: Instant) {
    let sets = agent.file_sets();
    let had_files = agent.node().iter().any(|(log, _)| !log.key.is_container_log());
    let is_concerned = had_files || !sets.is_empty();
    if catalog.set_file_sets(sets) && is_concerned {
        catalog.scan_all(now, &mut |_| {});
        agent.set_logs(catalog.snapshot(), now);
    }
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
