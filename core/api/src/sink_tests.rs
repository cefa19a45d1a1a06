use super::*;

fn url(endpoint: &str, protocol: Protocol) -> Result<String, &'static str> {
    OtlpSink { endpoint: endpoint.into(), protocol, compression: Compression::None }.logs_url().map(|u| u.to_string())
}

#[test]
fn spellings_of_one_endpoint_give_one_url() {
    for endpoint in ["http://a:4318", "http://a:4318/", "HTTP://A:4318/v1/logs", " http://a:4318/v1/logs/ "] {
        assert_eq!(url(endpoint, Protocol::Http).unwrap(), "http://a:4318/v1/logs");
    }
    assert_eq!(url("https://[::1]/otlp?k=v", Protocol::Http).unwrap(), "https://[::1]/otlp/v1/logs?k=v");
    assert_eq!(url("http://a:4317", Protocol::Grpc).unwrap(), format!("http://a:4317{GRPC_LOGS_PATH}"));
}

#[test]
fn what_cannot_be_reached_is_refused() {
    for endpoint in ["", "backend:4318", "ftp://a", "http://", "http://a:99999", "http://a:x", "http://u:p@a"] {
        assert!(url(endpoint, Protocol::Http).is_err(), "{endpoint}");
    }
    assert!(url("http://a:4317/v1/logs", Protocol::Grpc).is_err());
}
