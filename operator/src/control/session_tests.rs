use lockrise_api::status::PipelineStatus;

use super::*;
use crate::rollout::{Assigned, Presence};

fn publish(hub: &Hub, name: &str, fleet: &str) {
    let status = PipelineStatus { fleet: Some(fleet.to_owned()), ..PipelineStatus::default() };
    hub.publish(name, Assigned::of(name, &status, str::to_owned).unwrap());
}

fn attach(hub: &Arc<Hub>) -> (mpsc::Sender<Result<Report, Status>>, ReceiverStream<Outgoing>) {
    let (reports, received) = mpsc::channel(1);
    let seat = Seat { fleet: "edge".to_owned(), node: "a".to_owned() };
    (reports, start(hub.clone(), seat, 1, ReceiverStream::new(received)))
}

async fn next_names(assignments: &mut ReceiverStream<Outgoing>) -> Vec<String> {
    assignments.next().await.unwrap().unwrap().pipelines.into_iter().map(|pipeline| pipeline.name).collect()
}

#[tokio::test]
async fn an_agent_is_sent_its_own_fleets_pipelines_and_only_when_they_change() {
    let hub = Arc::new(Hub::new());
    publish(&hub, "ours", "edge");
    publish(&hub, "theirs", "default");
    let (_reports, mut assignments) = attach(&hub);
    assert_eq!(next_names(&mut assignments).await, ["ours"]);

    publish(&hub, "also theirs", "default");
    tokio::task::yield_now().await;
    hub.withdraw("ours");
    assert!(next_names(&mut assignments).await.is_empty());
}

#[tokio::test]
async fn attaching_and_leaving_wake_the_pipelines() {
    let hub = Arc::new(Hub::new());
    hub.roster().put_node("a", Default::default(), true);
    let waker = hub.waker("ours");
    let presence = || hub.roster().agents("edge", "ours")[0].presence;
    let (reports, _assignments) = attach(&hub);
    reports.send(Ok(Report::default())).await.unwrap();
    waker.notified().await;
    assert_eq!(presence(), Presence::Connected);

    drop(reports);
    waker.notified().await;
    assert_eq!(presence(), Presence::Vacant);
}
