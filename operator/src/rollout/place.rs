//! Finds a candidate's place again after the list of steps was edited.

use lockrise_api::StepKind;
use lockrise_api::status::Mark;
use serde_json::json;

use super::steps::type_of;

#[derive(Debug, PartialEq)]
pub enum Place {
    /// The current step is at this index now.
    At(usize),
    /// It was removed, and this is the first one that was not taken.
    Before(usize),
}

pub fn mark(step: &StepKind) -> Mark {
    let settings = match step {
        StepKind::Shadow(stage) | StepKind::Canary(stage) => json!(stage),
        StepKind::Pause(pause) => json!(pause),
        StepKind::WaitFor(wait) => json!(wait),
    };
    let hash = xxhash_rust::xxh3::xxh3_64(settings.to_string().as_bytes());
    Mark { r#type: type_of(Some(step)), settings: format!("{:08x}", hash >> 32) }
}

/// `old` is the list as it was, and `current` the index in it.
///
/// Steps that are unchanged are matched first, in order. Between those, one of the same type counts as edited.
pub fn find(old: &[Mark], current: usize, new: &[Mark]) -> Place {
    let mut places: Vec<Option<usize>> = vec![None; old.len()];
    let rules: [fn(&Mark, &Mark) -> bool; 2] = [|a, b| a == b, |a, b| a.r#type == b.r#type];
    for is_alike in rules {
        for (index, step) in old.iter().enumerate() {
            let from = after(&places[..index]);
            let until = places[index..].iter().flatten().next().copied().unwrap_or(new.len());
            let free = new.get(from..until).unwrap_or_default().iter().position(|other| is_alike(step, other));
            // An earlier twin must not take the place of the current step, which would then count as passed.
            let twins = |marks: &[Mark]| marks.iter().filter(|other| is_alike(step, other)).count();
            let yields = index < current && twins(&old[index..]) > twins(new.get(from..).unwrap_or_default());
            places[index] = places[index].or(free.filter(|_| !yields).map(|offset| from + offset));
        }
    }
    match places.get(current) {
        Some(Some(index)) => Place::At(*index),
        _ => Place::Before(after(places.get(..current).unwrap_or(&places))),
    }
}

fn after(places: &[Option<usize>]) -> usize {
    places.iter().flatten().next_back().map_or(0, |place| place + 1)
}

#[cfg(test)]
#[path = "place_tests.rs"]
mod tests;
