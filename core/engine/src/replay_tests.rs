use lockrise_api::OffsetPolicy::{Keep, Repair, Rewind};
use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::testing::{batch_of, bodies, body, recipe, seeded, sent};

const LINES: [&str; 3] = [r#"{"msg":"a","card":1}"#, r#"{"msg":"b"}"#, r#"{"msg":"c"}"#];

fn run(abandoned: Value, arrived: bool, restored: Value, policy: OffsetPolicy) -> (Vec<String>, ReplayCounts) {
    let mut batch = batch_of(&LINES);
    let pair = Pair { other: Some(&recipe(abandoned)), main: Some(&recipe(restored)) };
    let counts = replay(pair, arrived, policy, &mut batch);
    (bodies(&batch), counts)
}

fn parse() -> Value {
    json!({"parseJson": {}})
}

#[test]
fn each_policy_sends_and_counts_its_part() {
    let bad = || json!([parse(), {"drop": {"when": "body == 'b'"}}, {"removeFields": {"fields": ["card"]}}]);
    let none = ReplayCounts::default();
    let outcome = |policy| run(bad(), true, json!([parse()]), policy);
    assert_eq!(outcome(Repair), (vec!["b".into()], ReplayCounts { repaired: 1, changed: 1, ..none }));
    assert_eq!(outcome(Keep), (vec![], ReplayCounts { dropped: 1, changed: 1, ..none }));
    let everything = ["a", "b", "c"].map(String::from).to_vec();
    assert_eq!(outcome(Rewind), (everything, ReplayCounts { repaired: 1, duplicates: 2, ..none }));
}

#[test]
fn what_was_sent_elsewhere_is_repaired() {
    assert_eq!(run(json!([parse()]), false, json!([parse()]), Repair).0, ["a", "b", "c"]);
}

#[test]
fn a_replay_never_reveals_what_was_hidden() {
    let hide_card = json!({"removeFields": {"fields": ["card"], "sensitive": true}});
    let hide_b = json!({"drop": {"when": "body == 'b'"}, "sensitive": true});
    for policy in [Repair, Rewind] {
        let (sent, counts) = run(json!([parse(), hide_card, hide_b]), false, json!([parse()]), policy);
        assert_eq!((sent, counts.withheld), (vec!["c".to_owned()], 2));
    }
    let hidden_by_both =
        run(json!([parse(), hide_card, {"drop": {"when": "true"}}]), true, json!([parse(), hide_card]), Repair);
    assert_eq!(hidden_by_both.0, ["a", "b", "c"]);
}

fn any_processors() -> impl Strategy<Value = Value> {
    let one = prop_oneof![
        Just(parse()),
        "[abc]".prop_map(|letter| json!({"drop": {"when": format!("body.contains('{letter}')")}})),
        Just(json!({"drop": {"when": "has(attributes.card)"}})),
        Just(json!({"removeFields": {"fields": ["card"]}})),
    ];
    prop::collection::vec(one, 0..4).prop_map(Value::from)
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn repair_sends_exactly_what_is_missing(abandoned in any_processors(), restored in any_processors()) {
        let alone = |processors: &Value| {
            let mut batch = batch_of(&LINES);
            recipe(processors.clone()).run(&mut batch);
            sent(&batch)
        };
        let delivered = alone(&abandoned);
        let mut missing = alone(&restored);
        missing.retain(|record| delivered.iter().all(|other| other.attributes[0] != record.attributes[0]));
        prop_assert_eq!(run(abandoned, true, restored, Repair).0, missing.iter().map(body).collect::<Vec<_>>());
    }
}
