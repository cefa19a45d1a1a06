//! A revision, compiled: what it selects and what it does to each record.

use lockrise_api::{FieldError, RevisionSpec};

use crate::processor::Processor;
use crate::{Batch, Selection};

#[derive(Debug)]
pub struct Program {
    selection: Selection,
    processors: Vec<Processor>,
}

impl Program {
    pub fn compile(spec: &RevisionSpec) -> Result<Self, FieldError> {
        spec.check()?;
        let processors = spec.processors.iter().enumerate().map(|(index, spec)| Processor::compile(index, spec));
        Ok(Self { selection: Selection::new(&spec.sources), processors: processors.collect::<Result<_, _>>()? })
    }

    pub fn selection(&self) -> &Selection {
        &self.selection
    }

    /// A processor's name, or else its place and kind: `processors[1] (drop)`.
    pub fn processor_label(&self, index: usize) -> &str {
        self.processors.get(index).map_or("", Processor::label)
    }

    pub fn run(&self, batch: &mut Batch) {
        run_all(&self.processors, batch);
    }
}

fn run_all(processors: &[Processor], batch: &mut Batch) {
    processors.iter().for_each(|processor| processor.run(batch));
}

/// Runs two programs over the same records, leaving `other`'s rows in `batch.other` and `main`'s in `batch.rows`.
///
/// The processors that they begin with in common run once, which is most of the work in a usual change.
pub(crate) fn run_both(other: Option<&Program>, main: Option<&Program>, batch: &mut Batch) {
    let [other, main] = [other, main].map(|program| program.map_or(&[][..], |program| &program.processors));
    let shared = other.iter().zip(main).take_while(|(a, b)| a.does_the_same_as(b)).count();
    run_all(&main[..shared], batch);
    // What both hide, neither can reveal.
    batch.rows.records.iter_mut().for_each(|record| record.hidden = false);

    batch.other.records.clone_from(&batch.rows.records);
    batch.other.attributes.clone_from(&batch.rows.attributes);
    let anomalies = batch.anomalies;
    run_all(&other[shared..], batch);
    batch.anomalies = anomalies;
    std::mem::swap(&mut batch.rows, &mut batch.other);
    run_all(&main[shared..], batch);
}
