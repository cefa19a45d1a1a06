//! What the revisions that a buffered range went through, after the one that read it, did to its records.

use super::past::Past;
use super::{Depth, encode_row};
use crate::{Batch, Recipe};

pub(super) struct Redacted<'a> {
    recipe: &'a Recipe,
    /// By row: the processors that took effect, and the record's form if it was kept.
    rows: Vec<(u32, Option<Vec<u8>>)>,
}

impl<'a> Redacted<'a> {
    /// Leaves the freshly grouped batch as it was.
    pub fn run(recipe: &'a Recipe, batch: &mut Batch) -> Self {
        let fresh = (batch.rows.records.clone(), batch.rows.attributes.clone());
        recipe.run(batch);
        let records = batch.rows.records.iter().enumerate();
        let rows = records.map(|(row, it)| (it.effects, it.is_kept().then(|| encode_row(batch, row)))).collect();
        (batch.rows.records, batch.rows.attributes) = fresh;
        Self { recipe, rows }
    }

    /// Once `today` has run. It was run on today's records, so of one that had other lines then, the worst is assumed.
    pub fn amend(&self, past: &mut Past, row: usize, today: &Recipe, batch: &Batch) {
        let (effects, form) = &self.rows[row];
        past.is_hidden |= self.recipe.hid_beyond(*effects, today, batch.rows.records[row].effects)
            || (!past.is_same_text && self.recipe.hides_beyond(today));
        if form.is_none() || !past.is_same_text {
            past.lacks = past.lacks.or(Some(Depth::Missing));
            past.arrived_as = past.arrived_as.filter(|_| form.is_some());
        }
    }

    pub fn left_as_today(&self, row: usize, batch: &Batch) -> bool {
        self.rows[row].1.as_ref().is_some_and(|form| *form == encode_row(batch, row))
    }
}
