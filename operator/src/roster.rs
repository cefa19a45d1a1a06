//! Which fleets and nodes exist, which agents are on them, and what each agent last reported. No I/O.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use lockrise_api::Labels;
use lockrise_api::status::{NodeId, Timestamp};
use lockrise_protocol::{PipelineReport, Report};

use crate::rollout::{Agent, Crash, Presence};

/// One fleet's place on one node. State on the node's disk belongs to the seat, and outlives any pod.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Seat {
    pub fleet: String,
    pub node: String,
}

pub struct Roster {
    started: Timestamp,
    /// Each fleet's node selector.
    fleets: HashMap<String, Labels>,
    nodes: BTreeMap<Arc<str>, Node>,
    pods: HashMap<String, Seat>,
    /// By node, then by fleet.
    occupants: HashMap<String, HashMap<String, Occupant>>,
}

#[derive(PartialEq)]
struct Node {
    id: NodeId,
    labels: Arc<Labels>,
    ready: bool,
    created_at: Timestamp,
}

#[derive(Default)]
struct Occupant {
    pods: usize,
    session: Option<u64>,
    since: Timestamp,
    last_crash: Option<Crash>,
    reports: HashMap<String, Arc<PipelineReport>>,
}

impl Occupant {
    fn presence(&self) -> Presence {
        match (self.session, self.pods) {
            (Some(_), _) => Presence::Connected,
            (None, 0) => Presence::Vacant,
            (None, _) => Presence::Away,
        }
    }
}

/// Each method that returns a `bool` says whether anything changed.
impl Roster {
    pub fn new(started: Timestamp) -> Self {
        let (fleets, nodes, pods, occupants) = Default::default();
        Self { started, fleets, nodes, pods, occupants }
    }

    pub fn has_fleet(&self, fleet: &str) -> bool {
        self.fleets.contains_key(fleet)
    }

    pub fn set_fleet(&mut self, name: String, node_selector: Option<Labels>) -> bool {
        match node_selector {
            Some(selector) => self.fleets.insert(name, selector.clone()) != Some(selector),
            None => self.fleets.remove(&name).is_some(),
        }
    }

    pub fn put_node(&mut self, name: &str, labels: Labels, ready: bool, created_at: Timestamp) -> bool {
        let node = Node { id: NodeId::of(name), labels: Arc::new(labels), ready, created_at };
        let changed = self.nodes.get(name) != Some(&node);
        self.nodes.insert(name.into(), node);
        changed
    }

    pub fn remove_node(&mut self, name: &str) -> bool {
        let existed = self.nodes.remove(name).is_some();
        self.forget_vacant_seats(name);
        existed
    }

    pub fn set_pod(&mut self, name: String, seat: Option<Seat>, now: Timestamp) -> bool {
        if self.pods.get(&name) == seat.as_ref() {
            return false;
        }
        if let Some(old) = self.pods.remove(&name) {
            self.update(&old, now, |occupant| occupant.pods = occupant.pods.saturating_sub(1));
        }
        if let Some(seat) = seat {
            self.update(&seat, now, |occupant| occupant.pods += 1);
            self.pods.insert(name, seat);
        }
        true
    }

    pub fn note_crash(&mut self, seat: &Seat, crash: Crash, now: Timestamp) -> bool {
        let mut is_news = false;
        self.update(seat, now, |occupant| {
            is_news = occupant.last_crash.as_ref().is_none_or(|last| last.at < crash.at);
            occupant.last_crash = occupant.last_crash.take().filter(|_| !is_news).or(Some(crash));
        });
        is_news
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

    pub fn agents(&self, fleet: &str, pipeline: &str) -> Vec<Agent> {
        let selector = self.fleets.get(fleet);
        let agent = |(name, node): (&Arc<str>, &Node)| {
            let is_selected = |selector: &&Labels| selector.iter().all(|(k, v)| node.labels.get(k) == Some(v));
            let occupant = self.occupants.get(&**name).and_then(|seats| seats.get(fleet));
            let last_crash = occupant.and_then(|occupant| occupant.last_crash.clone());
            let (presence, since, report) = match occupant {
                Some(occupant) => (occupant.presence(), occupant.since, occupant.reports.get(pipeline).cloned()),
                // Its pod may have been between two lives just as the operator started.
                None => selector.filter(is_selected).map(|_| (Presence::Vacant, self.started, None))?,
            };
            let (labels, node_ready) = (node.labels.clone(), node.ready);
            Some(Agent {
                node: name.clone(),
                id: node.id,
                labels,
                node_ready,
                node_created_at: node.created_at,
                presence,
                since,
                last_crash,
                report,
            })
        };
        self.nodes.iter().filter_map(agent).collect()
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
        seats.retain(|_, occupant| occupant.presence() != Presence::Vacant);
        if seats.is_empty() {
            self.occupants.remove(node);
        }
    }
}

/// Traffic drifts all day on every node, and matters only when nodes are picked.
fn without_traffic(report: &PipelineReport) -> PipelineReport {
    PipelineReport { recent_records: 0, selected_logs: 0, ..report.clone() }
}

#[cfg(test)]
#[path = "roster_tests.rs"]
mod tests;
