//! Decides whose offsets each sink of a revision goes on from.

/// A sink, or the sink that a lane last served.
#[derive(Clone, Copy, Debug)]
pub struct Label<'a> {
    pub name: &'a str,
    pub address: u64,
}

/// For each lane, the index of its sink.
///
/// Offsets belong to the name. A sink that is only renamed keeps them too, or it would repeat itself, and so does one
/// that replaces another outright, or the old one's backlog would be lost.
pub fn bind(lanes: &[Label<'_>], sinks: &[Label<'_>]) -> Vec<Option<usize>> {
    let rules: [fn(&Label<'_>, &Label<'_>) -> bool; 3] =
        [|a, b| a.name == b.name, |a, b| a.address == b.address, |_, _| true];
    let mut bound = vec![None; lanes.len()];
    for belongs in rules {
        for (index, sink) in sinks.iter().enumerate() {
            let lane = (0..lanes.len()).find(|lane| bound[*lane].is_none() && belongs(&lanes[*lane], sink));
            if let Some(lane) = lane.filter(|_| !bound.contains(&Some(index))) {
                bound[lane] = Some(index);
            }
        }
    }
    bound
}

#[cfg(test)]
#[path = "binding_tests.rs"]
mod tests;
