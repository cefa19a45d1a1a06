use opentelemetry_proto::tonic::collector::logs::v1::ExportLogsServiceRequest as Request;
use opentelemetry_proto::tonic::common::v1::any_value::Value as Any;
use opentelemetry_proto::tonic::common::v1::{AnyValue, ArrayValue, InstrumentationScope, KeyValue, KeyValueList};
use opentelemetry_proto::tonic::logs::v1::{LogRecord, ResourceLogs, ScopeLogs};
use opentelemetry_proto::tonic::resource::v1::Resource;
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use prost::Message;
use serde_json::json;

use super::{Batch, DecodeError, MAX_DEPTH, STREAM_KEY, UID_KEY};
use crate::testing::{batch_of, recipe, seeded};

fn decode_and_encode(mut request: &[u8]) -> Result<Vec<u8>, DecodeError> {
    let (mut batch, mut out) = (Batch::default(), Vec::new());
    while let Some(observed_time) = batch.decode(&mut request)? {
        batch.encode(observed_time, &mut out);
    }
    Ok(out)
}

fn of(value: Any) -> AnyValue {
    AnyValue { value: Some(value) }
}

fn pair(key: &str, value: AnyValue) -> KeyValue {
    KeyValue { key: key.into(), value: Some(value), ..KeyValue::default() }
}

fn text(text: &str) -> AnyValue {
    of(Any::StringValue(text.into()))
}

fn list(values: Vec<AnyValue>) -> AnyValue {
    of(Any::ArrayValue(ArrayValue { values }))
}

fn record(uid: &str) -> LogRecord {
    LogRecord { body: Some(text("body")), attributes: vec![pair(UID_KEY, text(uid))], ..LogRecord::default() }
}

fn group(attributes: Vec<KeyValue>, log_records: Vec<LogRecord>) -> ResourceLogs {
    let scope_logs = vec![ScopeLogs { log_records, ..ScopeLogs::default() }];
    ResourceLogs { resource: Some(Resource { attributes, ..Resource::default() }), scope_logs, ..Default::default() }
}

fn any_pairs(value: impl Strategy<Value = AnyValue>) -> impl Strategy<Value = Vec<KeyValue>> {
    btree_map("[a-cé]{0,3}|k{100,130}", value, 0..4)
        .prop_map(|pairs| pairs.into_iter().map(|(key, value)| pair(&key, value)).collect())
}

fn any_scalar() -> impl Strategy<Value = AnyValue> {
    prop_oneof!["(?s).{0,60}".prop_map(Any::StringValue), any::<i64>().prop_map(Any::IntValue)].prop_map(of)
}

fn any_value() -> impl Strategy<Value = AnyValue> {
    let others = prop_oneof![any::<bool>().prop_map(Any::BoolValue), prop::num::f64::NORMAL.prop_map(Any::DoubleValue)];
    prop_oneof![any_scalar(), others.prop_map(of), Just(AnyValue::default())].prop_recursive(3, 12, 3, |inner| {
        let map = any_pairs(inner.clone()).prop_map(|values| of(Any::KvlistValue(KeyValueList { values })));
        prop_oneof![vec(inner, 0..4).prop_map(list), map]
    })
}

prop_compose! {
    fn any_record()(
        (offset, time_unix_nano) in any::<(u64, u64)>(),
        severity in prop::option::of((1..=24, "[A-Z]{0,5}")),
        body in "(?s).{0,200}",
        stream in prop::option::of("stdout|stderr"),
        attributes in any_pairs(any_value()),
        ids in any::<Option<([u8; 16], [u8; 8])>>(),
    ) -> LogRecord {
        let mut record = LogRecord { time_unix_nano, observed_time_unix_nano: 7, ..record(&format!("f-{offset:x}")) };
        record.body = Some(text(&body));
        record.attributes.extend(stream.map(|name| pair(STREAM_KEY, text(&name))).into_iter().chain(attributes));
        (record.severity_number, record.severity_text) = severity.unwrap_or_default();
        (record.trace_id, record.span_id) = ids.map(|(trace, span)| (trace.into(), span.into())).unwrap_or_default();
        record
    }
}

fn any_request() -> impl Strategy<Value = Request> {
    let groups = (any_pairs(any_scalar()), vec(any_record(), 1..3)).prop_map(|(pairs, records)| group(pairs, records));
    vec(groups, 1..3).prop_map(|resource_logs| Request { resource_logs })
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn what_prost_writes_comes_back_the_same(request in any_request()) {
        let again = decode_and_encode(&request.encode_to_vec()).unwrap();
        prop_assert_eq!(Request::decode(&again[..]).unwrap(), request);
    }

    #[test]
    fn damage_is_refused_or_gives_a_valid_request(
        request in any_request(),
        damage in vec(any::<(prop::sample::Index, u8)>(), 30),
    ) {
        for (at, byte) in damage {
            let mut bytes = request.encode_to_vec();
            let at = at.index(bytes.len());
            bytes[at] = byte;
            for input in [&bytes[..], &bytes[..at], &bytes[at..]] {
                let Ok(again) = decode_and_encode(input) else { continue };
                prop_assert!(Request::decode(&again[..]).is_ok());
                prop_assert_eq!(decode_and_encode(&again), Ok(again));
            }
        }
    }
}

#[test]
fn what_the_encoder_writes_comes_back_byte_for_byte() {
    let deep = format!("{}1{}", r#"{"a":"#.repeat(40), "}".repeat(40));
    let rich = json!({"msg": "é\n", "level": "warn", "trace_id": "ab".repeat(16), "n": [1, 2.5, null, {"b": true}]});
    let mut batch = batch_of(&["plain", "", &deep, &rich.to_string(), &"x".repeat(70_000)]);
    recipe(json!([{"parseJson": {}}])).run(&mut batch);
    let mut request = Vec::new();
    batch.encode(1, &mut request);
    batch.encode(2, &mut request);
    assert!(decode_and_encode(&request) == Ok(request));
}

#[test]
fn what_a_batch_cannot_hold_is_refused() {
    let with = |value| {
        let mut record = record("f-0");
        record.attributes.push(pair("key", value));
        group(vec![], vec![record])
    };
    let nested = |levels| with((0..levels).fold(text("core"), |inner, _| list(vec![inner])));
    let decode = |group| decode_and_encode(&Request { resource_logs: vec![group] }.encode_to_vec());
    assert!(decode(nested(MAX_DEPTH)).is_ok());

    let mut scoped = with(text("value"));
    scoped.scope_logs[0].scope = Some(InstrumentationScope { name: "library".into(), ..Default::default() });
    let records = [
        LogRecord { attributes: vec![], ..record("f-0") },
        LogRecord { body: Some(of(Any::IntValue(1))), ..record("f-0") },
        LogRecord { flags: 1, ..record("f-0") },
        LogRecord { event_name: "event".into(), ..record("f-0") },
        LogRecord { severity_number: 25, ..record("f-0") },
        LogRecord { severity_text: "WARN".into(), ..record("f-0") },
        LogRecord { observed_time_unix_nano: 1, ..record("f-0") },
    ];
    let ids = ["f-", "f-01", "f-A", "f-+1", "f0", "f-11111111111111111", &format!("{}-0", "f".repeat(120))].map(record);
    let groups = records.into_iter().chain(ids).map(|second| group(vec![], vec![record("f-0"), second]));
    for group in groups.chain([nested(MAX_DEPTH + 1), with(of(Any::BytesValue(vec![1]))), scoped]) {
        assert!(matches!(decode(group.clone()), Err(DecodeError::Unsupported(_))), "{group:?}");
    }
}
