use opentelemetry_proto::tonic::common::v1::KeyValue;
use opentelemetry_proto::tonic::logs::v1::LogRecord;

use super::*;
use crate::sink::test_backend::{encode, text};

/// Access logs as the agent sends them: with two times and an id for each record, which compress worst.
fn access_logs() -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(1);
    let attribute = |key: &str, value: String| KeyValue { key: key.into(), value: text(value), ..Default::default() };
    let record = |line: u64| LogRecord {
        time_unix_nano: 1_800_000_000_000_000_000 + line * 1_000_000 + random.u64(..1_000_000),
        observed_time_unix_nano: 1_800_000_003_000_000_000,
        body: text(format!(
            r#"{{"level":"info","msg":"request served","path":"/orders/{}","status":{},"ms":{},"trace":"{:016x}"}}"#,
            random.u32(..100_000),
            [200, 200, 404, 500][random.usize(..4)],
            random.u32(..900),
            random.u64(..),
        )),
        attributes: vec![
            attribute("log.iostream", "stdout".into()),
            attribute("log.record.uid", format!("9c1185a5c5e9fc54{:016x}", line * 153)),
        ],
        ..Default::default()
    };
    encode((0..2000).map(record).collect())
}

#[test]
fn a_reused_compressor_appends_what_decompresses_to_its_input() {
    let mut noise = vec![0; 200_000];
    fastrand::Rng::with_seed(1).fill(&mut noise);
    let mut compressor = Compressor::default();
    for input in [access_logs(), Vec::new(), noise, b"x".to_vec()] {
        for compression in [Compression::None, Compression::Gzip, Compression::Zstd] {
            let mut output = b"before".to_vec();
            compressor.compress(compression, &input, &mut output).unwrap();
            let appended = Bytes::copy_from_slice(output.strip_prefix(b"before").unwrap());
            assert!(decompress(compression, &appended, u64::MAX).unwrap() == input, "{compression:?}");
        }
    }
}

#[test]
fn logs_shrink_to_under_a_third() {
    let input = access_logs();
    for compression in [Compression::Gzip, Compression::Zstd] {
        let mut output = Vec::new();
        Compressor::default().compress(compression, &input, &mut output).unwrap();
        assert!(output.len() * 3 < input.len(), "{compression:?}: {} to {}", input.len(), output.len());
        assert_eq!(decompress(compression, &output.into(), 100).unwrap().len(), 100);
    }
}
