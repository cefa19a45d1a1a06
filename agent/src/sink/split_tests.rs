use opentelemetry_proto::tonic::collector::logs::v1::ExportLogsServiceRequest;
use opentelemetry_proto::tonic::common::v1::InstrumentationScope;
use opentelemetry_proto::tonic::logs::v1 as otlp;
use opentelemetry_proto::tonic::resource::v1::Resource;
use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn any_request() -> impl Strategy<Value = ExportLogsServiceRequest> {
    let record = ("[a-z]{0,200}", 0..3u64).prop_map(|(severity_text, time_unix_nano)| otlp::LogRecord {
        severity_text,
        time_unix_nano,
        ..Default::default()
    });
    let scope = (option::of("[a-z]{0,3}"), vec(record, 0..5), "[a-z]{0,3}").prop_map(|(name, log_records, url)| {
        let scope = name.map(|name| InstrumentationScope { name, ..Default::default() });
        otlp::ScopeLogs { scope, log_records, schema_url: url }
    });
    let resource = (option::of(0..9u32), vec(scope, 0..3), "[a-z]{0,3}").prop_map(|(mark, scope_logs, schema_url)| {
        let resource = mark.map(|mark| Resource { dropped_attributes_count: mark, ..Default::default() });
        otlp::ResourceLogs { resource, scope_logs, schema_url }
    });
    vec(resource, 0..4).prop_map(|resource_logs| ExportLogsServiceRequest { resource_logs })
}

/// Each record, with everything that its groups say about it.
fn records_in_context(encoded: &[u8]) -> Vec<String> {
    let mut all = Vec::new();
    for group in ExportLogsServiceRequest::decode(encoded).unwrap().resource_logs {
        for scope in &group.scope_logs {
            let context = (&group.resource, &group.schema_url, &scope.scope, &scope.schema_url);
            all.extend(scope.log_records.iter().map(|record| format!("{context:?} {record:?}")));
        }
    }
    all
}

fn split_fully(encoded: Vec<u8>) -> Vec<String> {
    let records = records_in_context(&encoded);
    let Some([older, newer]) = halve(encoded.into()) else {
        assert!(records.len() < 2);
        return records;
    };
    assert!(older.records.abs_diff(newer.records) <= 1);
    let split_half = |half: Half| {
        let records = split_fully(half.encoded);
        assert_eq!(records.len() as u64, half.records);
        records
    };
    [older, newer].into_iter().flat_map(split_half).collect()
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 128,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn splitting_down_to_single_records_keeps_each_with_its_context_and_in_order(request in any_request()) {
        let encoded = request.encode_to_vec();
        prop_assert_eq!(records_in_context(&encoded), split_fully(encoded));
    }

    #[test]
    fn a_request_that_is_cut_short_is_not_split(request in any_request()) {
        let mut encoded = request.encode_to_vec();
        encoded.pop();
        prop_assert!(halve(encoded.into()).is_none());
    }
}
