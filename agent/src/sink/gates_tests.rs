use super::*;

fn tenant(number: usize) -> Route {
    serde_json::from_value(serde_json::json!({"tenant": number.to_string()})).unwrap()
}

#[tokio::test]
async fn a_failing_tenant_is_forgotten_only_after_it_has_left() {
    let (mut gates, start) = (Gates::default(), Instant::now());
    let held = gates.of(&tenant(1), start);
    held.turn().await.failed(Failure::Http(403).into());
    gates.of(&tenant(2), start + FORGET_AFTER * 2);
    drop(held);
    gates.of(&tenant(2), start + FORGET_AFTER * 5 / 2);
    assert_eq!(gates.failure(), Some(Failure::Http(403)));
    gates.of(&tenant(2), start + FORGET_AFTER * 3);
    assert_eq!((gates.failure(), gates.failed_attempts()), (None, 1));
}

#[test]
fn routes_beyond_the_limit_share_a_gate() {
    let (mut gates, now) = (Gates::default(), Instant::now());
    let held: Vec<_> = (0..MAX_ROUTES + 50).map(|number| gates.of(&tenant(number), now)).collect();
    assert_eq!(gates.by_route.len(), MAX_ROUTES + 1);
    assert!(Arc::ptr_eq(&held[MAX_ROUTES], &held[MAX_ROUTES + 1]));
    assert!(Arc::ptr_eq(&held[7], &gates.of(&tenant(7), now)));
}
