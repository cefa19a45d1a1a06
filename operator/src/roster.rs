//! Which fleets and nodes exist, which agents are on them, and what each agent last reported. No I/O.

mod node;
mod pod;
mod site;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use lockrise_api::Labels;
use lockrise_api::status::Timestamp;
use lockrise_protocol::{AgentReport, PipelineReport, Report};

pub use self::node::Node;
pub use self::pod::{AgentPod, PodPhase, STAGE_GATE, TEMPLATE_LABEL};
pub use self::site::{DIGEST_ANNOTATION, DaemonSetState, Site};
use crate::rollout::{Agent, Crash, Presence};

/// One fleet's place on one node. State on the node's disk belongs to the seat, and outlives any pod.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Seat {
    pub fleet: String,
    pub node: String,
}

#[derive(Clone, Default, PartialEq)]
pub struct FleetState {
    pub node_selector: Labels,
    /// Of its agents' pods.
    pub stable_revision: Option<String>,
}

pub struct Roster {
    started: Timestamp,
    fleets: HashMap<String, FleetState>,
    daemon_sets: HashMap<String, DaemonSetState>,
    nodes: BTreeMap<Arc<str>, Arc<Node>>,
    pods: HashMap<String, Arc<AgentPod>>,
    /// By node, then by fleet.
    occupants: HashMap<String, HashMap<String, Occupant>>,
}

#[derive(Default)]
struct Occupant {
    pods: BTreeMap<String, Arc<AgentPod>>,
    session: Option<u64>,
    since: Timestamp,
    /// With the revision of the pod that crashed.
    last_crash: Option<(Crash, String)>,
    reports: HashMap<String, Arc<PipelineReport>>,
    own_report: Option<Arc<AgentReport>>,
}

impl Occupant {
    fn presence(&self) -> Presence {
        match (self.session, self.pods.values().any(|pod| pod.is_scheduled)) {
            (Some(_), _) => Presence::Connected,
            (None, false) => Presence::Vacant,
            (None, true) => Presence::Away,
        }
    }

    fn admit(&mut self, pod: Arc<AgentPod>) {
        let is_newer = |crash: &Crash| self.last_crash.as_ref().is_none_or(|(last, _)| last.at < crash.at);
        if let Some(crash) = pod.crash.clone().filter(is_newer) {
            self.last_crash = Some((crash, pod.revision.clone()));
        }
        self.pods.insert(pod.name.clone(), pod);
    }
}

/// Each method that returns a `bool` says whether anything changed.
impl Roster {
    pub fn new(started: Timestamp) -> Self {
        let (fleets, daemon_sets, nodes, pods, occupants) = Default::default();
        Self { started, fleets, daemon_sets, nodes, pods, occupants }
    }

    pub fn has_fleet(&self, fleet: &str) -> bool {
        self.fleets.contains_key(fleet)
    }

    pub fn set_fleet(&mut self, name: String, fleet: Option<FleetState>) -> bool {
        put(&mut self.fleets, name, fleet)
    }

    pub fn put_node(&mut self, name: &str, node: Node) -> bool {
        let node = Arc::new(node);
        self.nodes.insert(name.into(), node.clone()) != Some(node)
    }

    pub fn remove_node(&mut self, name: &str) -> bool {
        let existed = self.nodes.remove(name).is_some();
        self.forget_vacant_seats(name);
        existed
    }

    pub fn set_pod(&mut self, name: String, pod: Option<AgentPod>, now: Timestamp) -> bool {
        let (old, new) = (self.pods.get(&name).cloned(), pod.map(Arc::new));
        if let Some(old) = old.filter(|old| new.as_ref().is_none_or(|new| new.seat != old.seat)) {
            self.update(&old.seat, now, |occupant| drop(occupant.pods.remove(&old.name)));
        }
        if let Some(new) = &new {
            self.update(&new.seat, now, |occupant| occupant.admit(new.clone()));
        }
        put(&mut self.pods, name, new)
    }

    /// A new session takes the seat from any other. Its first report comes with it.
    pub fn connect(&mut self, seat: &Seat, session: u64, report: Report, now: Timestamp) {
        self.update(seat, now, |occupant| occupant.session = Some(session));
        self.report(seat, session, report);
    }

    pub fn disconnect(&mut self, seat: &Seat, session: u64, now: Timestamp) {
        self.update(seat, now, |occupant| occupant.session = occupant.session.filter(|&current| current != session));
    }

    /// Returns the pipelines with news, or None if the session has lost its seat.
    pub fn report(&mut self, seat: &Seat, session: u64, report: Report) -> Option<Vec<String>> {
        let occupant = self.occupants.get_mut(&seat.node)?.get_mut(&seat.fleet)?;
        if occupant.session != Some(session) {
            return None;
        }
        occupant.own_report = report.agent.map(Arc::new);
        let reports = report.pipelines.into_iter().map(|report| (report.name.clone(), Arc::new(report)));
        let mut before = std::mem::replace(&mut occupant.reports, reports.collect());
        let mut news = Vec::new();
        for (name, report) in &occupant.reports {
            if before.remove(name).is_none_or(|old| without_traffic(&old) != without_traffic(report)) {
                news.push(name.clone());
            }
        }
        news.extend(before.into_keys());
        Some(news)
    }

    /// A pipeline's view. What befalls a fleet's candidate is for the fleet's gates, and not held against the pipeline.
    pub fn agents(&self, fleet: &str, pipeline: &str) -> Vec<Agent> {
        let state = self.fleets.get(fleet);
        let stable = state.and_then(|state| state.stable_revision.as_deref());
        let is_on_trial = |revision: &str| stable.is_some_and(|stable| stable != revision);
        let agent = |(name, node): (&Arc<str>, &Arc<Node>)| {
            let is_selected = |it: &&FleetState| it.node_selector.iter().all(|(k, v)| node.labels.get(k) == Some(v));
            let occupant = self.occupant(name, fleet);
            let crash = occupant.and_then(|occupant| occupant.last_crash.as_ref());
            let (presence, since, report) = match occupant {
                Some(occupant) => (occupant.presence(), occupant.since, occupant.reports.get(pipeline).cloned()),
                // Its pod may have been between two lives just as the operator started.
                None => state.filter(is_selected).map(|_| (Presence::Vacant, self.started, None))?,
            };
            let mut pods = occupant.iter().flat_map(|occupant| occupant.pods.values());
            Some(Agent {
                node: name.clone(),
                id: node.id,
                labels: node.labels.clone(),
                node_ready: node.ready,
                node_since: node.since,
                presence,
                since,
                is_on_trial: pods.any(|pod| is_on_trial(&pod.revision)),
                last_crash: crash.filter(|(_, revision)| !is_on_trial(revision)).map(|(crash, _)| crash.clone()),
                report,
            })
        };
        self.nodes.iter().filter_map(agent).collect()
    }

    fn occupant(&self, node: &str, fleet: &str) -> Option<&Occupant> {
        self.occupants.get(node)?.get(fleet)
    }

    fn update(&mut self, seat: &Seat, now: Timestamp, change: impl FnOnce(&mut Occupant)) {
        let occupant = self.occupants.entry(seat.node.clone()).or_default().entry(seat.fleet.clone()).or_default();
        let before = occupant.presence();
        change(occupant);
        if occupant.presence() != before {
            occupant.since = now;
        }
        if !self.nodes.contains_key(seat.node.as_str()) {
            self.forget_vacant_seats(&seat.node);
        }
    }

    fn forget_vacant_seats(&mut self, node: &str) {
        let Some(seats) = self.occupants.get_mut(node) else { return };
        seats.retain(|_, occupant| occupant.session.is_some() || !occupant.pods.is_empty());
        if seats.is_empty() {
            self.occupants.remove(node);
        }
    }
}

/// Says whether the entry changed.
fn put<T: Clone + PartialEq>(map: &mut HashMap<String, T>, name: String, value: Option<T>) -> bool {
    match value {
        Some(value) => map.insert(name, value.clone()) != Some(value),
        None => map.remove(&name).is_some(),
    }
}

/// Traffic drifts all day on every node, and matters only when nodes are picked.
fn without_traffic(report: &PipelineReport) -> PipelineReport {
    PipelineReport { recent_records: 0, selected_logs: 0, ..report.clone() }
}

#[cfg(test)]
#[path = "roster_tests.rs"]
mod tests;
