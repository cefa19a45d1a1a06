use std::fs;

use super::*;

fn generate(lines: u64) -> (Input, String) {
    let folder = tempfile::tempdir().unwrap();
    let input = Input::generate(folder.path(), lines).unwrap();
    let text = input.files.iter().map(|path| fs::read_to_string(path).unwrap()).collect();
    (input, text)
}

#[test]
fn is_what_the_method_describes() {
    let (input, text) = generate(5_003);
    let parse =
        |line: &str| serde_json::from_str::<serde_json::Value>(line.split_once(" stdout F ").unwrap().1).unwrap();
    let records: Vec<_> = text.lines().map(parse).collect();
    assert_eq!((input.files.len(), records.len()), (20, 5_003));
    assert!(records.iter().all(|record| record.as_object().unwrap().len() == 10));
    assert!((285..=295).contains(&(input.bytes / input.lines)), "{} bytes a line", input.bytes / input.lines);

    let kept = records.iter().filter(|record| record["level"] != "debug").count() as u64;
    assert_eq!(input.expected(Workload::Json), kept);
    assert!((78..=82).contains(&(100 * kept / input.lines)));
}

#[test]
fn is_the_same_on_every_run() {
    assert_eq!(generate(100).1, generate(100).1);
}
