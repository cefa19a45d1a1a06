use lockrise_api::status::{Phase, StepType};
use serde_json::json;

use super::*;
use crate::rollout::test_bench::*;

/// `c1 p` is a canary with the settings `1`, and a pause.
fn marks(text: &str) -> Vec<Mark> {
    let mark = |word: &str| {
        let kinds = [StepType::Shadow, StepType::Canary, StepType::Pause, StepType::WaitFor];
        Mark { r#type: kinds["scpw".find(&word[..1]).unwrap()], settings: word[1..].to_owned() }
    };
    text.split_whitespace().map(mark).collect()
}

#[test]
fn the_current_step_is_found_again_or_the_first_that_was_not_taken() {
    for (old, current, new, place) in [
        ("w c1 p", 2, "c1 p", Place::At(1)),
        ("s c1 c50", 1, "c1 c50", Place::At(0)),
        ("c1 c10 c50", 1, "c10 c50", Place::At(0)),
        ("c1 p", 1, "s c1 p", Place::At(2)),
        ("c1 c10 p", 1, "c1 c20 p", Place::At(1)),
        ("c1 p c10 p", 3, "c1 c10 p", Place::At(2)),
        ("c1 c10 c50", 1, "c1 c50", Place::Before(1)),
        ("w c1", 0, "c1", Place::Before(0)),
        ("c1 p", 1, "c1", Place::Before(1)),
    ] {
        assert_eq!(find(&marks(old), current, &marks(new)), place, "{old} to {new}");
    }
}

#[test]
fn removing_a_step_that_was_taken_never_passes_the_current_one() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..5000 {
        let words: Vec<_> = (0..random.usize(2..7)).map(|_| ["s", "c1", "c2", "p", "w"][random.usize(..5)]).collect();
        let (old, current) = (marks(&words.join(" ")), random.usize(1..words.len()));
        let mut new = old.clone();
        new.remove(random.usize(..current));
        let (Place::At(index) | Place::Before(index)) = find(&old, current, &new);
        assert!(index < current, "{words:?} at {current}, as {new:?}, is at {index}");
    }
}

#[test]
fn a_pause_outlasts_the_removal_of_an_earlier_step() {
    let mut bench = Bench::rolling(3, &[shadow(1), canary(1), pause()]);
    (0..2).for_each(|_| bench.pass_step());
    bench.apply(spec(1, json!({"steps": [canary(1), pause()]})));
    assert_eq!((bench.status.phase, bench.step(), bench.staged(true)), (Phase::Paused, Some(1), vec![0]));
}
