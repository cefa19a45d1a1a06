use opentelemetry_proto::tonic::logs::v1::LogRecord;
use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::testing::{
    CONTAINER, FILE, MAX_RECORD_BYTES, TIME, TIME_NANOS, bodies, body, framed, own_attributes, pairs_to_json, resource,
    seeded, sent,
};

fn line(header: &str, content: impl AsRef<[u8]>) -> Vec<u8> {
    [format!("{TIME} {header} ").as_bytes(), content.as_ref(), b"\n"].concat()
}

fn flushed(file: FileId, position: &mut Position) -> Batch {
    let mut batch = Batch::default();
    batch.flush(file, position, CONTAINER);
    batch
}

fn read_in_pieces(bytes: &[u8], size: usize) -> Vec<LogRecord> {
    let mut position = Position::default();
    let mut records = Vec::new();
    for piece in bytes.chunks(size) {
        records.extend(sent(&framed(FILE, &mut position, piece)));
    }
    assert_eq!(position.offset(), bytes.len() as u64);
    records.extend(sent(&flushed(FILE, &mut position)));
    assert!(!position.has_unfinished());
    records
}

fn read(bytes: &[u8]) -> Vec<LogRecord> {
    read_in_pieces(bytes, usize::MAX)
}

fn read_bodies(lines: &[Vec<u8>]) -> Vec<String> {
    read(&lines.concat()).iter().map(body).collect()
}

#[test]
fn a_line_becomes_a_record_with_its_time_stream_and_id() {
    let first = line("stdout F", "one");
    let records = read(&[first.clone(), line("stderr F", "two")].concat());
    assert_eq!((records[1].time_unix_nano, records[1].observed_time_unix_nano), (TIME_NANOS, 7));
    let uid = format!("{}-{:x}", "ab".repeat(12), first.len());
    assert_eq!(pairs_to_json(&records[1].attributes), json!({"log.record.uid": uid, "log.iostream": "stderr"}));
}

#[test]
fn every_runtime_spelling_is_read() {
    let text = "\u{feff}2026-01-02T03:04:05Z stdout F a\r\n\
        2026-01-02T05:04:05.5+02:00 stdout F:x b\n\
        2026-01-02T03:04:05Z stdout F\n\
        \n\
        {\"log\":\"c\",\"stream\":\"stderr\",\"time\":\"2026-01-02T03:04:05Z\"}\n\
        {\"log\":\"\\u00e9\\r\\n\",\"stream\":\"stderr\",\"time\":\"2026-01-02T03:04:06Z\"}\n";
    let records = read(text.as_bytes());
    assert_eq!(records.iter().map(body).collect::<Vec<_>>(), ["a", "b", "", "cé"]);
    let second = TIME_NANOS - 6;
    let times: Vec<_> = records.iter().map(|record| record.time_unix_nano).collect();
    assert_eq!(times, [second, second + 500_000_000, second, second]);
}

#[test]
fn docker_lines_need_only_their_text_in_a_containers_log() {
    let text = "{\"log\":\"one \"}\n{\"log\":\"line\\n\"}\n{\"stream\":\"stderr\",\"log\":\"next\\n\"}\n";
    let records = read(text.as_bytes());
    let summary = |it: &LogRecord| (body(it), it.time_unix_nano, pairs_to_json(&it.attributes)["log.iostream"].clone());
    let expected = [("one line".into(), 0, json!(null)), ("next".into(), 0, json!("stderr"))];
    assert_eq!(records.iter().map(summary).collect::<Vec<_>>(), expected);
    assert!(read_text(&[Some(text)], Position::default()).iter().map(body).eq(text.lines()));
}

#[test]
fn fragments_join_per_stream_even_inside_a_character() {
    let lines =
        [line("stdout P", b"caf\xc3"), line("stderr F", "between"), line("stdout P", b"\xa9"), line("stdout F", "")];
    assert_eq!(read_bodies(&lines), ["between", "café"]);
}

#[test]
fn an_unfinished_fragment_holds_back_nothing_else() {
    let mut position = Position::default();
    let batch = framed(FILE, &mut position, &[line("stderr P", "dying"), line("stdout F", "fine")].concat());
    assert_eq!(bodies(&batch), ["fine"]);
    assert_eq!(bodies(&flushed(FILE, &mut position)), ["dying"]);
}

#[test]
fn a_record_that_crosses_a_rotation_keeps_the_id_of_its_start() {
    let mut old = Position::default();
    framed(FILE, &mut old, &line("stdout P", "first "));
    let bytes = [line("stdout F", "half"), line("stdout F", "next")].concat();
    let records = sent(&framed(FileId([1; 12]), &mut old.hand_over(), &bytes));
    let uid = |index: usize| pairs_to_json(&records[index].attributes)["log.record.uid"].as_str().unwrap().to_owned();
    assert_eq!(body(&records[0]), "first half");
    assert_eq!(uid(0), format!("{FILE}-0"));
    assert!(uid(1).starts_with(&"01".repeat(12)));
    assert!(!old.has_unfinished());
}

#[test]
fn a_bad_line_is_forwarded_and_harms_no_neighbour() {
    let lines = [
        line("stdout F", "a"),
        b"05Z stdo\n".to_vec(),
        vec![0; 5000],
        line("stdout F", b"b\xff"),
        line("stdout F", "c"),
    ];
    let batch = framed(FILE, &mut Position::default(), &lines.concat());
    assert_eq!(bodies(&batch), ["a", "05Z stdo", "b\u{fffd}", "c"]);
    assert_eq!(own_attributes(&sent(&batch)[1]), json!({"lockrise.malformed": true}));
    assert_eq!((batch.anomalies.malformed, batch.anomalies.nul_bytes), (1, 5000));
}

#[test]
fn a_huge_record_is_cut_marked_and_held_in_bounded_memory() {
    let fragments = line("stdout P", "é".repeat(8192)).repeat(200);
    let one_line = line("stdout F", format!("x{}", "é".repeat(MAX_RECORD_BYTES)));
    let bytes = [fragments, line("stdout F", ""), one_line, line("stdout F", "y".repeat(MAX_RECORD_BYTES))].concat();
    let records = read(&bytes);
    let summary: Vec<_> = records.iter().map(|record| (body(record).len(), own_attributes(record))).collect();
    let cut = json!({"lockrise.truncated": true});
    assert_eq!(summary, [(MAX_RECORD_BYTES, cut.clone()), (MAX_RECORD_BYTES - 1, cut), (MAX_RECORD_BYTES, json!({}))]);
    assert!(read_in_pieces(&bytes, 100_000) == records);

    let mut position = Position::default();
    framed(FILE, &mut position, &vec![b'x'; 3 * MAX_RECORD_BYTES]);
    assert_eq!(position.take_unfinished().line.unwrap().bytes.len(), CONTAINER.max_held_bytes());
}

#[test]
fn a_hole_ends_a_torn_line_but_a_few_nuls_are_content() {
    let lines = [b"05Z torn".to_vec(), vec![0; 3 * MAX_RECORD_BYTES], line("stdout F", "a\0\0b")];
    assert_eq!(read_bodies(&lines), ["05Z torn", "a\0\0b"]);
}

/// `None` is a flush.
fn read_text(steps: &[Option<&str>], mut position: Position) -> Vec<LogRecord> {
    let framing = Framing { is_container_log: false, ..CONTAINER };
    let step = |step: &Option<&str>| {
        let mut batch = Batch::default();
        let text = step.unwrap_or_default();
        batch.start(&resource(), text.len()).copy_from_slice(text.as_bytes());
        match step {
            Some(_) => batch.frame(FILE, &mut position, 0..text.len(), framing),
            None => batch.flush(FILE, &mut position, framing),
        }
        sent(&batch)
    };
    steps.iter().flat_map(step).collect()
}

#[test]
fn plain_text_is_taken_line_by_line_and_container_lines_in_it_are_recognised() {
    let own_json = r#"{"log":"a","stream":"stdout","time":"2026-01-02T03:04:05Z","user":1}"#;
    let text = format!("\u{feff}one\r\n\n{TIME} two\n{TIME} stdout F three\n{own_json}\n");
    let records = read_text(&[Some(&text)], Position::default());
    assert_eq!(records.iter().map(body).collect::<Vec<_>>(), ["one", "", &format!("{TIME} two"), "three", own_json]);
    assert!(records.iter().all(|record| own_attributes(record) == json!({})));
}

#[test]
fn an_unterminated_line_is_sent_flagged_and_again_whole_if_it_goes_on() {
    let steps = [Some("a"), None, None, Some("b\nc"), None, Some("\r\nd\n")];
    let records = read_text(&steps, Position::default());
    let summary: Vec<_> = records.iter().map(|record| (body(record), own_attributes(record) != json!({}))).collect();
    assert_eq!(
        summary,
        [("a", true), ("ab", false), ("c", true), ("d", false)].map(|(text, flag)| (text.into(), flag))
    );
    assert_ne!(records[0].attributes[0], records[1].attributes[0]);
}

#[test]
fn a_start_inside_a_line_passes_over_the_rest_of_it() {
    let records = read_text(&[Some("re"), Some("st\nnext\n")], Position::within_line(40));
    assert_eq!(records.iter().map(body).collect::<Vec<_>>(), ["next"]);
}

fn any_part() -> impl Strategy<Value = Vec<u8>> {
    let bytes = || prop::collection::vec(any::<u8>(), 0..20);
    prop_oneof![
        4 => ("std(out|err) [PF]", "[a-zé\r ]{0,12}").prop_map(|(header, content)| line(&header, content)),
        1 => ("std(out|err) [PF]", bytes()).prop_map(|(header, content)| line(&header, content)),
        1 => bytes(),
        1 => prop_oneof![0..9usize, 505..520usize].prop_map(|count| vec![0; count]),
    ]
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn a_record_that_is_cut_short_never_has_the_id_of_another(
        parts in prop::collection::vec(any_part(), 1..8),
        cuts in any::<[prop::sample::Index; 3]>(),
    ) {
        let (bytes, mut seen) = (parts.concat(), std::collections::HashMap::new());
        for end in cuts.map(|cut| cut.index(bytes.len() + 1)).into_iter().chain([bytes.len()]) {
            for record in read(&bytes[..end]) {
                let uid = pairs_to_json(&record.attributes)["log.record.uid"].to_string();
                prop_assert_eq!(seen.entry(uid).or_insert_with(|| body(&record)).clone(), body(&record));
            }
        }
    }

    #[test]
    fn records_do_not_depend_on_where_reads_end(parts in prop::collection::vec(any_part(), 1..20), size in 1..90usize) {
        let bytes = parts.concat();
        let records = read(&bytes);
        prop_assert_eq!(&read_in_pieces(&bytes, size), &records);
        let uid = |record: &LogRecord| pairs_to_json(&record.attributes)["log.record.uid"].to_string();
        prop_assert_eq!(records.iter().map(uid).collect::<std::collections::HashSet<_>>().len(), records.len());
    }
}
