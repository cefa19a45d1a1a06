use serde_json::{Value, json};

use super::*;
use crate::testing::{batch_of, recipe};

const LINES: [&str; 4] = [
    r#"{"level":"debug","msg":"tick"}"#,
    r#"{"level":"info","msg":"GET /healthz"}"#,
    r#"{"level":"info","msg":"order"}"#,
    r#"{"level":"error","msg":"failed"}"#,
];

fn parse_then_drop(when: &str) -> Value {
    json!([{"parseJson": {}}, {"drop": {"when": when}}])
}

fn run(stable: Value, candidate: Value, expect: Option<&str>) -> Comparison {
    let expect = expect.map(|text| Condition::compile(text).unwrap());
    compare(
        Pair { other: Some(&recipe(stable)), main: Some(&recipe(candidate)) },
        expect.as_ref(),
        &mut batch_of(&LINES),
    )
}

#[test]
fn an_inverted_filter_is_blamed() {
    let comparison = run(parse_then_drop("severity == 'DEBUG'"), parse_then_drop("severity != 'DEBUG'"), None);
    let dropped_by = [("processors[1] (drop)".to_owned(), 3)].into();
    assert_eq!(comparison, Comparison { records: 4, stable_kept: 3, candidate_kept: 1, excused: 0, dropped_by });
}

#[test]
fn dropping_debug_is_routine_whichever_revision_knows_the_severity() {
    let with_new_parser = run(json!([]), parse_then_drop("severity == 'DEBUG'"), None);
    assert_eq!((with_new_parser.excused, with_new_parser.dropped()), (1, 0));
    let before_parsing = json!([{"drop": {"when": "body.contains('debug')"}}, {"parseJson": {}}]);
    let before_parsing = run(json!([{"parseJson": {}}]), before_parsing, None);
    assert_eq!((before_parsing.excused, before_parsing.dropped()), (1, 0));
}

#[test]
fn expect_excuses_only_what_it_describes() {
    let comparison = run(json!([]), parse_then_drop("severity == 'INFO'"), Some("body.endsWith('/healthz')"));
    assert_eq!((comparison.excused, comparison.dropped()), (1, 1));
}

#[test]
fn a_log_that_only_one_revision_selects_is_compared_too() {
    let all = recipe(json!([]));
    let deselected = compare(Pair { other: Some(&all), main: None }, None, &mut batch_of(&LINES));
    assert_eq!(deselected.dropped_by, [("sources".to_owned(), 4)].into());
    let added = compare(Pair::only(Some(&all)), None, &mut batch_of(&LINES));
    assert_eq!(added, Comparison { records: 4, candidate_kept: 4, ..Comparison::default() });
}
