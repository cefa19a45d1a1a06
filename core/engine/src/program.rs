//! A revision, compiled: what it selects, and for each source a recipe.

use std::sync::Arc;

use lockrise_api::{Delivery, FieldError, RevisionSpec};

use crate::processor::Processor;
use crate::selection::Rule;
use crate::shed::ShedRules;
use crate::{Recipe, Selection};

#[derive(Debug)]
pub struct Program {
    selection: Selection,
    delivery: Delivery,
}

impl Program {
    pub fn compile(spec: &RevisionSpec) -> Result<Self, FieldError> {
        spec.check()?;
        let processors = spec.processors.iter().enumerate().map(|(index, spec)| Processor::compile(index, spec));
        let processors: Arc<[Processor]> = processors.collect::<Result<_, _>>()?;
        let shed = Arc::new(ShedRules::compile(&spec.delivery.shed)?);
        let sources = spec.sources.iter().enumerate().map(|(index, source)| {
            let (kind, path) = source.kind(&format!("spec.sources[{index}]"))?;
            let recipe = Recipe::compile(kind, &path, processors.clone(), shed.clone())?;
            Ok((Rule::compile(kind, &path)?, Arc::new(recipe)))
        });
        Ok(Self { selection: Selection(sources.collect::<Result<_, _>>()?), delivery: spec.delivery.clone() })
    }

    pub fn selection(&self) -> &Selection {
        &self.selection
    }

    pub fn delivery(&self) -> &Delivery {
        &self.delivery
    }
}
