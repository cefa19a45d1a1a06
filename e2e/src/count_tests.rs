use super::*;

#[test]
fn a_lost_tail_is_missing_although_what_arrived_has_no_gap() {
    let count = Count::of(5, &[1, 1, 1], |_| true);
    assert_eq!(count, Count { written: 5, received: 3, missing: 2, repeated: 0, unwanted: 0 });
}

#[test]
fn repeats_do_not_hide_a_hole() {
    let count = Count::of(3, &[2, 0, 1], |_| true);
    assert_eq!(count, Count { written: 3, received: 3, missing: 1, repeated: 1, unwanted: 0 });
    assert!(!count.is_exact());
}

#[test]
fn a_filtered_line_must_be_absent() {
    let wanted = |line: Line| line.0 != 1;
    assert!(Count::of(3, &[1, 0, 1], wanted).is_exact());
    assert_eq!(Count::of(3, &[1, 1, 1], wanted).unwanted, 1);
}

#[test]
fn a_line_that_nobody_wrote_is_unwanted() {
    assert_eq!(Count::of(1, &[1, 1], |_| true).unwanted, 1);
}

#[test]
fn an_empty_run_is_not_exact() {
    assert!(!Count::of(0, &[], |_| true).is_exact());
}
