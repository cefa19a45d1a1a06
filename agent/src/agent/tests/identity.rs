//! Reading waits for what the API server knows about a pod, and remembers it.

use std::sync::Arc;

use serde_json::json;

use super::rig::{Limits, Rig, good, release, stable};
use crate::cluster::{ClusterView, PodInfo};

pub fn in_cluster() -> Limits {
    Limits { cluster: Some(ClusterView::default()), ..Limits::default() }
}

pub fn view(pods: &[(&str, PodInfo)]) -> ClusterView {
    let pods = pods.iter().map(|(name, pod)| (format!("uid-{name}"), Arc::new(pod.clone()))).collect();
    ClusterView { synced: true, pods, ..ClusterView::default() }
}

pub fn labelled(key: &str) -> PodInfo {
    PodInfo { labels: [(key.to_owned(), "yes".to_owned())].into(), ..PodInfo::default() }
}

#[test]
fn nothing_is_read_before_it_is_known_whether_the_pod_opted_out() {
    let mut rig = Rig::with(in_cluster(), stable(good()));
    for (namespace, pod) in
        [("shop", "web"), ("shop", "private"), ("system", "agent"), ("system", "me"), ("shop", "static")]
    {
        rig.container(namespace, pod).say(pod);
    }
    rig.run(3);
    assert!(rig.bodies("a").is_empty());
    let (private, agent) = (PodInfo { excluded: true, ..PodInfo::default() }, labelled(lockrise_api::FLEET_LABEL));
    rig.agent.set_cluster(view(&[("web", agent.clone()), ("private", private), ("agent", agent)]), rig.now);
    rig.run(1);
    assert_eq!(rig.bodies("a"), ["web"]);
    rig.run(10);
    assert_eq!(rig.bodies("a"), ["web", "static"]);
}

#[test]
fn labels_outlive_the_pod_and_the_agent() {
    let by_label = release("web", json!({"sources": [{"podLogs": {"selector": {"matchLabels": {"web": "yes"}}}}]}));
    let mut rig = Rig::with(in_cluster(), stable(by_label));
    rig.down.insert("a");
    let mut app = rig.container("shop", "web");
    app.say("1");
    rig.agent.set_cluster(view(&[("web", labelled("web"))]), rig.now);
    rig.run(1);
    app.delete_pod();
    rig.agent.set_cluster(view(&[]), rig.now);
    rig.stop();
    rig.start();
    rig.down.clear();
    rig.run(1);
    assert_eq!(rig.bodies("a"), ["1"]);
}
