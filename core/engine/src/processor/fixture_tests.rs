//! Runs every case in `fixtures/`: processors, input lines, and the records expected.

use opentelemetry_proto::tonic::logs::v1::LogRecord;
use serde_json::{Value, json};

use crate::testing::{TIME_NANOS, batch_of, body, own_attributes, recipe, sent};

#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    case: String,
    processors: Value,
    input: Vec<String>,
    output: Vec<Value>,
}

/// Fields that are as the framer left them are omitted.
fn summary(record: &LogRecord) -> Value {
    let mut fields = json!({
        "body": body(record),
        "attributes": own_attributes(record),
        "severity": record.severity_number,
        "severityText": record.severity_text,
        "time": if record.time_unix_nano == TIME_NANOS { 0 } else { record.time_unix_nano },
        "traceId": const_hex::encode(&record.trace_id),
        "spanId": const_hex::encode(&record.span_id),
    });
    fields.as_object_mut().unwrap().retain(|_, value| ![json!(""), json!(0), json!({})].contains(value));
    fields
}

#[test]
fn every_fixture_gives_its_output() {
    let mut cases = 0;
    for file in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures")).unwrap() {
        let text = std::fs::read_to_string(file.unwrap().path()).unwrap();
        for Case { case, processors, input, output } in serde_saphyr::from_str::<Vec<Case>>(&text).unwrap() {
            let mut batch = batch_of(&input);
            recipe(processors).run(&mut batch);
            assert_eq!(sent(&batch).iter().map(summary).collect::<Vec<_>>(), output, "{case}");
            cases += 1;
        }
    }
    assert!(cases > 10);
}

fn parsed(line: &str) -> LogRecord {
    let mut batch = batch_of(&[line]);
    recipe(json!([{"parseJson": {}}])).run(&mut batch);
    sent(&batch).remove(0)
}

#[test]
fn deep_json_is_kept_as_text_below_the_limit_of_backends() {
    let nested = |depth: usize| format!("{}1{}", "{\"a\":".repeat(depth), "}".repeat(depth));
    assert_eq!(own_attributes(&parsed(&nested(20))).pointer(&"/a".repeat(17)), Some(&json!(nested(3))));
    assert_eq!(own_attributes(&parsed(&nested(100_000))), json!({}));
}

#[test]
fn repeats_are_found_among_many_keys() {
    let keys: Vec<String> = (0..40_000).map(|index| format!("\"k{}\":{index}", index % 30_000)).collect();
    let attributes = own_attributes(&parsed(&format!("{{{}}}", keys.join(","))));
    assert_eq!((attributes.as_object().unwrap().len(), &attributes["k5"]), (30_000, &json!(30_005)));
}
