//! Processors, and what they share: a label, a condition and the `sensitive` mark.

mod again;
mod lift;
mod parse_json;
mod remove_fields;

use lockrise_api::{Action, FieldError};

pub use self::again::Applied;
use self::parse_json::JsonParser;
use self::remove_fields::RemoveFields;
use crate::batch::{Attribute, Buffers, Fate, Record, RecordView};
use crate::{Batch, Condition};

#[derive(Debug)]
pub(crate) struct Processor {
    index: u16,
    label: String,
    when: Option<Condition>,
    pub sensitive: bool,
    kind: Kind,
}

#[derive(Debug, PartialEq)]
enum Kind {
    ParseJson,
    Drop,
    RemoveFields(RemoveFields),
}

/// The bit of `Record::effects` for the processor at `index`. Those too late in the list share the last.
pub(crate) fn effect_of(index: usize) -> u32 {
    1 << index.min(u32::BITS as usize - 1)
}

pub(crate) fn is_level_key(key: &[u8]) -> bool {
    lift::Field::of(key) == Some(lift::Field::Level)
}

/// One record, open to change.
struct RecordMut<'a> {
    record: &'a mut Record,
    /// The whole batch's. A record that gains attributes moves its own to the end.
    attributes: &'a mut Vec<Attribute>,
    buffers: &'a mut Buffers,
}

impl Processor {
    pub fn compile(index: usize, spec: &lockrise_api::Processor) -> Result<Self, FieldError> {
        let path = format!("spec.processors[{index}]");
        let step = spec.step(&path)?;
        let when = step.when.map(Condition::compile).transpose();
        Ok(Self {
            index: index as u16,
            label: step.name.map_or_else(|| format!("processors[{index}] ({})", step.action.field()), str::to_owned),
            when: when.map_err(|message| FieldError::new(spec.when_path(&path, step.action), message))?,
            sensitive: step.sensitive,
            kind: match step.action {
                Action::ParseJson => Kind::ParseJson,
                Action::Drop => Kind::Drop,
                Action::RemoveFields(fields) => Kind::RemoveFields(RemoveFields::compile(fields, &path)?),
            },
        })
    }

    pub fn label(&self) -> &str {
        &self.label
    }

    pub fn condition(&self) -> Option<&str> {
        self.when.as_ref().map(Condition::text)
    }

    pub fn is_filter(&self) -> bool {
        self.kind == Kind::Drop
    }

    pub fn is_parser(&self) -> bool {
        self.kind == Kind::ParseJson
    }

    /// A parser with no costly condition.
    pub fn only_parses(&self) -> bool {
        self.is_parser() && self.when.as_ref().is_none_or(Condition::is_direct)
    }

    pub fn does_the_same_as(&self, other: &Self) -> bool {
        self.kind == other.kind && self.condition() == other.condition()
    }

    pub fn run(&self, batch: &mut Batch) {
        match &self.kind {
            Kind::Drop => self.for_each_match(batch, |RecordMut { record, .. }| {
                record.fate = Fate::Filtered(self.index);
                true
            }),
            Kind::RemoveFields(fields) => self.for_each_match(batch, |record| fields.apply(record)),
            Kind::ParseJson => {
                let (mut parser, mut failures) = (JsonParser::default(), 0);
                self.for_each_match(batch, |record| {
                    let parsed = parser.apply(record);
                    failures += u64::from(!parsed);
                    parsed
                });
                batch.anomalies.not_json += failures;
            }
        }
    }

    /// `apply` says whether it took effect.
    #[inline]
    fn for_each_match(&self, batch: &mut Batch, mut apply: impl FnMut(RecordMut<'_>) -> bool) {
        let Batch { buffers, rows, resource, anomalies, .. } = batch;
        let effect = effect_of(self.index.into());
        for record in rows.records.iter_mut().filter(|record| record.is_kept()) {
            let view = RecordView::new(record, &rows.attributes, buffers, resource);
            match self.when.as_ref().map_or(Some(true), |when| when.holds(view)) {
                Some(true) => {
                    let took_effect = apply(RecordMut { record, attributes: &mut rows.attributes, buffers });
                    record.effects |= if took_effect { effect } else { 0 };
                }
                Some(false) => {}
                None => anomalies.condition_errors += 1,
            }
        }
    }
}

#[cfg(test)]
mod fixture_tests;
