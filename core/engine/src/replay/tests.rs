use lockrise_api::OffsetPolicy::{Keep, Repair, Rewind};
use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::testing::{batch_of, bodies, body, pairs_to_json, recipe, recipe_with, seeded, sent};
use crate::{Cut, Position};

const LINES: [&str; 3] = [r#"{"msg":"a","card":1}"#, r#"{"msg":"b"}"#, r#"{"msg":"c"}"#];

fn run(abandoned: Value, arrived: bool, restored: Value, policy: OffsetPolicy) -> (Vec<String>, ReplayCounts) {
    let arrival = if arrived { Arrival::Here } else { Arrival::Elsewhere };
    let replay = Replay { arrival, reach: Reach::of_rollback(policy, false), ..Replay::default() };
    let (batch, counts) = run_over(&LINES, &recipe(abandoned), &recipe(restored), &replay);
    (bodies(&batch), counts)
}

fn run_over(lines: &[impl AsRef<str>], then: &Recipe, now: &Recipe, replay: &Replay) -> (Batch, ReplayCounts) {
    let (mut batch, pair) = (batch_of(lines), Pair { other: Some(then), main: Some(now) });
    batch.cut(pair.max_record_bytes());
    batch.group(pair, &mut Position::default(), Cut::None);
    let counts = replay.run(pair, &mut batch);
    (batch, counts)
}

fn to(depth: Depth) -> Replay {
    Replay { reach: Reach { depth, reveals: false }, revision: "0a1b2c3d".into(), ..Replay::default() }
}

/// Each record's id, its body and the id that it supersedes.
fn identities(batch: &Batch) -> Vec<(String, String, Option<String>)> {
    let text = |record: &_, key: &str| pairs_to_json(record)[key].as_str().map(str::to_owned);
    let identity = |it: &opentelemetry_proto::tonic::logs::v1::LogRecord| {
        (text(&it.attributes[..], "log.record.uid").unwrap(), body(it), text(&it.attributes[..], "lockrise.supersedes"))
    };
    sent(batch).iter().map(identity).collect()
}

fn alone(lines: &[impl AsRef<str>], recipe: &Recipe) -> Batch {
    let mut batch = batch_of(lines);
    batch.group(Pair::only(Some(recipe)), &mut Position::default(), Cut::None);
    batch.cut(recipe.max_record_bytes);
    recipe.run(&mut batch);
    batch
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

#[test]
fn what_today_hides_in_the_same_way_is_not_withheld_and_the_rest_only_unless_revealed() {
    let hide = |field| json!({"removeFields": {"fields": [field], "sensitive": true}});
    let then = recipe(json!([parse(), {"removeFields": {"fields": ["x"]}}, hide("card")]));
    let lost = Replay { arrival: Arrival::Nowhere, ..to(Depth::Missing) };
    let withheld = |now, replay| run_over(&LINES, &then, &recipe(now), replay).1.withheld;
    assert_eq!(withheld(json!([parse(), hide("card")]), &lost), 0);
    assert_eq!(withheld(json!([hide("card"), parse()]), &lost), 1);
    assert_eq!(withheld(json!([parse(), hide("other")]), &lost), 1);
    let revealing = Replay { reach: Reach { depth: Depth::Missing, reveals: true }, ..lost.clone() };
    assert_eq!(withheld(json!([parse()]), &revealing), 0);
}

#[test]
fn a_changed_record_is_superseded_under_an_id_of_its_own() {
    let lines = [r#"{"msg":"a","card":1,"lockrise.supersedes":"forged"}"#, r#"{"msg":"b"}"#];
    let then = recipe(json!([parse(), {"removeFields": {"fields": ["card"]}}]));
    let (batch, counts) = run_over(&lines, &then, &recipe(json!([parse()])), &to(Depth::Changed));
    let file = "ab".repeat(12);
    assert_eq!(identities(&batch), [(format!("{file}-0a1b2c3d-0"), "a".into(), Some(format!("{file}-0")))]);
    assert_eq!(counts, ReplayCounts { superseded: 1, ..ReplayCounts::default() });
}

#[test]
fn a_smaller_size_limit_is_a_hole_and_so_is_what_follows_from_the_cut() {
    let lines = ["a", "b"].map(|name| format!(r#"{{"msg":"{name}","pad":"{}"}}"#, "é".repeat(600)));
    let processors = json!([parse(), {"drop": {"when": "body.startsWith('{\"msg\":\"b')"}}]);
    let limited =
        |size| recipe_with(json!({"sources": [{"podLogs": {"maxRecordSize": size}}], "processors": processors}));
    let (small, large) = (limited("1Ki"), limited("2Ki"));
    let (batch, counts) = run_over(&lines, &small, &large, &to(Depth::Missing));
    assert_eq!((bodies(&batch), counts.superseded, counts.repaired), (vec!["a".into(), "b".into()], 1, 1));
    let (_, counts) = run_over(&lines, &small, &large, &to(Depth::Unacknowledged));
    assert_eq!((counts.changed, counts.dropped), (1, 1));
    let (_, counts) = run_over(&lines, &large, &small, &to(Depth::Missing));
    assert_eq!(counts, ReplayCounts { changed: 1, ..ReplayCounts::default() });
}

#[test]
fn what_an_earlier_replay_sent_is_not_sent_again() {
    let dropping = |letters| recipe(json!([parse(), {"drop": {"when": format!("'{letters}'.contains(body)")}}]));
    let (then, between, now) = (dropping("abc"), dropping("c"), dropping("a"));
    let after = |earlier: &Arc<Recipe>, depth| {
        let replay = Replay { earlier: vec![(earlier.clone(), to(depth).reach)], ..to(Depth::Changed) };
        bodies(&run_over(&LINES, &then, &now, &replay).0).concat()
    };
    assert_eq!(after(&between, Depth::Unacknowledged), "bc");
    assert_eq!(after(&between, Depth::Missing), "c");
    assert_eq!(after(&now, Depth::Missing), "");
}

fn any_recipe() -> impl Strategy<Value = Arc<Recipe>> {
    let rule = prop::option::of("[abc]".prop_map(|letter| json!({"startPattern": format!("^{letter}")})));
    (rule, "[12]Ki", "[abcz]").prop_map(|(rule, size, letter)| {
        let processors = json!([{"drop": {"when": format!("body.endsWith('{letter}')")}}]);
        recipe_with(
            json!({"sources": [{"podLogs": {"multiline": rule, "maxRecordSize": size}}], "processors": processors}),
        )
    })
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
    fn however_lines_are_joined_no_text_is_missing_and_no_two_texts_share_an_id(
        lines in prop::collection::vec("[abc](x{1100})?[abc]", 1..12),
        (then, now) in (any_recipe(), any_recipe()),
        depth in prop::sample::select(vec![Depth::Missing, Depth::Changed, Depth::Everything]),
    ) {
        let lines: Vec<_> = lines.iter().enumerate().map(|(n, line)| format!("{}{n}:{}", &line[..1], &line[1..])).collect();
        let (before, again) = (identities(&alone(&lines, &then)), identities(&run_over(&lines, &then, &now, &to(depth)).0));
        for line in bodies(&alone(&lines, &now)).iter().flat_map(|body| body.lines()) {
            prop_assert!(before.iter().chain(&again).any(|(_, body, _)| body.contains(line)), "{line}");
        }
        for (id, body, supersedes) in &again {
            prop_assert!(before.iter().all(|old| old.0 != *id || (depth == Depth::Everything && old.1 == *body)));
            prop_assert!(supersedes.iter().all(|past| before.iter().any(|old| old.0 == *past)));
        }
    }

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
