use serde_json::{from_value, json, to_value};

use super::*;
use crate::Protocol;

#[test]
fn durations_are_read_as_people_type_them() {
    for (text, seconds) in [("30s", 30), ("2m", 120), ("2M", 120), ("1h30m", 5400), ("1h 30m", 5400), ("0s", 0)] {
        let duration: Duration = from_value(json!(text)).unwrap();
        assert_eq!(duration, Duration::from_secs(seconds), "{text}");
        assert_eq!(from_value::<Duration>(to_value(duration).unwrap()).unwrap(), duration);
    }
}

#[test]
fn a_duration_needs_a_unit_and_has_a_limit() {
    for value in [json!(30), json!("30"), json!("-1s"), json!("soon")] {
        assert!(from_value::<Duration>(value).unwrap_err().to_string().contains("write a unit"));
    }
    assert!(from_value::<Duration>(json!("900years")).unwrap_err().to_string().contains("one year"));
}

#[test]
fn a_bare_number_is_not_a_percentage() {
    assert_eq!(from_value::<Percent>(json!("0.5 %")).unwrap(), Percent(0.5));
    for value in [json!(5), json!(0.05), json!("5"), json!("101%"), json!("NaN%")] {
        assert!(from_value::<Percent>(value).is_err());
    }
}

#[test]
fn node_counts_round_up_and_stay_within_the_fleet() {
    let of = |value, total| from_value::<NodeCount>(value).unwrap().of(total);
    assert_eq!(of(json!("10%"), 3), 1);
    assert_eq!(of(json!("50%"), 3), 2);
    assert_eq!(of(json!("7%"), 100), 7);
    assert_eq!(of(json!(5), 3), 3);
    assert_eq!(of(json!("2"), 3), 2);
    for value in [json!(0), json!("0%"), json!(-1), json!("some"), json!(1.5)] {
        assert!(from_value::<NodeCount>(value).is_err());
    }
}

#[test]
fn keywords_ignore_letter_case() {
    assert_eq!(from_value::<Protocol>(json!("grpc")).unwrap(), Protocol::Grpc);
    assert_eq!(to_value(Protocol::Grpc).unwrap(), json!("GRPC"));
    assert!(from_value::<Protocol>(json!("udp")).unwrap_err().to_string().contains("`HTTP` or `GRPC`"));
}

#[test]
fn sizes_are_quantities() {
    for (value, bytes) in
        [(json!(4096), 4096), (json!("1.5Ki"), 1536), (json!("2 MiB"), 2 << 20), (json!("3M"), 3_000_000)]
    {
        assert_eq!(from_value::<Size>(value).unwrap(), Size(bytes));
    }
    for value in [json!("500m"), json!("-1"), json!("lots"), json!("1e30"), json!(null)] {
        assert!(from_value::<Size>(value).is_err());
    }
}
