//! Conditions, written in CEL. Nothing outside this module knows the `cel` crate.
//!
//! The interpreter allocates for nearly every operator, so the usual forms (a field against a literal, joined by
//! `&&`, `||` and `!`) are planned into direct tests that cost a few nanoseconds. Any other part is interpreted. A
//! property test holds the two to the same answers.

mod check;
mod field;
mod interpret;
mod plan;

use self::plan::Test;
use crate::Resource;
use crate::batch::{Buffers, Record, RecordView};

#[derive(Debug)]
pub struct Condition {
    text: String,
    test: Test,
}

impl Condition {
    /// An error says what to change.
    pub fn compile(text: &str) -> Result<Self, String> {
        let (expression, interpreter) = check::parse(text)?;
        let (record, buffers, resource) = (Record::default(), Buffers::default(), Resource::default());
        interpreter.check_types(&expression, RecordView::new(&record, &[], &buffers, &resource))?;
        Ok(Self { text: text.to_owned(), test: Test::plan(&expression, &interpreter) })
    }

    pub(crate) fn text(&self) -> &str {
        &self.text
    }

    /// Whether all of it is planned into direct tests.
    pub(crate) fn is_direct(&self) -> bool {
        self.test.is_direct()
    }

    /// `None` is CEL's error: a missing key, or a value of the wrong type.
    #[inline]
    pub(crate) fn holds(&self, record: RecordView<'_>) -> Option<bool> {
        self.test.holds(record)
    }
}

#[cfg(test)]
mod tests;
