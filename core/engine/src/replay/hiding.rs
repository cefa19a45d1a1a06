//! Whether one revision hides what another would show.

use crate::Recipe;
use crate::processor::{Processor, effect_of};

impl Recipe {
    pub fn has_sensitive(&self) -> bool {
        self.hid(u32::MAX)
    }

    /// Whether it has a `sensitive` processor that `other` lacks.
    pub fn hides_beyond(&self, other: &Self) -> bool {
        self.hid_beyond(u32::MAX, other, u32::MAX)
    }

    pub(super) fn hid(&self, effects: u32) -> bool {
        self.processors_of(effects).any(|processor| processor.sensitive)
    }

    /// As [`Self::hides_beyond`], among the processors that took effect on one record in each.
    pub(super) fn hid_beyond(&self, effects: u32, other: &Self, other_effects: u32) -> bool {
        // The last bit is shared, so it vouches for no processor.
        let others = || other.processors_of(other_effects & !effect_of(usize::MAX));
        self.processors_of(effects).any(|own| own.sensitive && !others().any(|it| it.does_the_same_as(own)))
    }

    fn processors_of(&self, effects: u32) -> impl Iterator<Item = &Processor> {
        let processors = self.processors().iter().enumerate();
        processors.filter(move |(index, _)| effects & effect_of(*index) != 0).map(|(_, processor)| processor)
    }
}
