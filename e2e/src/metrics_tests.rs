use super::*;

/// Three records were read and delivered, beside these byte counters.
fn books(bytes: &[(&str, u64)]) -> Result<Books> {
    let samples = [("records_read_total", 3), ("records_delivered_total", 3)].iter().chain(bytes);
    let page = samples.map(|(name, value)| format!("lockrise_{name}{{pipeline=\"shop\"}} {value}\n")).collect();
    Metrics(page).settled_books(Some("shop"))
}

#[test]
fn books_settle_only_when_bytes_balance_too() {
    let read = ("bytes_read_total", 90);
    assert_eq!(books(&[read, ("bytes_delivered_total", 90)]).unwrap().delivered, 3);
    assert!(books(&[read, ("bytes_delivered_total", 80)]).is_err());
    assert!(books(&[read, ("bytes_delivered_total", 80), ("bytes_in_flight", 10)]).is_err());
    assert!(books(&[]).is_err());
}

#[test]
fn a_total_takes_only_the_whole_name() {
    let metrics = Metrics("lockrise_files 2\nlockrise_files_open 5\n".to_owned());
    assert_eq!(metrics.total("files").unwrap(), 2);
    assert!(metrics.total("file").is_err());
}
