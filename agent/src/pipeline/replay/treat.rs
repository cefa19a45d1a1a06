//! How one span is replayed: against which past recipe, and knowing what of it has been sent.

use std::sync::Arc;

use lockrise_engine::{Arrival, Period, Recipe, Replay};

use super::errand::{Cause, Errand, Wanted};
use crate::clock::nanos_of;
use crate::logs::{Log, LogFile};
use crate::origin::Origin;
use crate::pipeline::history::{Delivery, Span};
use crate::pipeline::lane::Lane;
use crate::pipeline::plan::Revision;
use crate::pipeline::scope::choose;
use crate::worker::Treatment;

/// One log, as today's revision takes it.
pub(super) struct Target<'a> {
    pub log: &'a Log,
    pub origin: &'a Origin,
    pub revision: &'a Arc<Revision>,
    pub recipe: Arc<Recipe>,
    pub address: u64,
}

impl Lane {
    /// `None` without the past revision, as there is then no telling what it hid.
    pub(super) fn treatment(
        &self,
        errand: Errand<'_>,
        to: &Target<'_>,
        file: &LogFile,
        span: &Span,
    ) -> Option<Treatment> {
        let mut replay = Replay {
            arrival: match span.delivery {
                Delivery::To(address) if address == to.address => Arrival::Here,
                Delivery::To(_) | Delivery::NotSelected => Arrival::Elsewhere,
                Delivery::Refused => Arrival::Nowhere,
            },
            shedding: span.shedding,
            reach: errand.reach,
            revision: to.revision.hash.clone(),
            ..Replay::default()
        };
        let past = match (errand.cause, &span.past) {
            (Cause::Rollback(abandoned), _) => abandoned?,
            (Cause::Request(_), None) => to.revision,
            (Cause::Request(request), Some(rollout)) => {
                let era = self.archive.era_of(rollout)?;
                for mend in era.mends_before(errand.id).filter(|mend| mend.address == to.address) {
                    let through = choose(request.revision(&mend.through), to.origin);
                    replay.earlier.extend(through.recipe().map(|recipe| (recipe.clone(), mend.reach)));
                }
                request.revision(&era.revision)?
            }
        };
        if let Cause::Request(request) = errand.cause
            && let Wanted::Times(times) = &request.wanted
        {
            let takes_untimed = began(to.log, file) < times.end && times.start <= nanos_of(file.modified());
            replay.period = Some(Period { times: times.clone(), takes_untimed });
        }
        // A pod's labels may have changed since it was selected. Every source has the same processors.
        let recipe = choose(Some(past), to.origin).recipe().or(past.program.selection().recipes().next()).cloned();
        let past = recipe.filter(|_| span.delivery != Delivery::NotSelected);
        Some(Treatment::Replay { past, today: to.recipe.clone(), replay: Box::new(replay) })
    }
}

/// The earliest that a line of `file` can have been written, in nanoseconds since the epoch.
fn began(log: &Log, file: &LogFile) -> u64 {
    let is_rotated = log.files.last().is_some_and(|live| live.id != file.id);
    match log.files.iter().take_while(|earlier| earlier.id != file.id).last() {
        Some(earlier) => nanos_of(earlier.modified().min(file.born)),
        // A rotation that was found as a copy or a gzip does not show its age.
        None if is_rotated && file.born >= file.modified() => 0,
        None => nanos_of(file.born),
    }
}
