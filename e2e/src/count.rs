//! Sets what a writer says it wrote against what a backend received.

use std::iter::Sum;

use crate::line::Line;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Count {
    pub written: u64,
    /// Records, so a repeated line counts each time.
    pub received: u64,
    /// Lines that should have arrived and did not.
    pub missing: u64,
    /// Copies after a line's first.
    pub repeated: u64,
    /// Lines that arrived although the pipeline should drop them, or nobody wrote them.
    pub unwanted: u64,
}

impl Count {
    /// `copies[n]` is how often line n arrived. `wanted` says which lines the pipeline should deliver.
    pub fn of(written: usize, copies: &[u64], wanted: impl Fn(Line) -> bool) -> Self {
        let of_line = |number: usize| {
            let received = copies.get(number).copied().unwrap_or(0);
            let is_wanted = number < written && wanted(Line(number));
            Self {
                written: u64::from(number < written),
                received,
                missing: u64::from(is_wanted && received == 0),
                repeated: received.saturating_sub(1),
                unwanted: u64::from(!is_wanted && received > 0),
            }
        };
        (0..written.max(copies.len())).map(of_line).sum()
    }

    /// Every wanted line arrived once, and nothing else did.
    pub fn is_exact(&self) -> bool {
        self.received > 0 && (self.missing, self.repeated, self.unwanted) == (0, 0, 0)
    }
}

impl Sum for Count {
    fn sum<I: Iterator<Item = Self>>(counts: I) -> Self {
        counts.fold(Self::default(), |sum, count| Self {
            written: sum.written + count.written,
            received: sum.received + count.received,
            missing: sum.missing + count.missing,
            repeated: sum.repeated + count.repeated,
            unwanted: sum.unwanted + count.unwanted,
        })
    }
}

#[cfg(test)]
#[path = "count_tests.rs"]
mod tests;
