use std::time::Duration;

use super::*;

const SHOP: &str = "clusterpipeline/shop";

fn at(seconds: u64) -> Timestamp {
    Timestamp::default() + Duration::from_secs(seconds)
}

fn seat() -> Seat {
    Seat { fleet: "default".to_owned(), node: "a".to_owned() }
}

fn pod(revision: &str) -> AgentPod {
    let (uid, revision) = (revision.to_owned(), revision.to_owned());
    AgentPod { uid, revision, seat: seat(), is_scheduled: true, ..AgentPod::default() }
}

fn report(rollout: &str, recent_records: u64) -> Report {
    let (name, rollout) = (SHOP.to_owned(), rollout.to_owned());
    Report {
        pipelines: vec![PipelineReport { name, rollout, recent_records, ..PipelineReport::default() }],
        agent: None,
    }
}

fn roster() -> Roster {
    let mut roster = Roster::new(at(1));
    roster.set_fleet(
        "default".to_owned(),
        Some(FleetState { stable_revision: Some("stable".to_owned()), ..FleetState::default() }),
    );
    roster.put_node("a", Node::of(Default::default()));
    roster
}

fn presence(roster: &Roster) -> Vec<(Presence, Timestamp)> {
    roster.agents("default", SHOP).iter().map(|agent| (agent.presence, agent.since)).collect()
}

#[test]
fn a_seat_follows_its_pod_and_session_and_goes_with_its_node() {
    let mut roster = roster();
    assert_eq!(presence(&roster), [(Presence::Vacant, at(1))]);
    roster.set_pod("pod".to_owned(), Some(pod("stable")), at(2));
    assert_eq!(presence(&roster), [(Presence::Away, at(2))]);
    roster.connect(&seat(), 1, report("r", 0), at(3));
    assert_eq!(presence(&roster), [(Presence::Connected, at(3))]);
    roster.disconnect(&seat(), 1, at(4));
    roster.set_pod("pod".to_owned(), None, at(5));
    assert_eq!(presence(&roster), [(Presence::Vacant, at(5))]);
    assert!(roster.agents("default", SHOP)[0].report.is_some());
    roster.remove_node("a");
    assert!(presence(&roster).is_empty() && roster.occupants.is_empty());
}

#[test]
fn a_fleet_sees_neither_another_fleets_agents_nor_nodes_that_it_does_not_select() {
    let mut roster = roster();
    roster.connect(&seat(), 1, report("r", 0), at(2));
    roster.set_fleet(
        "edge".to_owned(),
        Some(FleetState { node_selector: [("edge".to_owned(), "true".to_owned())].into(), stable_revision: None }),
    );
    assert!(roster.agents("edge", SHOP).is_empty());
}

#[test]
fn an_old_session_can_neither_report_nor_disconnect_its_successor() {
    let mut roster = roster();
    roster.connect(&seat(), 1, report("old", 0), at(2));
    roster.connect(&seat(), 2, report("new", 0), at(3));
    assert_eq!(roster.report(&seat(), 1, report("old", 0)), None);
    roster.disconnect(&seat(), 1, at(4));
    assert_eq!(roster.agents("default", SHOP)[0].live_report().unwrap().rollout, "new");
}

#[test]
fn traffic_alone_is_no_news() {
    let mut roster = roster();
    roster.connect(&seat(), 1, report("r", 0), at(2));
    assert_eq!(roster.report(&seat(), 1, report("r", 64)), Some(vec![]));
    assert_eq!(roster.agents("default", SHOP)[0].traffic(), (64, 0));
    assert_eq!(roster.report(&seat(), 1, report("s", 64)), Some(vec![SHOP.to_owned()]));
    assert_eq!(roster.report(&seat(), 1, Report::default()), Some(vec![SHOP.to_owned()]));
}

#[test]
fn a_pipeline_sees_neither_the_crash_nor_the_silence_of_a_fleets_candidate() {
    for (revision, is_seen) in [("stable", true), ("candidate", false)] {
        let mut roster = roster();
        let crash = Some(Crash { at: at(2), reason: "Error".into() });
        roster.set_pod("pod".to_owned(), Some(AgentPod { crash, ..pod(revision) }), at(2));
        let agent = roster.agents("default", SHOP).remove(0);
        assert_eq!((agent.last_crash.is_some(), !agent.is_on_trial), (is_seen, is_seen), "{revision}");
        // Its grace runs out like any other, so that a pipeline does not wait for it for ever.
        assert_eq!(agent.since, at(2));
    }
}

#[test]
fn a_new_pod_is_not_credited_with_its_predecessors_report() {
    let mut roster = roster();
    let agent = Some(AgentReport { pod_uid: "stable".to_owned(), ..AgentReport::default() });
    roster.connect(&seat(), 1, Report { agent, ..report("r", 0) }, at(2));
    for (revision, is_heard) in [("stable", true), ("candidate", false)] {
        roster.set_pod("pod".to_owned(), Some(pod(revision)), at(3));
        assert_eq!(roster.sites("default")[0].report.is_some(), is_heard);
    }
}
