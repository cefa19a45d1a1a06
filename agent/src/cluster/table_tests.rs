use serde_json::json;

use super::*;

fn pod(uid: &str, tier: &str) -> Pod {
    serde_json::from_value(json!({"metadata": {"uid": uid, "labels": {"tier": tier}}})).unwrap()
}

#[test]
fn only_a_change_to_what_is_kept_counts() {
    let (mut table, mut view) = (Table::default(), ClusterView::default());
    let events = [
        Event::Apply(pod("a", "web")),
        Event::Apply(pod("a", "web")),
        Event::Apply(pod("a", "db")),
        Event::Delete(pod("unknown", "db")),
        Event::Delete(pod("a", "db")),
    ];
    assert_eq!(events.map(|event| table.apply(event, &mut view)), [true, false, true, false, true]);
    assert!(view.pods.is_empty());
}

#[test]
fn a_relist_changes_the_view_in_one_step_or_not_at_all() {
    let (mut table, mut view) = (Table::default(), ClusterView::default());
    table.apply(Event::Apply(pod("stays", "web")), &mut view);
    table.apply(Event::Apply(pod("goes", "web")), &mut view);
    let before = Arc::clone(&view.pods["stays"]);
    for changes in [true, false] {
        let known = view.pods.clone();
        for event in [Event::Init, Event::InitApply(pod("stays", "web")), Event::InitApply(pod("comes", "web"))] {
            assert!(!table.apply(event, &mut view));
            assert_eq!(view.pods, known);
        }
        assert_eq!(table.apply(Event::InitDone, &mut view), changes);
    }
    assert!(view.pods.contains_key("comes") && !view.pods.contains_key("goes"));
    assert!(Arc::ptr_eq(&before, &view.pods["stays"]));
}

#[test]
fn a_mirror_annotation_cannot_take_over_another_pod() {
    let (mut table, mut view) = (Table::default(), ClusterView::default());
    let claimant = json!({"metadata": {"uid": "b", "annotations": {"kubernetes.io/config.mirror": "a"}}});
    let claimant: Pod = serde_json::from_value(claimant).unwrap();
    let events = [
        Event::Apply(claimant.clone()),
        Event::Apply(pod("a", "web")),
        Event::Apply(claimant.clone()),
        Event::Delete(claimant),
    ];
    assert_eq!(events.map(|event| table.apply(event, &mut view)), [true, true, false, false]);
    assert_eq!(view.pods["a"].uid, "a");
}
